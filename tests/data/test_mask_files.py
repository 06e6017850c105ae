"""Which files are masks, which image each belongs to, and what its values mean."""

import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from PIL.ImageOps import exif_transpose

from cleanlab_lite.annotations import Box, ClassLabel, Segmentation
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.masks.class_list import read_class_list
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.registry import choose_writer
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from cleanlab_lite.tasks.masks.legend import IGNORED, UNKNOWN, Legend, infer_legend
from cleanlab_lite.tasks.masks.pairs import Pairs
from cleanlab_lite.tasks.masks.values import decode_mask, measure, turned, unpack
from making import encoded, photo, tiff, wardrobe, write_tree
from making_boxes import pictures, voc
from making_masks import COLOURS, NAMES, folders, pair, panoptic, png

MASKS = [pair(number)[1] for number in range(24)]


def read(root, files=None, **options):
    return read_samples(Source(write_tree(root, files) if files else root, **options))


def masks_of(samples):
    return {name: x and x.path for name, x in zip(samples.ids, samples.annotations, strict=True)}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/SPLIT/{}.jpg", "masks/SPLIT/{}.png"),
        ("SPLIT/Images/{}.jpg", "SPLIT/Labels/{}.png"),
        ("set/img_dir/SPLIT/{}.png", "set/ann_dir/SPLIT/{}.png"),
        ("SPLIT/{}.png", "SPLITannot/{}.png"),
        ("SPLIT/{}.png", "SPLIT_labels/{}_L.png"),
        ("SPLIT/{}.jpg", "SPLIT/{}_mask.png"),
        ("SPLIT/{}.jpg", "SPLIT/{}.png"),
        ("SPLIT/{}_sat.jpg", "SPLIT/{}_mask.png"),
        ("SPLIT/imgs/image{}.jpg", "SPLIT/gt/mask{}.png"),
        ("SPLIT/frames/{}.jpg", "SPLIT/seg/{}.jpg.png"),
        ("SPLIT/x/{}.png", "SPLIT/y/{}.png"),
        ("SPLIT/{}/image.jpg", "SPLIT/{}/mask.png"),
        ("leftImg8bit/SPLIT/ulm/u_{}_leftImg8bit.png", "gtFine/SPLIT/ulm/u_{}_gtFine_labelIds.png"),
    ],
)
def test_the_usual_layouts_pair_each_image_with_its_mask(tmp_path, image, mask):
    files, wanted = {}, {}
    for split in ("train", "val"):  # Both have the same names.
        own = image.replace("SPLIT", split), mask.replace("SPLIT", split)
        files |= folders(4, 0, *own)
        wanted |= {own[0].format(n): own[1].format(n) for n in range(4)}
    lacking = [*wanted][1]
    del files[wanted[lacking]]
    samples = read(tmp_path, files)
    assert samples.annotation_type is Segmentation
    assert masks_of(samples) == wanted | {lacking: None}
    assert samples.splits == ["train"] * 4 + ["val"] * 4


def test_of_several_masks_the_one_of_classes_is_read(tmp_path):
    files = {}
    for kind in ("color", "instanceIds", "labelIds", "labelTrainIds"):
        files |= folders(3, 0, "leftImg8bit/{}_leftImg8bit.png", f"gtFine/{{}}_gtFine_{kind}.png")
    samples = read(tmp_path / "a", files)
    assert samples.annotations[0].path == "gtFine/0_gtFine_labelIds.png"
    assert len(samples.layout.images[0].companions) == 3
    with pytest.raises(InputError, match=r"has several masks: masks/cat/0\.png, masks/dog/0\.png"):
        read(
            tmp_path / "b",
            folders(3, mask="masks/cat/{}.png") | folders(3, mask="masks/dog/{}.png"),
        )


def test_masks_that_fit_no_image_are_refused_or_counted(tmp_path):
    with pytest.raises(InputError, match="4 of them have no image of their name"):
        read(tmp_path / "a", folders(4, mask="masks/other-{}.png"))
    samples = read(tmp_path / "b", folders(4) | {"masks/9.png": png(MASKS[9])})
    assert len(samples) == 4 and "1 mask with no image, such as masks/9.png" in samples.warnings[0]


def test_a_split_with_no_masks_is_unlabeled(tmp_path):
    files = folders(3, 0, "train/images/{}.jpg", "train/masks/{}.png")
    samples = read(tmp_path, files | {"test/images/0.jpg": files["train/images/0.jpg"]})
    assert masks_of(samples)["test/images/0.jpg"] is None and samples.labels.count(None) == 1


@pytest.mark.parametrize("names", [("mask", "no_mask"), ("label", "bottle"), ("a", "b")])
@pytest.mark.parametrize("are_drawings", [False, True])
def test_classes_that_are_named_like_masks_stay_classes(tmp_path, names, are_drawings):
    files = {
        f"{name}/{n}.png": png(100 * MASKS[n + 6 * at])
        if are_drawings
        else encoded(photo(n + 6 * at))
        for at, name in enumerate(names)
        for n in range(6)
    }
    samples = read(tmp_path, files)
    assert samples.annotation_type is ClassLabel and set(samples.labels) == set(names)


def test_boxes_and_a_table_of_classes_come_before_masks(tmp_path):
    root = voc(tmp_path / "voc", pictures(4) | pictures(2, "val", 4))
    lists = {
        "ImageSets/Segmentation/train.txt": b"0\n1\n",
        "ImageSets/Segmentation/val.txt": b"5\n",
    }
    masks = {f"Segmentation{x}/{n}.png": png(MASKS[n]) for x in ("Class", "Object") for n in (0, 5)}
    as_boxes = read(root, lists | masks)
    assert as_boxes.annotation_type is Box and "--task masks" in as_boxes.warnings[-1]
    samples = read(root, task="masks")
    assert masks_of(samples) == {
        "JPEGImages/0.png": "SegmentationClass/0.png",
        "JPEGImages/1.png": None,
        "JPEGImages/5.png": "SegmentationClass/5.png",
    }
    assert samples.splits == ["train", "train", "val"]
    table = {"metadata.csv": b"file_name,label\nimages/0.jpg,cat\nimages/1.jpg,dog\n"}
    assert read(tmp_path / "table", folders(2) | table).labels == ["cat", "dog"]
    assert read(tmp_path / "table", task="masks").annotation_type is Segmentation
    with pytest.raises(InputError, match="holds no masks"):
        read(tmp_path / "classes", wardrobe(stop=3), task="masks")


@pytest.mark.parametrize("data", ["", "annotations/panoptic_val2017.json"])
def test_coco_panoptic_is_a_set_of_masks(tmp_path, data):
    samples = read(panoptic(tmp_path, {"train": range(3), "val": [3, 4]}) / data)
    assert masks_of(samples)["val2017/4.jpg"] == "annotations/panoptic_val2017/4.png"
    assert sorted(name for _, name in samples.annotations[-1].segments) == sorted(NAMES)
    assert samples.splits == ([] if data else ["train"] * 3) + ["val"] * 2


def test_a_list_loses_only_the_images_that_have_left_its_split(tmp_path):
    lists = {"train.txt": b"0\n1\n2\n", "val.txt": b"2\n3\n"}
    samples = read(tmp_path / "data", folders(4) | lists)
    gone = [("images/1.jpg", "train"), ("images/2.jpg#2", "train")]
    rows = np.flatnonzero([x not in gone for x in zip(samples.ids, samples.splits, strict=True)])
    cleaned = CleanedSet(Pairs(samples, SILENT), rows, samples.labels, SILENT)
    choose_writer(None, samples)[1](cleaned, Target(tmp_path, tmp_path, None))
    assert [(tmp_path / name).read_text() for name in lists] == ["0\n", "2\n3\n"]


def classes_of(files, listed=None, ignore_value=None):
    """Each file as class names, with None where it is ignored and ? where it is unknown."""
    decoded = [*map(decode_mask, files)]
    facts = [unpack(measure(each))[0] for each in decoded]
    legend = infer_legend(facts, listed, ignore_value)[0]
    assert Legend.from_record(json.loads(json.dumps(legend.record()))) == legend
    names = np.array([*legend.classes, "?", None])
    assert (names[UNKNOWN], names[IGNORED]) == ("?", None)
    return [names[legend.read(own, each.pixels)] for own, each in zip(facts, decoded, strict=True)]


def own_palette(mask):
    order = np.random.default_rng(int(mask.sum())).permutation(3)
    return png(np.argsort(order).astype(np.uint8)[mask], COLOURS[order])


HEX = ["#000000", "#c81e1e", "#1e1ec8"]
ENCODINGS = {
    "numbers": (png, ["0", "1", "2"]),
    "16 bits": (lambda x: png(x.astype(np.uint16) * 300), ["0", "300", "600"]),
    "a TIFF of floats": (lambda x: tiff(x.astype(np.float32)), ["0", "1", "2"]),
    "a palette": (lambda x: png(x, COLOURS), ["0", "1", "2"]),
    "a palette for each file": (own_palette, HEX),
    "grey as colour": (lambda x: png(np.dstack([x] * 3)), ["0", "1", "2"]),
    "colours": (lambda x: png(COLOURS[x]), HEX),
    "transparent": (
        lambda x: png(np.dstack([COLOURS[x].clip(9), 255 * (x > 0)]).astype("u1")),
        HEX,
    ),
    "0 and 255": (lambda x: png(np.uint8(255) * (x > 0)), ["0", "255", "255"]),
    "one bit": (lambda x: png(x > 0), ["0", "255", "255"]),
    "only alpha": (
        lambda x: png(np.dstack([0 * x, 255 * (x > 0)]).astype("u1")),
        ["0", "255", "255"],
    ),
    "spread to 255": (lambda x: png(np.uint8([0, 128, 255])[x]), ["0", "128", "255"]),
    "255 is ignored": (lambda x: png(np.uint8([0, 1, 255])[x]), ["0", "1", None]),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_encoding_gives_the_classes(name):
    encode, names = ENCODINGS[name]
    for found, mask in zip(classes_of([*map(encode, MASKS)]), MASKS, strict=True):
        assert (found == np.array(names)[mask]).all()


LISTS = {
    "classes.txt": "ground\r\nchecks\r\n\r\nstripes\r\n",
    "labels.txt": "2: stripes\n1: checks\n0: ground\n",
    "class_names.txt": "__ignore__\nground\nchecks\nstripes",
    "labelmap.txt": "# label:color_rgb:parts:actions\nground:0,0,0::\nchecks:200,30,30::\n"
    "stripes:30,30,200::",
    "label_colors.txt": "0 0 0\tground\n200 30 30\tchecks\n30 30 200\tstripes",
    "class_dict.csv": "Name;R;G;B\nground;0;0;0\nchecks;200;30;30\nstripes;30;30;200",
    "_classes.csv": "\ufeffPixel Value, Class\n0, ground\n1, checks\n2, stripes",
    "id2label.json": '{"0": "ground", "1": "checks", "2": "stripes"}',
}


@pytest.mark.parametrize("name", LISTS)
def test_each_kind_of_list_names_the_classes(tmp_path, name):
    listed = read(tmp_path, folders(2) | {name: LISTS[name].encode()}).layout.classes
    encodings = ["numbers", "a palette", *(["colours"] if "200" in LISTS[name] else [])]
    for encoding in encodings:
        found = classes_of([*map(ENCODINGS[encoding][0], MASKS[:4])], listed)
        assert (found[0] == np.array(NAMES)[MASKS[0]]).all()


@pytest.mark.parametrize(
    ("values", "names", "ignore_value", "wanted"),
    [
        ([1, 2, 3], "a b c", None, ["a", "b", "c"]),
        ([0, 1, 2], "b c", None, ["background", "b", "c"]),
        ([0, 255, 255], "a b", None, ["a", "b", "b"]),
        ([0, 255, 255], "crack", None, ["background", "crack", "crack"]),
        ([0, 1, 2], "a b Void", None, ["a", "b", None]),
        ([0, 1, 2], "a b void", 0, [None, "b", "void"]),
        ([0, 1, 255], "", -1, ["0", "1", "255"]),
    ],
)
def test_names_and_the_ignored_value(tmp_path, values, names, ignore_value, wanted):
    (path := tmp_path / "classes.txt").write_text("\n".join(names.split()))
    files = [png(np.uint8(values)[each]) for each in MASKS[:4]]
    found = classes_of(files, read_class_list(path) if names else None, ignore_value)
    assert (found[0] == np.array(wanted)[MASKS[0]]).all()


@pytest.mark.parametrize(
    ("values", "odd", "count", "is_unknown"),
    [([0, 1, 2], 77, 2, True), ([0, 255, 255], 1, 2, True), ([0, 1, 2], 3, 2, False)],
)
def test_with_no_list_a_rare_value_is_unknown_only_if_it_fits_no_series(
    values, odd, count, is_unknown
):
    files = [png(np.uint8(values)[each]) for each in MASKS]
    files[:count] = [png(np.uint8([*values[:2], odd])[each]) for each in MASKS[:count]]
    assert ("?" in classes_of(files)[0]) == is_unknown


@pytest.mark.parametrize("colours", [COLOURS, np.uint8([0, 255, 255])])
def test_a_set_that_is_all_jpeg_is_read_by_the_nearest_value(colours):
    files = [encoded(Image.fromarray(colours[each]), "JPEG", quality=90) for each in MASKS]
    for found, mask in zip(classes_of(files), MASKS, strict=True):
        ground = found[0, 0]
        assert "?" not in found and np.mean((found == ground) == (mask == 0)) > 0.99


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_a_masks_facts_count_every_pixel(values):
    facts, cells = unpack(measure(decode_mask(png(values))))
    found, counts = np.unique(values, return_counts=True)
    assert facts.table["value"].tolist() == found.tolist()
    assert facts.table["pixels"].tolist() == counts.tolist()
    assert {*cells.ravel()} == {*found}


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_mask_turns_as_its_image_does(orientation):
    image, exif = Image.fromarray(MASKS[0]), Image.Exif()
    exif[274] = orientation
    upright = Image.open(io.BytesIO(encoded(image, exif=exif)))
    assert (turned(MASKS[0], orientation) == np.array(exif_transpose(upright))).all()
