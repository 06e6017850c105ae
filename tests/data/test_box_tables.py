"""Tables that have a row for each box, or a list of boxes for each image."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cleanlab_lite.annotations import Box, ClassLabel
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import encoded, photo
from making_boxes import boxes_of, splits_of, tree, written

CORNERS = [(48, 16, 72, 48), (12, 8, 24, 16), (48, 32, 96, 64)]
"""The first two are in a.png and the last in b.png. Both images are 96 by 64."""
NAMES, LABELS = ["a.png", "a.png", "b.png"], ["cat", "dog", "cat"]


def size(x0, y0, x1, y1):
    return x0, y0, x1 - x0, y1 - y0


def centre(x0, y0, x1, y1):
    return (x0 + x1) / 192, (y0 + y1) / 128, (x1 - x0) / 96, (y1 - y0) / 64


def csv(root, header, line):
    rows = (line(*row) for row in zip(NAMES, LABELS, CORNERS, strict=True))
    text = "\n".join(filter(None, [header, *(",".join(map(str, row)) for row in rows)]))
    return tree(root, {"a.png": None, "b.png": None, "boxes.csv": text + "\n"}) / "boxes.csv"


def assert_read(path, labels=LABELS):
    found = boxes_of(path)
    assert found.samples.labels == labels and found.image_numbers.tolist() == [0, 0, 1]
    assert [each.corners for each in found.placed] == [pytest.approx(each) for each in CORNERS]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("filename,width,height,class,xmin,ymin,xmax,ymax", lambda n, c, b: (n, 96, 64, c, *b)),
        ("Path,X1,Y1,X2,Y2,species", lambda n, c, b: (n, *b, c)),
        ("image,label,x,y,width,height", lambda n, c, b: (n, c, *size(*b))),
        ("image,label,x,y,w,h", lambda n, c, b: (n, c, *centre(*b))),
        (
            "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,width",
            lambda n, c, b: (c, *size(*b), n, 96),
        ),
        (
            "ImageID,LabelName,XMin,XMax,YMin,YMax",
            lambda n, c, b: (n[0], c, b[0] / 96, b[2] / 96, b[1] / 64, b[3] / 64),
        ),
        ("image_id,bbox,category", lambda n, c, b: (n[0], f'"{list(size(*b))}"', c)),
        ("image,bbox,category", lambda n, c, b: (n, " ".join(map(str, b)), c)),
        ("", lambda n, c, b: (n, *b, c)),
    ],
    ids=range(9),
)
def test_a_row_for_each_box_is_read_however_its_columns_are_named(tmp_path, header, line):
    assert_read(path := csv(tmp_path, header, line))
    assert_read(path.parent)


def test_a_table_with_no_classes_has_one(tmp_path):
    assert_read(csv(tmp_path, "image,x1,y1,x2,y2", lambda n, _, b: (n, *b)), ["object"] * 3)


def test_one_box_for_each_image_can_be_read_in_two_ways(tmp_path):
    text = "image,label,x1,y1,x2,y2\na.png,cat,1,1,9,9\nb.png,dog,1,1,9,9\n"
    path = tree(tmp_path, {"a.png": None, "b.png": None, "x.csv": text}) / "x.csv"
    samples = read_samples(Source(path))
    assert samples.annotation_type is ClassLabel and "--task boxes" in samples.warnings[0]
    assert read_samples(Source(path, task="boxes")).annotation_type is Box


def test_a_table_beside_folders_that_may_be_classes_is_named(tmp_path):
    text = "image,label,x1,y1,x2,y2\nday/a.png,cat,1,1,9,9\nnight/a.png,dog,1,1,9,9\n"
    data = tree(tmp_path, {"day/a.png": None, "night/a.png": None, "x.csv": text})
    assert "--task boxes" in read_samples(Source(data)).warnings[0]
    assert read_samples(Source(data, task="boxes")).labels == ["cat", "dog"]


def test_a_table_in_each_splits_folder_names_that_folders_images(tmp_path):
    for split in ("train", "valid"):
        csv(tmp_path / split, "filename,class,x1,y1,x2,y2", lambda n, c, b: (n, c, *b))
    assert [*splits_of(tmp_path).values()] == ["train", "train", "valid", "valid"]


def test_an_export_changes_only_the_rows_of_its_boxes(tmp_path):
    path = csv(tmp_path / "data", "file,class,x1,y1,x2,y2", lambda n, c, b: (n, c, *b))
    written(path, tmp_path / "clean", "csv", without=["a.png#1"], labels={"b.png#0": "owl"})
    lines = path.read_text().splitlines()
    wanted = [*lines[:2], lines[3].replace("cat", "owl")]
    assert (tmp_path / "clean/boxes.csv").read_text().splitlines() == wanted
    assert (tmp_path / "clean/a.png").read_bytes() == path.with_name("a.png").read_bytes()


def test_a_changed_row_keeps_a_name_that_looks_like_a_formula(tmp_path):
    text = "file,class,x1,y1,x2,y2\n-a.png,cat,1,1,9,9\n-a.png,dog,20,1,29,9\n"
    data = tree(tmp_path / "data", {"-a.png": None, "x.csv": text})
    written(data, tmp_path / "clean", labels={"-a.png#1": "=owl"})
    assert (tmp_path / "clean/x.csv").read_text() == text.replace("dog", "'=owl")


def objects(spell, **more):
    return [
        {"bbox": [spell(*b) for b in CORNERS[own]], "category": LABELS[own]}
        | {name: [each(*b) for b in CORNERS[own]] for name, each in more.items()}
        for own in (slice(2), slice(2, 3))
    ]


def as_records(lists):
    return [dict(zip(lists, each, strict=True)) for each in zip(*lists.values(), strict=True)]


@pytest.mark.parametrize("spell", [size, centre, lambda *corners: corners], ids=range(3))
@pytest.mark.parametrize("layout", ["lists", "records", "columns"])
def test_the_objects_of_each_image_are_read_and_written_again(tmp_path, layout, spell):
    own = objects(spell, tag=lambda x0, y0, *_: y0)
    rows = (
        own
        if layout == "columns"
        else [{"objects": as_records(x) if layout == "records" else x} for x in own]
    )
    images = [
        {"image": {"bytes": encoded(photo(n)), "path": None}, "size": [96, 64]} for n in (0, 1)
    ]
    table = pa.Table.from_pylist([image | row for image, row in zip(images, rows, strict=True)])
    pq.write_table(table, path := tmp_path / "set.parquet")
    assert_read(path)
    written(path, tmp_path / "clean", without=["0#0"], labels={"0#1": "owl"})
    first = pq.read_table(tmp_path / "clean/set.parquet").to_pylist()[0]
    found = first.get("objects", first)
    assert first["size"] == [96, 64]
    found = found[0] if layout == "records" else {name: found[name][0] for name in own[0]}
    assert found == {"bbox": list(spell(*CORNERS[1])), "category": "owl", "tag": 8}


def test_boxes_that_fit_two_readings_are_settled_by_their_area_or_named(tmp_path):
    def read(**more):
        line = {
            "file_name": "a.png",
            "objects": {"bbox": [[10, 10, 30, 20]], "category": [3]} | more,
        }
        found = boxes_of(tree(tmp_path, {"a.png": None, "metadata.jsonl": json.dumps(line)}))
        return found.placed[0].corners, found.samples.warnings

    corners, [warning] = read()
    assert corners == (10, 10, 40, 30) and "x0, y0, x1, y1 would fit too" in warning
    assert read(area=[200]) == ((10, 10, 30, 20), [])


def test_several_columns_that_could_be_classes_are_named(tmp_path):
    path = csv(tmp_path, "image,x1,y1,x2,y2,kind,farm", lambda n, c, b: (n, *b, c, "north"))
    with pytest.raises(InputError, match=r"kind, farm\. Pick one with --label-column"):
        read_samples(Source(path))
    assert read_samples(Source(path, label_column="Kind")).labels == LABELS


def test_columns_of_splits_and_groups_are_not_taken_for_the_classes(tmp_path):
    flags = {"a.png": ("yes", "no"), "b.png": ("no", "yes")}
    header = "image,x1,y1,x2,y2,kind,is_train,is_test,Farm"
    path = csv(tmp_path, header, lambda n, c, b: (n, *b, c, *flags[n], "north"))
    samples = read_samples(Source(path, group_column="farm"))
    assert (samples.labels, samples.splits) == (LABELS, ["train", "train", "test"])


@pytest.mark.parametrize("layout", ["lists", "records"])
def test_declared_classes_name_the_numbers_and_must_be_characters(tmp_path, layout):
    def read(names):
        category = {"names": names, "_type": "ClassLabel"}
        cell = {"bbox": [[48, 16, 24, 32], [12, 8, 12, 8]], "category": [1, 0]}
        feature = {"category": {"feature": category, "_type": "Sequence"}}
        if layout == "records":
            cell, feature = as_records(cell), [{"category": category}]
        metadata = {"huggingface": json.dumps({"info": {"features": {"objects": feature}}})}
        table = pa.table({"image": [encoded(photo(0))], "objects": [cell]}, metadata=metadata)
        pq.write_table(table, tmp_path / "set.parquet")
        return read_samples(Source(tmp_path / "set.parquet"))

    assert read(["cat", "dog"]).labels == ["dog", "cat"]
    with pytest.raises(InputError, match=r"column 'category' has a \\u escape"):
        read(["cat", "d\ud800"])


def test_any_table_that_repeats_an_image_makes_a_folder_a_detection_set(tmp_path):
    csv(tmp_path / "train", "filename,class,x1,y1,x2,y2", lambda n, c, b: (n, c, *b))
    files = {"valid/x.csv": "filename,class,x1,y1,x2,y2\nc.png,cat,1,1,9,9", "valid/c.png": None}
    samples = read_samples(
        Source(tree(tmp_path, files | {"classes.csv": "cat,0", "valid/d.png": None}))
    )
    assert len(samples) == 4 and "1 image, such as valid/d.png" in samples.warnings[0]


def test_a_wrong_size_in_a_table_is_odd(tmp_path):
    path = csv(tmp_path, "file,width,height,class,x1,y1,x2,y2", lambda n, c, b: (n, 200, 64, c, *b))
    assert "declared as 200 x 64" in boxes_of(path).placed[0].oddities[0]


def test_objects_may_have_a_field_for_each_side_and_any_name_for_the_class(tmp_path):
    box = {"id": 1, "type": "cat", "xmin": 1, "ymin": 2, "xmax": 30, "ymax": 40}
    line = json.dumps({"file_name": "a.png", "objects": [box]})
    found = boxes_of(tree(tmp_path, {"a.png": None, "metadata.jsonl": line}))
    assert (found.samples.labels, found.placed[0].corners) == (["cat"], (1, 2, 30, 40))
    assert "classes are from 'type'" in found.samples.warnings[0]


def test_lists_of_boxes_as_text_are_refused(tmp_path):
    path = csv(tmp_path, "image,annotations", lambda n, _, b: (n, f'"[{list(b)}]"'))
    with pytest.raises(InputError, match="lists of boxes as text"):
        read_samples(Source(path))


def test_objects_of_mixed_types_are_refused_and_not_read_as_tags(tmp_path):
    line = json.dumps({"file_name": "a.png", "objects": {"bbox": [["n/a", 1, 9, 9]]}})
    with pytest.raises(InputError, match="each field has one type"):
        read_samples(Source(tree(tmp_path, {"a.png": None, "metadata.jsonl": line})))


def test_a_folder_may_hold_only_the_table(tmp_path):
    csv(tmp_path / "a", "file,class,x1,y1,x2,y2", lambda n, c, b: (tmp_path / "a" / n, c, *b))
    (tmp_path / "b").mkdir()
    assert_read((tmp_path / "a/boxes.csv").rename(tmp_path / "b/boxes.csv").parent)
