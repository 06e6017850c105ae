"""COCO and Pascal VOC sets, as other tools write them."""

import json

import pytest
from pycocotools.coco import COCO

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making_boxes import boxes_of, splits_of, trainer_finds, tree, written

CATEGORIES = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
BOX = {"category_id": 1, "bbox": [10, 10, 40, 30]}


def coco(names, boxes=(BOX,), categories=CATEGORIES, key="file_name", restart=False):
    images = [{"id": n, key: name, "width": 96, "height": 64} for n, name in enumerate(names)]
    annotations = [
        {"id": k if restart else 100 * n + k, "image_id": n} | box
        for n in range(len(names))
        for k, box in enumerate(boxes)
    ]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def xml(name, boxes=((10, 10, 50, 40),), label="cat", more=""):
    sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (
        f"<object><name>{label}</name><bndbox>{sides.format(*b)}</bndbox></object>" for b in boxes
    )
    return f"<annotation><filename>{name}</filename>{more}{''.join(objects)}</annotation>"


def test_coco_annotations_that_some_reading_makes_valid_are_not_broken(tmp_path):
    rising, falling = [10, 38, 12, 40, 50, 12, 48, 10], [10, 12, 12, 10, 50, 38, 48, 40]
    boxes = [
        BOX | {"segmentation": [rising]},
        BOX | {"segmentation": [falling]},
        BOX | {"iscrowd": 1, "segmentation": {"counts": [1, 2], "size": [64, 96]}},
        BOX | {"attributes": {"rotation": 45}},
        {"category_id": 2, "segmentation": [[60, 5, 90, 5, 70, 50]]},
        {"category_id": 2, "keypoints": [5, 5, 2]},
        {"category_id": 2, "bbox": [80, 20, 60, 20]},
        {"category_id": 2, "bbox": [3, 3, 0.2, 20]},
    ]
    data = tree(tmp_path / "data", {"a.png": None, "x.json": coco(["a.png"], boxes)})
    placed = boxes_of(data).placed
    assert not any(each.broken for each in placed)
    assert (placed[4].corners, placed[5].unscored) == ((60, 5, 90, 50), "it has no box")
    warning = written(data, tmp_path / "yolo", "yolo")[1]
    assert "1 marked as a crowd, 1 with no class or no place" in warning
    assert len((tmp_path / "yolo/train/labels/a.txt").read_text().splitlines()) == 6
    found = trainer_finds(tmp_path / "yolo/data.yaml")
    assert found["train"] == found["val"] == [tmp_path / "yolo/train/images/a.png"]


def test_a_held_out_set_stays_held_out_as_yolo(tmp_path):
    data = tree(tmp_path / "data", {"valid/a.png": None, "valid/x.json": coco(["a.png"])})
    written(data, tmp_path / "yolo", "yolo")
    assert trainer_finds(tmp_path / "yolo/data.yaml")
    assert splits_of(tmp_path / "yolo") == {"valid/images/a.png": "valid"}


def test_repeated_annotation_ids_are_named_and_made_unique(tmp_path):
    boxes = [BOX, BOX | {"bbox": [60, 5, 20, 20]}]
    files = {"a.png": None, "b.png": None, "x.json": coco(["a.png", "b.png"], boxes, restart=True)}
    data = tree(tmp_path / "data", files)
    assert "2 annotations repeat an id" in read_samples(Source(data)).warnings[0]
    written(data, tmp_path / "clean", "coco")
    found = COCO(tmp_path / "clean/x.json")
    assert [[a["image_id"] for a in found.loadAnns(found.getAnnIds(n))] for n in ([0], [1])] == [
        [0, 0],
        [1, 1],
    ]


@pytest.mark.parametrize("root_at", [0, 2])
def test_a_relabel_takes_the_id_that_the_boxes_of_its_class_have(tmp_path, root_at):
    categories = [*CATEGORIES[:root_at], {"id": 0, "name": "cat"}, *CATEGORIES[root_at:]]
    boxes = [BOX, {"category_id": 2, "bbox": [60, 5, 20, 20]}]
    files = {f"{s}/x.json": coco(["a.png"], boxes, categories) for s in ("train", "val")}
    data = tree(tmp_path / "data", files | {"train/a.png": None, "val/a.png": None})
    written(data, tmp_path / "clean", labels={"train/a.png#1": "cat", "val/a.png#0": "owl"})
    train, val = (COCO(tmp_path / f"clean/{split}/x.json") for split in ("train", "val"))
    assert [each["category_id"] for own in (train, val) for each in own.anns.values()] == [
        1,
        1,
        3,
        2,
    ]
    assert train.cats == val.cats


def test_images_are_found_by_web_address_by_path_and_by_their_file(tmp_path):
    address = "http://images.example.com/train2017/a.png"
    files = {"lvis_v1_val.json": coco([address], key="coco_url"), "train2017/a.png": None}
    assert splits_of(tree(tmp_path / "a", files | {"val2017/a.png": None})) == {
        "train2017/a.png": "val"
    }
    names = [f"s{n}/frame.png" for n in range(4)]
    files = {"x.json": coco(names)} | {f"images/{name}": None for name in names[1:]}
    assert [*splits_of(tree(tmp_path / "b", files))] == [
        names[0],
        *(f"images/{n}" for n in names[1:]),
    ]
    files = {f"annotations/s{n}.json": coco(["0.png"]) for n in range(300)}
    found = splits_of(tree(tmp_path / "c", files | {f"images/s{n}/0.png": b"" for n in range(300)}))
    assert sorted(found) == sorted(f"images/s{n}/0.png" for n in range(300))


def test_a_file_of_keypoints_is_no_second_set_and_a_split_of_another_name_is(tmp_path):
    files = {
        f"annotations/{name}_train.json": coco(["a.png"]) for name in ("instances", "keypoints")
    }
    files |= {"annotations/val.json": coco(["b.png"]), "images/a.png": None, "images/b.png": None}
    assert splits_of(tree(tmp_path, files)) == {"images/a.png": "train", "images/b.png": "val"}


def test_an_image_in_the_files_of_two_splits_has_a_row_in_each(tmp_path):
    files = {"instances_train.json": coco(["a.png", "b.png"]), "val.json": coco(["b.png", "c.png"])}
    data = tree(tmp_path / "data", files | dict.fromkeys(["a.png", "b.png", "c.png"]))
    assert splits_of(data) == {"a.png": "train", "b.png": "train", "b.png#2": "val", "c.png": "val"}
    written(data, tmp_path / "clean", without=["b.png"])
    assert splits_of(tmp_path / "clean") == {"a.png": "train", "b.png": "val", "c.png": "val"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.json": coco(["a.png", "./a.png"])}, "several entries for a.png"),
        ({"x.json": coco(["a.png", "b.png"]).replace('"id": 1, "f', '"id": 0, "f')}, "one id, 0"),
        ({"all.json": coco(["a.png", "b.png"]), "train.json": coco(["a.png"])}, "both list a.png"),
        ({"x.json": coco(["\ud800.png"])}, "no character"),
        ({"x.json": coco(["a.png"])[:-1] + ', "x": ' + "[" * 9000 + "]" * 9000 + "}"}, "not valid"),
        ({"1.xml": xml("a.png"), "2.xml": xml("a.png")}, r"several XML files: 1\.xml, 2\.xml"),
        ({"a.xml": xml("a.png", more="<x>" * 9000 + "</x>" * 9000)}, "nested over 100 deep"),
        ({"x/c.xml": xml("c.png"), "left/c.png": None, "right/c.png": None}, "could be any of"),
    ],
    ids=range(8),
)
def test_what_cannot_be_told_apart_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_samples(Source(tree(tmp_path, files | {"a.png": None, "b.png": None})))


@pytest.mark.parametrize(
    ("name", "photo", "mask"),
    [
        ("{}.jpg", "images/{}.jpg", "annotations/trimaps/{}.png"),
        ("{}.jpg", "pics/{}.jpg", "other/{}.png"),
        ("{}.jpg", "all/{}.jpg", "all/{}.png"),
        ("{}.png", "pics/{}.png", "annotations/masks/{}.png"),
        ("old-{}.jpg", "JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("C:\\set\\shot {}.jpg", "pics/shot {}.jpg", "other/{}.png"),
    ],
)
def test_a_voc_image_is_the_photo_and_never_its_mask(tmp_path, name, photo, mask):
    files = {f"annotations/xmls/{n}.xml": xml(name.format(n)) for n in range(3)}
    files |= dict.fromkeys(each.format(n) for n in range(3) for each in (photo, mask))
    assert [*splits_of(tree(tmp_path / "data", files))] == [photo.format(n) for n in range(3)]
    written(tmp_path / "data", tmp_path / "clean", without=[photo.format(0)])
    assert [*splits_of(tmp_path / "clean")] == [photo.format(n) for n in (1, 2)]
    assert (tmp_path / "clean" / mask.format(1)).exists()


def test_a_missing_photo_is_missing_though_its_mask_is_there(tmp_path):
    files = {f"Annotations/{n}.xml": xml(f"{n}.jpg") for n in range(2)}
    files |= dict.fromkeys(["JPEGImages/0.jpg", "masks/0.png", "masks/1.png"])
    assert boxes_of(tree(tmp_path, files)).fault(1).status == "missing"


def test_filenames_decide_unless_they_are_out_of_date(tmp_path):
    def labels(names):
        files = {f"{n}.xml": xml(name, label=n) for n, name in enumerate(names)}
        return read_samples(Source(tree(tmp_path, files | {"0.png": None, "1.png": None}))).labels

    assert labels(["1.png", "0.png"]) == ["1", "0"]
    assert labels(["1.png", "1.png"]) == labels(["1.png", "7.png"]) == ["0", "1"]


def test_folders_that_repeat_their_names_keep_their_own_images_and_lists(tmp_path):
    files = {}
    for year, lists in (("2007", "train val"), ("2012", "val train")):
        for n, split in enumerate(lists.split()):
            files[f"VOC{year}/Annotations/{n}.xml"] = xml(f"{n}.png")
            files |= {
                f"VOC{year}/JPEGImages/{n}.png": None,
                f"VOC{year}/ImageSets/Main/{split}.txt": f"{n}",
            }
    assert [*splits_of(tree(tmp_path, files)).values()] == [
        "train",
        "val",
        "val",
        "train",
    ]


def test_voc_lists_hold_names_with_spaces_and_show_their_leaks(tmp_path):
    files = {f"Annotations/shot {n}.xml": xml(f"shot {n}.png") for n in range(5)}
    files |= {f"JPEGImages/shot {n}.png": None for n in range(5)}
    lists = {"train": "0123", "val": "34", "trainval": "01234"}
    files |= {
        f"ImageSets/Main/{k}.txt": "".join(f"shot {n}\n" for n in own) for k, own in lists.items()
    }
    files["ImageSets/Main/cat_train.txt"] = "shot 0  1\nshot 1 -1\nshot 3  1\n"
    data = tree(tmp_path / "data", files)
    assert [*splits_of(data).values()] == ["train"] * 3 + ["val", "train", "val"]
    written(data, tmp_path / "clean", without=["JPEGImages/shot 1.png", "JPEGImages/shot 3.png#2"])
    found = {p.stem: p.read_text() for p in (tmp_path / "clean/ImageSets/Main").iterdir()}
    assert found == {
        "train": "shot 0\nshot 2\n",
        "val": "shot 3\nshot 4\n",
        "trainval": "shot 0\nshot 2\nshot 3\nshot 4\n",
        "cat_train": "shot 0  1\n",
    }


def test_voc_lines_of_pixels_and_rotated_boxes_are_valid(tmp_path):
    shape = "<robndbox><cx>40</cx><cy>30</cy><w>40</w><h>4</h><angle>{}</angle></robndbox>"
    turned = f"<object><name>cat</name>{shape}</object>"
    boxes = [(96, 5, 96, 40), (5, 0, 40, 0), (7, 7, 7, 7), (30, 5, 20, 40)]
    text = xml("a.png", boxes, more=turned.format(0.7) + turned.format(-0.7))
    placed = boxes_of(tree(tmp_path, {"a.xml": text, "a.png": None})).placed
    assert [each.broken for each in placed] == [None] * 4 + ["has no area"] * 2
    assert placed[2].corners == (95, 5, 96, 40)


@pytest.mark.parametrize("encoding", ["GBK", "Shift_JIS", "UTF-16"])
def test_voc_is_read_in_its_declared_encoding_and_written_so_that_it_reads_again(
    tmp_path, encoding
):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + xml(
        "a.png", [(1, 1, 9, 9), (20, 20, 40, 40)], "猫"
    )
    data = tree(tmp_path / "data", {"a.xml": text.encode(encoding), "a.png": None})
    written(data, tmp_path / "clean", labels={"a.png#1": "\x1b[1m<b>"})
    assert read_samples(Source(tmp_path / "clean")).labels == ["猫", "\\x1b[1m<b>"]


def test_photos_in_a_folder_named_after_masks_are_photos(tmp_path):
    files = {"annotations/a.xml": xml("old.jpg"), "face_mask_set/a.jpg": None, "logo.png": None}
    assert [*splits_of(tree(tmp_path, files))] == ["face_mask_set/a.jpg"]


def test_voc_comes_before_the_yolo_labels_that_were_made_from_it(tmp_path):
    files = {"Annotations/a.xml": xml("a.png"), "JPEGImages/a.png": None}
    samples = read_samples(Source(tree(tmp_path, files | {"labels/a.txt": "0 .5 .5 .2 .2"})))
    assert samples.labels == ["cat"] and "boxes as yolo too" in samples.warnings[0]


def test_an_absolute_file_name_leads_to_the_export(tmp_path):
    data = tmp_path / "data"
    tree(data, {"x.json": coco([f"{data}/pics/a.png"]), "pics/a.png": None})
    written(data, tmp_path / "clean")
    assert COCO(tmp_path / "clean/x.json").imgs[0]["file_name"] == "pics/a.png"
