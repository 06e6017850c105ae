"""Which rows are held out, however the splits are spelt or given."""

import io
import json
import tarfile

import datasets
import pandas as pd
import pytest

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.in_memory import as_source
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import held_out, is_held_out
from making import write_tree
from making_boxes import FORMATS, pictures

ROWS = {"image": [f"{n}.png" for n in range(4)], "label": ["cat", "dog"] * 2}
LAST = [False, False, False, True]


def held(path, **options):
    return held_out(read_samples(Source(path, **options)).splits).tolist()


def table(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame(ROWS | columns)
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def test_only_a_training_name_is_training_data():
    training = ["Train", "trainval", "train_val", "train_extra", "trainA", "TrainSet", "unlabeled"]
    others = [
        "held-out",
        "query",
        "testA",
        "1",
        "train_holdout",
        "train-dev",
        "not_train",
        "strain",
    ]
    assert [name for name in [*training, None, *others] if is_held_out(name)] == others


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "columns",
    [
        {"subset": ["train", "train", "train", "probe"]},
        {"anything": ["Training", "Training", "Training", "PublicTest"]},
        {"set": [None, None, None, "test"]},
        {"set": ["train", "train", "train", None]},
        {"is_valid": LAST},
        {"isTest": [0, 0, 0, 1]},
        {"test": ["no", "no", "no", "yes"]},
        {"is_training_img": [1, 1, 1, 0]},
        {"train": [1, 1, 1, 0], "val": [0, 0, 0, 1]},
        {"split": ["train"] * 4, "is_valid": LAST},
        {"split": ["train"] * 3 + ["val"], "old_split": ["test"] + ["train"] * 3},
        {"image": ["train/0.png", "train/1.png", "train/2.png", "test/3.png"]},
        {
            "image": [
                "/dev/a/train/0.png",
                "/dev/a/train/1.png",
                "/dev/a/train/2.png",
                "/dev/a/b/3.png",
            ]
        },
    ],
    ids=" ".join,
)
def test_a_table_gives_its_splits_by_any_column(tmp_path, suffix, columns):
    assert held(table(tmp_path / f"m.{suffix}", **columns)) == LAST


@pytest.mark.parametrize(
    "columns",
    [
        {"fold": [0, 1, 2, 3]},
        {"status": ["valid", "invalid"] * 2},
        {"dataset": ["coco_train", "web"] * 2},
        {"vehicle": ["train", "bus"] * 2},
        {"test_result": [0, 1] * 2},
        {"label": ["train", "test"] * 2},
        {"image": [f"{name}/0.png" for name in ("train", "bus", "car", "van")], "label": range(4)},
    ],
    ids=" ".join,
)
def test_other_columns_are_no_splits(tmp_path, columns):
    assert not any(held(table(tmp_path / "m.csv", **columns)))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"partition": [0, 0, 1, 2]}, "'partition' of .* may hold splits"),
        ({"origin": ["a", "a", "a", "test"]}, "'origin' of .* may hold splits"),
        ({"is_test": [0, 0, 1, "maybe"]}, "'is_test' of .* may hold splits"),
        ({"is_valid": [1, 1, 1, 0]}, "is set for most rows"),
        ({"a": ["train", "val"] * 2, "b": ["val", "train"] * 2}, "which disagree: a, b"),
    ],
)
def test_a_doubtful_column_is_refused_until_the_option_settles_it(tmp_path, columns, cause):
    with pytest.raises(InputError, match=f"{cause}.*--split-column"):
        held(table(tmp_path / "m.csv", **columns))
    assert not any(held(tmp_path / "m.csv", split_column="none"))


def test_a_flag_is_no_tag_and_the_tag_train_is_no_flag(tmp_path):
    tags = {"image": ROWS["image"], "bus": [1, 0, 1, 1], "train": [0, 1, 1, 0], "is_test": LAST}
    pd.DataFrame(tags).to_csv(tmp_path / "m.csv", index=False)
    samples = read_samples(Source(tmp_path / "m.csv"))
    assert samples.class_sizes() == {"bus": 3, "train": 2}
    assert samples.splits == ["train", "train", "train", "test"]


def test_an_image_is_held_out_if_any_of_its_votes_is(tmp_path):
    votes = {"image": ["0.png", "0.png", "1.png", "1.png"], "who": ["a", "b"] * 2}
    path = table(tmp_path / "m.csv", **votes, is_test=LAST)
    assert held(path, annotator_column="who") == [False, True]


@pytest.mark.parametrize(
    "names",
    [
        ["train/a/1.png", "train/b/2.png", "train/b/3.png", "zoo/a/4.png"],
        ["train/a/1.png", "train/b/2.png", "train/b/3.png", "zoo/c/4.png"],
        ["TrainSet/a/1.png", "TrainSet/b/2.png", "TrainSet/b/3.png", "ValSet/a/4.png"],
        ["a/1.png", "b/2.png", "b/3.png", "holdout/a/4.png"],
        ["a/train/1.png", "a/train/2.png", "b/train/3.png", "b/val/4.png"],
    ],
)
@pytest.mark.parametrize("metadata", [False, True])
def test_split_folders_are_found_wherever_they_lie(tmp_path, names, metadata):
    if metadata:
        pd.DataFrame({"file_name": names}).to_csv(tmp_path / "metadata.csv", index=False)
    assert held(write_tree(tmp_path, names)) == LAST
    assert read_samples(Source(tmp_path)).labels[0] == "a"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", ["holdout", "probe"])
def test_a_detection_split_of_any_name_is_held_out(tmp_path, form, name):
    data = FORMATS[form](tmp_path, pictures(2, "trainval") | pictures(1, name, 2))
    samples = read_samples(Source(data)).whole
    tested = [n for n, split in zip(samples.ids, samples.splits, strict=True) if is_held_out(split)]
    assert [each.rpartition("/")[2] for each in tested] == ["2.png"]


def test_lists_of_validation_images_outweigh_the_folder_and_other_lists(tmp_path):
    yolo = FORMATS["yolo"](tmp_path / "yolo", pictures(2))
    (yolo / "data.yaml").write_text("val: val.txt\ntrain: train/images\nnames: [a, b, c]")
    (yolo / "val.txt").write_text("./train/images/1.png\n")
    voc = FORMATS["voc"](tmp_path / "voc", pictures(2, "trainval"))
    lists = {"val.txt": b"1\n", "train_val.txt": b"0 -1\n", "bus_val.txt": b"0 -1\n"}
    write_tree(voc / "ImageSets/Main", lists)
    assert held(voc) == [False] * 5 + [True] * 5
    # A trainer reads the whole training folder, so the listed image is in both, as a leak.
    assert held(yolo) == [False] * 5 + [True] * 5 + [False] * 5


def test_shards_of_any_name_or_key_are_held_out(tmp_path):
    for name in ("train", "probe"):
        table(tmp_path / f"hub/{name}.parquet")
        with tarfile.open(tmp_path / f"hub/../{name}-000.tar", "w") as shard:
            for n in range(4):
                record = json.dumps({"label": n % 2, "is_valid": n == 3}).encode()
                for suffix in ("png", "json"):
                    member = tarfile.TarInfo(f"{name}{n}.{suffix}")
                    member.size = len(record)
                    shard.addfile(member, io.BytesIO(record))
    assert read_samples(Source(tmp_path / "hub")).splits == ["probe"] * 4 + ["train"] * 4
    assert held(tmp_path / "*.tar") == [True] * 4 + LAST


def test_data_in_memory_keeps_its_splits(tmp_path):
    own = datasets.Dataset.from_dict(ROWS | {"split": ["train"] * 3 + ["test"]})
    for data, expected in (
        (pd.DataFrame(ROWS | {"is_valid": LAST}), LAST),
        (datasets.DatasetDict(train=own), LAST),
        (datasets.Dataset.from_dict(ROWS, split="test"), [True] * 4),
    ):
        source = as_source(data, tmp_path, Source(tmp_path))
        assert held_out(read_samples(source).splits).tolist() == expected


@pytest.mark.parametrize(
    ("data", "split"),
    [
        ("data/test", "test"),
        ("data/val/images", "val"),
        ("data/seg_test", "test"),
        ("data/test.csv", "test"),
        ("data/fashion_val.parquet", "val"),
        ("data/valid/labels.csv", "valid"),
        ("data/train", None),
        ("data/test_tubes", None),
        ("test/train.csv", None),
        ("train_and_test.csv", None),
        ("home/dev/images", None),
        ("home/test/m.csv", None),
        ("test/pets/images", None),
        ("test_xyz0/data", None),
        ("test_xyz0/m.csv", None),
    ],
)
def test_the_name_of_a_set_or_of_its_folder_is_its_split(tmp_path, data, split):
    path = tmp_path / data
    path = table(path) if path.suffix else write_tree(path, ["a/1.png", "b/2.png"])
    assert set(read_samples(Source(path)).splits) == {split}
    assert not any(held(path, split_column="none"))


def test_a_manifest_of_the_images_in_a_test_folder_is_held_out(tmp_path):
    assert all(held(table(tmp_path / "a.csv", image=[f"test/{n}.png" for n in range(4)])))
    assert all(held(table(tmp_path / "b.csv"), image_root=tmp_path / "val"))
