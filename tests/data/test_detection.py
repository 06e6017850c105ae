"""Reading detection sets, and finding their broken annotations."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import split_kind
from making import encoded, photo, write_tree
from making_boxes import CLASSES, FORMATS, boxes_of, coco, pictures, voc, yolo

MADE = pictures(2) | pictures(1, "val", 2)


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_gives_the_same_rows(tmp_path, form, packed):
    path = FORMATS[form](tmp_path / "wrapper/data", MADE)
    if packed:
        shutil.make_archive(tmp_path / "set", "zip", path.parent)
    found = boxes_of(tmp_path / "set.zip" if packed else path)
    wanted = [(name, k, box) for name, (_, own) in MADE.items() for k, box in enumerate(own)]
    assert [each.split("/")[-1] for each in found.samples.ids] == [
        f"{name.split('/')[1]}#{k}" for name, k, _ in wanted
    ]
    assert found.samples.labels == [CLASSES[box[0]] for *_, box in wanted]
    assert [*map(split_kind, found.samples.splits)] == ["train"] * 10 + ["validation"] * 5
    corners = [(x, y, x + w, y + h) for *_, (_, x, y, w, h) in wanted]
    assert np.array([each.corners for each in found.placed]) == pytest.approx(np.array(corners))
    assert len(set(found.hashes)) == 15


def test_one_file_of_the_set_can_be_given(tmp_path):
    assert len(boxes_of(yolo(tmp_path / "y", MADE) / "data.yaml").box_rows()) == 15
    assert (
        len(boxes_of(coco(tmp_path / "c", MADE) / "annotations/instances_val2017.json").box_rows())
        == 5
    )


def test_class_folders_with_boxes_beside_their_images_are_a_classification_set(tmp_path):
    xml = (voc(tmp_path / "voc", MADE) / "Annotations/0.xml").read_bytes()
    files = {
        f"{name}/0.{kind}": each
        for name in ("cat", "dog")
        for kind, each in (("xml", xml), ("png", encoded(photo(0))))
    }
    samples = read_samples(Source(data := write_tree(tmp_path / "data", files)))
    assert samples.labels == ["cat", "dog"] and "give --task boxes" in samples.warnings[0]
    assert not read_samples(Source(data, task="classes")).warnings
    assert len(read_samples(Source(data, task="boxes"))) == 10


def test_a_task_that_the_data_does_not_have_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no boxes: it reads as images in folders"):
        read_samples(Source(write_tree(tmp_path, ["cat/1.png", "dog/2.png"]), task="boxes"))
    with pytest.raises(InputError, match="--task boxes and --multi-label disagree"):
        Source(tmp_path, task="boxes", multi_label=True)


def test_a_set_in_two_formats_is_read_as_one_and_says_so(tmp_path):
    samples = read_samples(Source(voc(coco(tmp_path, MADE), MADE)))
    assert "read as coco, and holds boxes as voc too" in samples.warnings[-1]


def test_each_broken_line_has_its_reason(tmp_path):
    lines = {
        "0 .5 .5 .2 .2": None,
        "1 .1 .1 .3 .1 .2 .4": None,
        "0 .5 .5 .2 .2 ": "drawn twice",
        "2 .5 .5 .2 .201": "two classes",
        "1 1.4 .5 .2 .2": "lies outside",
        "1 .95 .8 .2 .2": "reaches outside",
        "1 .7 .7 0 .2": "no area",
        "9 .8 .2 .1 .1": "unknown class number 9",
        "1 .5 .5": "does not parse",
        "bag .5 .5 .1 .1": "does not parse",
        "1 nan .5 .1 .1": "does not parse",
    }
    data = yolo(tmp_path, MADE)
    (data / "train/labels/0.txt").write_text("\ufeff" + "\n\n".join(lines))
    placed = boxes_of(data).placed
    assert placed[1].corners == pytest.approx((25.6, 19.2, 76.8, 76.8))
    assert not placed[0].broken and not placed[1].broken
    for each, reason in zip(placed, lines.values(), strict=False):
        assert not reason or reason in f"{each.broken} {each.oddities}"


@given(st.lists(st.text("0123456789 .-e,\tx\xff", max_size=30), max_size=6))
def test_no_line_stops_the_reading(tmp_path_factory, lines):
    data = yolo(tmp_path_factory.mktemp("lines"), MADE)
    (data / "train/labels/0.txt").write_bytes("\n".join(lines).encode("latin-1"))
    assert len(boxes_of(data).placed) == 10 + max(sum(bool(line.strip()) for line in lines), 1)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_that_were_drawn_before_an_exif_turn_are_cropped_right(tmp_path, orientation):
    image, exif = Image.new("RGB", (200, 100)), Image.Exif()
    image.paste("white", (20, 10, 60, 30))
    exif[0x112] = orientation
    data = voc(tmp_path, {"train/0.png": (encoded(image, exif=exif), [(0, 25, 13, 30, 14)])})
    xml = data / "Annotations/0.xml"
    xml.write_text(xml.read_text().replace("256", "200").replace("192", "100"))
    found = boxes_of(data)
    [(_, crop)] = found.pixels(np.array([0]), 16)
    # Only a quarter turn shows in the size. Otherwise the boxes are taken to be upright.
    assert (crop.mean() > 240) == (orientation > 4) == ("EXIF" in str(found.placed[0].oddities))


def test_coco_entries_that_are_broken_keep_a_row(tmp_path):
    path = coco(tmp_path, MADE) / "annotations/instances_val2017.json"
    document = json.loads(path.read_bytes())
    first = document["annotations"][0]
    no_place = first | {"bbox": None, "segmentation": []}
    document["annotations"] = [no_place, first | {"image_id": 999}, "text", first]
    path.write_text(json.dumps(document))
    found = boxes_of(tmp_path)
    assert [(f := found.fault(row)) and f.status for row in range(10, 14)] == [
        "unreadable",
        None,
        "missing",
        "missing",
    ]
    path.write_text(json.dumps(document)[:-9])
    with pytest.raises(InputError, match=r"instances_val2017\.json is not valid COCO JSON"):
        boxes_of(tmp_path)
