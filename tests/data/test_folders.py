import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from making import contents, write_tree


def rows(root):
    samples = read_samples(Source(root))
    return dict(zip(samples.ids, zip(samples.splits, samples.labels, strict=True), strict=True))


LAYOUTS = {
    "any depth": {"cat/a/b/1.png": (None, "cat"), "dog/2.png": (None, "dog")},
    "splits in any case": {
        "Train/cat/1.png": ("Train", "cat"),
        "Train/dog/2.png": ("Train", "dog"),
        "VAL/dog/3.png": ("VAL", "dog"),
        "test/4.png": ("test", None),
    },
    "a class called train": {f"{n}/a/1.png": (None, n) for n in ("bus", "car", "train")},
    "splits among other words": {
        "seg_train/seg_train/cat/1.png": ("seg_train", "cat"),
        "seg_test/seg_test/dog/2.png": ("seg_test", "dog"),
    },
    "COCO's folders": {"train2017/1.png": ("train2017", None), "val2017/2.png": ("val2017", None)},
    "classes named like tests": {f"{n}/1.png": (None, n) for n in ("test_positive", "test_void")},
    "no extension": {"cat/1": (None, "cat"), "dog/2.png": (None, "dog")},
    "numbers as names": {f"{n}/1.png": (None, n) for n in ("007", "1", "10", "2")},
    "loose images": {"1.png": (None, None), "a/2.png": (None, "a"), "b/3.png": (None, "b")},
    "a wrapper": {"zip/cat/1.png": (None, "cat"), "zip/dog/2.png": (None, "dog")},
    "a wrapper with splits": {"z/train/a/1.png": ("train", "a"), "z/test/b/2.png": ("test", "b")},
    "letter case": {"Cat/1.png": (None, "Cat"), "cat/1.png": (None, "cat")},
    "odd names": {f"{n}/{n}.png": (None, n) for n in ('a, "b"', "[red]", "=1+1", "猫")},
    "extensions": {
        f"{n[-1]}/1.{n}": (None, n[-1])
        for n in ("JPG", "Jpeg", "jfif", "bmp", "tif", "webp", "avif", "ppm", "pgm")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_splits_and_labels_come_from_the_places(tmp_path, layout):
    found = rows(write_tree(tmp_path / ".hidden" / "data", list(LAYOUTS[layout])))
    assert found == LAYOUTS[layout]
    assert list(found) == sorted(found)


def test_clutter_is_counted_and_never_a_class(tmp_path):
    clutter = [".DS_Store", "a/._1.jpg", "a/Thumbs.db", "__MACOSX/a/1.png", ".git/x.png"]
    clutter += ["a/.ipynb_checkpoints/1.png", "notes.txt", "b/sizes.csv"]
    samples = read_samples(Source(write_tree(tmp_path, ["a/1.png", "b/2.png", *clutter])))
    assert samples.ids == ["a/1.png", "b/2.png"]
    assert samples.ignored.total() == len(clutter)


def test_links_are_followed_and_labelled_by_their_own_place(tmp_path):
    write_tree(tmp_path, ["store/dog/1.png", "data/cat/2.png"])
    data = tmp_path / "data"
    (data / "fox").symlink_to(tmp_path / "store/dog")
    (data / "cat/link.png").symlink_to(tmp_path / "store/dog/1.png")
    (data / "cat/gone.png").symlink_to(tmp_path / "nothing")
    (data / "cat/loop").symlink_to(data)
    images = WholeImages(read_samples(Source(data)), SILENT)
    assert images.samples.ids == ["cat/2.png", "cat/gone.png", "cat/link.png", "fox/1.png"]
    assert images.samples.labels == ["cat", "cat", "cat", "fox"]
    assert images.fault(1).status == "missing"
    assert list(images.readable_rows()) == [0, 2, 3]


def test_bytes_that_are_not_utf8_are_spelled_out(tmp_path):
    write_tree(tmp_path, [os.fsdecode(b"caf\xe9/\xff.png"), "b/1.png"])
    assert rows(tmp_path)[r"caf\xe9/\xff.png"] == (None, r"caf\xe9")


def test_a_pipe_and_a_huge_file_are_refused_unread(tmp_path):
    write_tree(tmp_path, ["a/1.png", "b/huge.tif"])
    os.mkfifo(tmp_path / "a/pipe.png")
    os.truncate(tmp_path / "b/huge.tif", 3 << 30)
    images = WholeImages(read_samples(Source(tmp_path)), SILENT)
    assert "not a regular file" in images.fault(1).detail
    assert "limit of 1 GiB" in images.fault(2).detail


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_imagefolder_metadata_is_the_manifest(tmp_path, suffix):
    write_tree(tmp_path, ["train/1.png", "train/2.png", "train/unlisted.png"])
    frame = pd.DataFrame({"file_name": ["2.png", "1.png"], "label": ["dog", "cat"]})
    path = tmp_path / f"train/metadata.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    assert rows(tmp_path) == {"train/2.png": ("train", "dog"), "train/1.png": ("train", "cat")}
    assert read_samples(Source(tmp_path)).ignored.total() == 1


def test_a_manifest_beside_loose_images_is_pointed_out(tmp_path):
    with pytest.raises(InputError, match=r"labels\.csv"):
        rows(write_tree(tmp_path, ["1.png", "2.png", "labels.csv"]))


NAMES = st.sampled_from(["a", "A", "train", "test", ".x", "b c", "#2", "é", "__MACOSX"])
FILES = st.tuples(st.lists(NAMES, max_size=3), NAMES, st.sampled_from([".png", ".JPG", ".txt"]))


@given(st.lists(FILES, min_size=1, max_size=12))
def test_every_file_of_any_tree_is_a_row_or_counted(files):
    names = {"/".join([*folders, stem + suffix]) for folders, stem, suffix in files} | {"z/z.png"}
    with tempfile.TemporaryDirectory() as folder:
        root = write_tree(Path(folder), dict.fromkeys(names, b"x"))
        before = contents(root)
        samples = read_samples(Source(root))
        assert len(set(samples.ids)) == len(samples) == len(names) - samples.ignored.total()
        assert [root / name for name in samples.ids] == list(samples.locations())
        assert contents(root) == before
