"""Where an export may be written, and exports to a zip."""

import os
import shutil
import zipfile
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest

import cleanlab_lite
from cleanlab_lite.errors import InputError
from cleanlab_lite.exporting.packing import pack
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from cleanlab_lite.storage import way_to
from making import SMALL, contents, decide, encoded, photo, write_tree
from making_archives import content_of, write_tar, write_zip

NAMES = [f"{'ab'[n % 2]}/{n}.png" for n in range(12)]
FILES = {name: content_of(n) for n, name in enumerate(NAMES)}


def scan(ilfb, data, *options):
    """A quick scan, with features that agree with the labels."""
    root = Path(options[1]) if options else None
    labels = read_samples(Source(Path(data), image_root=root)).labels
    numbers = np.unique(labels, return_inverse=True)[1]
    np.save("e.npy", np.eye(4)[numbers] + np.random.default_rng(0).normal(0, 0.01, (12, 4)))
    ilfb("scan", Path(data), *options, "-o out --embeddings e.npy")


def manifest(path, prefix=""):
    lines = "".join(f"{prefix}{name},{name[0]}\n" for name in NAMES)
    return write_tree(Path(), {path: f"image,label\n{lines}".encode()}) / path


def refused(ilfb, *dests):
    before = sorted(Path().rglob("*"))
    for dest in dests:
        assert "is the data or lies inside it" in ilfb("export out", dest, code=2).err
    assert sorted(Path().rglob("*")) == before


def rows(data):
    samples = read_samples(Source(Path(data)))
    return dict(zip(map(read_bytes, samples.locations()), samples.labels, strict=True))


def test_an_export_cannot_go_into_a_linked_class_folder(ilfb):
    write_tree(Path("store"), FILES)
    Path("data").mkdir()
    for name in "ab":
        Path("data", name).symlink_to(Path("store", name).absolute())
    scan(ilfb, "data")
    refused(ilfb, "data/a/new/clean", "store/b/clean.zip", "data/clean")
    ilfb("export out store/clean")


def test_an_export_goes_beside_a_manifest_but_not_among_its_images(ilfb):
    write_tree(Path("set/images"), FILES)
    scan(ilfb, manifest("set/m.csv", "images/"))
    refused(ilfb, "set/images/clean", "set/images/a/new/clean.csv")
    ilfb("export out set/clean")
    scan(ilfb, manifest("m.csv", "images/"), "--image-root", "set")
    refused(ilfb, "set/other")
    ilfb("export out clean.csv")


def test_only_a_table_goes_beside_a_manifest_that_lies_among_its_images(ilfb):
    write_tree(Path("set"), {name.replace("/", ""): content for name, content in FILES.items()})
    path = manifest("set/m.csv")
    path.write_text(path.read_text().replace("/", ""))
    scan(ilfb, path)
    refused(ilfb, "set/clean", "set/clean.zip")
    ilfb("export out set/clean.csv")


def test_an_export_goes_beside_one_shard_but_not_among_those_of_a_pattern(ilfb):
    members = [m for n in range(12) for m in ((f"{n}.png", n), (f"{n}.cls", str(n % 2)))]
    scan(ilfb, write_tar(Path("shards/0.tar"), members))
    ilfb("export out shards/clean")
    assert rows("shards/clean/0.tar") == rows("shards/0.tar")
    scan(ilfb, "shards/*.tar")
    refused(ilfb, "shards/other")


def test_a_detection_set_exports_to_a_zip_but_not_below_its_data_yaml(ilfb):
    for n in range(12):
        files = {f"images/train/{n}.png": encoded(photo(n))}
        write_tree(Path("set"), files | {f"labels/train/{n}.txt": b"%d .5 .5 .8 .8" % (n % 2)})
    write_tree(Path("set"), {"data.yaml": b"train: images/train\nval: images/train\nnames: [a, b]"})
    ilfb("scan set/data.yaml -o out --text-model none", *SMALL)
    refused(ilfb, "set/clean", "set/labels/clean.zip")
    for dest in ("clean", "clean.zip"):
        ilfb("export out", dest, "--on-suspect keep")
    shutil.unpack_archive("clean.zip", "unzipped")
    assert contents(Path("unzipped")) == contents(Path("clean"))
    assert rows("clean.zip") == rows("set")


@pytest.mark.parametrize("form", ["source", "folder", "webdataset", "parquet", "csv"])
def test_a_zip_holds_the_folder_export_and_scans_again(ilfb, form):
    odd = {name.replace("/", "/雏 '%\t#"): content for name, content in FILES.items()}
    scan(ilfb, write_zip(Path("data.zip"), odd))
    first, second = list(odd)[:2]
    decide("d.csv", "out", {first: "drop", second: "a"})
    done = cleanlab_lite.export("out", "new/clean.zip", format=form, decisions=["d.csv"])
    assert done["changes_file"] == str(Path("new/clean.zip/changes.csv"))
    ilfb("export out clean --format", form)
    with zipfile.ZipFile("new/clean.zip") as archive:
        archive.extractall("unzipped")
    assert contents(Path("unzipped")) == contents(Path("clean"))
    assert len(pd.read_csv("unzipped/changes.csv")) == 2
    expected = {content: name[0] for name, content in odd.items() if name != first}
    assert rows("new/clean.zip") == expected | {odd[second]: "a"}
    assert "already holds data" in ilfb("export out new/clean.zip", code=2).err
    assert [path.name for path in Path("new").iterdir()] == ["clean.zip"]


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_manifest_in_a_zip_points_at_no_file_outside(ilfb, is_absolute):
    store = write_tree(Path("store"), FILES)
    scan(ilfb, manifest("set/m.csv", f"{store.absolute()}/" if is_absolute else "../store/"))
    for form in ("source", "csv"):
        ilfb(f"export out {form}.zip --format {form}")
    store.rename("gone")
    assert rows("source.zip") == rows("source.zip/m.csv") == rows("csv.zip") == rows("gone")


def test_a_zip_that_cannot_hold_a_name_is_not_written(ilfb):
    odd = {name.replace("/3", os.fsdecode(b"/\xff")): content for name, content in FILES.items()}
    scan(ilfb, write_tree(Path("data"), odd))
    before = sorted(Path().iterdir())
    assert "cannot hold the name b/\\xff.png" in ilfb("export out clean.zip", code=2).err
    assert sorted(Path().iterdir()) == before
    ilfb("export out clean.zip --format folder")
    assert rows("clean.zip") == rows("data")


def test_a_zip_grows_past_the_limits_of_its_first_version(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 5)
    pack(write_tree(tmp_path / "set", FILES), tmp_path / "set.zip")
    assert zipfile.stringEndArchive64 in (tmp_path / "set.zip").read_bytes()
    assert rows(tmp_path / "set.zip") == {content: name[0] for name, content in FILES.items()}


def test_a_looping_link_is_an_error_as_a_path_and_a_row_in_the_data(ilfb):
    data = write_tree(Path("data"), FILES)
    for path in (Path("loop"), data / "loop", data / "a/loop.png"):
        path.symlink_to(path.name)
    for words in ("scan loop", "scan loop/x", "scan data -o loop", "scan data -o loop/x"):
        assert "loop" in ilfb(words, code=2).err
    samples = read_samples(Source(data), Path("loop"))
    assert (len(samples), samples.ignored.total()) == (13, 1)
    with pytest.raises(InputError, match="leads nowhere"):
        read_samples(Source(Path("loop")))
    (data / "a/loop.png").unlink()
    scan(ilfb, data)
    for words in (
        "out loop",
        "out loop/x.zip",
        "loop x",
        "out x --data loop",
        "out x --decisions loop",
    ):
        assert "loop" in ilfb("export", words, code=2).err


@pytest.mark.parametrize(
    ("path", "way"),
    [("c:/Set/a/1.png", "../a/1.png"), ("D:/a/1.png", "D:/a/1.png"), ("//pc/x/1", "//pc/x/1")],
)
def test_the_way_to_another_windows_drive_is_the_whole_path(path, way):
    assert way_to(PureWindowsPath(path), PureWindowsPath("C:/set/clean")) == way
