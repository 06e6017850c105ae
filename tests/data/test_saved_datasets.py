"""What Hugging Face's `save_to_disk` writes."""

import json
import shutil

import datasets
import numpy as np
import pytest

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import blobs, decide, encoded, photo

NAMES = ["dog", "cat"]
IMAGES = [encoded(photo(n, (16, 16))) for n in range(24)]


def dataset(rows, **options):
    features = {"img": datasets.Image(), "label": datasets.ClassLabel(names=NAMES)}
    columns = {"img": [{"bytes": IMAGES[n], "path": f"{n}.png"} for n in rows]}
    columns["label"] = [n % 2 for n in rows]
    return datasets.Dataset.from_dict(columns, datasets.Features(features), **options)


@pytest.fixture
def saved(tmp_path):
    splits = {"train": dataset(range(20)), "exam": dataset(range(20, 24))}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "set", num_shards={"train": 2, "exam": 4})
    datasets.load_from_disk(tmp_path / "set")["train"].map(lambda row: {"label": 0})
    assert list(tmp_path.glob("set/train/cache-*.arrow"))
    return tmp_path / "set"


@pytest.mark.parametrize("zipped", [False, True])
def test_the_listed_streams_are_read_with_their_splits_and_names(saved, zipped):
    path = saved.with_suffix(".zip") if zipped else saved
    shutil.make_archive(saved, "zip", saved.parent, saved.name)
    samples = read_samples(Source(path))
    assert (samples.labels, samples.splits) == (NAMES * 12, ["train"] * 20 + ["exam"] * 4)
    assert list(samples.locations()) == IMAGES and samples.location(13) == IMAGES[13]


def test_class_names_are_those_of_the_info_file(saved):
    info = saved / "train/dataset_info.json"
    info.write_text(info.read_text().replace('"dog"', '"wolf"'))
    assert datasets.load_from_disk(saved / "train").features["label"].names == ["wolf", "cat"]
    assert read_samples(Source(saved / "train")).labels == ["wolf", "cat"] * 10


@pytest.mark.parametrize(("folder", "split"), [("pets", "test"), ("train", None)])
def test_a_dataset_keeps_its_held_out_split_unless_its_folder_says_otherwise(
    tmp_path, folder, split
):
    dataset(range(4), split="test").save_to_disk(tmp_path / folder)
    assert read_samples(Source(tmp_path / folder)).splits == [split] * 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("train/data-00001-of-00002.arrow", None, "lists data-00001-of-00002.arrow, which is not"),
        ("train/data-00001-of-00002.arrow", b"version https", "cannot be read as an Arrow stream"),
        ("exam/state.json", None, "state.json is missing or damaged"),
        ("dataset_dict.json", b"[" * 9999, "dataset_dict.json is missing or damaged"),
        ("train/dataset_dict.json", b"{}", None),
    ],
    ids=range(5),
)
def test_a_damaged_set_is_refused(saved, name, content, cause):
    (saved / name).write_bytes(content) if content else (saved / name).unlink()
    if cause is None:
        shutil.copytree(saved / "exam", saved / "train/exam")
    with pytest.raises(InputError, match=cause or "several saved sets"):
        read_samples(Source(saved))


def test_the_export_is_loaded_by_load_from_disk(ilfb, saved):
    np.save("rows.npy", blobs([12, 12])[0].reshape(2, 12, -1).swapaxes(0, 1).reshape(24, -1))
    ilfb("scan set --embeddings rows.npy")
    decide("mine.csv", "ilfb-scan", {"0.png": "cat", "1.png": "drop", "23.png": "drop"})
    said = ilfb("export ilfb-scan clean --decisions mine.csv --on-suspect keep")
    assert "Copied as they are" not in said.out + said.err
    clean = datasets.load_from_disk("clean").cast_column("img", datasets.Image(decode=False))
    assert [row["img"]["bytes"] for row in clean["exam"]] == IMAGES[20:23]
    assert list(clean["train"]["label"]) == [1] + [0, 1] * 9
    assert clean["train"].features["label"].names == NAMES
    assert not list(saved.parent.glob("clean/*/cache-*.arrow"))
    old, new = (
        json.loads((saved.parent / n / "train/state.json").read_text()) for n in ("set", "clean")
    )
    assert old["_fingerprint"] != new["_fingerprint"]
