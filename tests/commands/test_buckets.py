"""Sets in an S3 server on loopback: the same results as on disk, and what is fetched for them."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path
from threading import Event

import datasets
import pandas as pd
import pytest
import webdataset

import cleanlab_lite
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.known_files import KnownFiles
from cleanlab_lite.images.stream import portable, read_bytes
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from making import (
    ILFB,
    SMALL,
    contents,
    encoded,
    files_in,
    flags,
    photo,
    report_of,
    summary_of,
    words_of,
    write_tree,
)
from making_boxes import FORMATS, pictures, splits_of, yolo
from making_masks import folders
from reviewing import ask


@pytest.fixture
def rows(scanned):
    return report_of(scanned / "out").reset_index()


@pytest.fixture
def files(scanned):
    return files_in(scanned / "data")


def fetched(bucket):
    """The keys since the last call."""
    keys, bucket.gets[:] = [key for key, _ in bucket.gets], []
    return keys


def kept_bytes(prefix):
    folder = Path(os.environ["ILFB_CACHE"], "ilfb-downloads/s3/sets", prefix)
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_each_command_fetches_only_what_it_needs(ilfb, bucket, scanned, rows, files):
    bucket.upload(files, "a/")
    ilfb("scan s3://sets/a", *SMALL)
    assert flags(report_of("ilfb-scan")) == flags(rows)
    assert summary_of("ilfb-scan")["settings"]["data"] == "s3://sets/a"
    assert len(set(fetched(bucket))) == 120 and kept_bytes("a") == 0

    bucket.upload(files, "a/")  # The ETags stay.
    ilfb("scan s3://sets/a", *SMALL)
    assert "out of reach" not in ilfb("gate ilfb-scan --max-suspect-rate 0.1").err
    for name, images in (
        ("a/m.csv", rows.id),
        ("whole.csv", "s3://sets/a/" + rows.id),
        ("lists/up.csv", "../a/" + rows.id),
    ):
        bucket.upload({name: rows[["label", "split"]].assign(image=images).to_csv(index=False)}, "")
        samples = read_samples(Source(Path(f"s3://sets/{name}")))
        assert WholeImages(samples, SILENT).hashes == [*rows.sha256]
    assert fetched(bucket) == ["a/m.csv", "whole.csv", "lists/up.csv"]
    bucket.client.delete_object(Bucket="sets", Key="a/m.csv")

    assert json.loads(ilfb("export ilfb-scan clean --json").out)["written"] == 111
    written = {name: own for name, own in files_in(Path("clean")).items() if name in files}
    assert written.items() <= files.items()
    assert sorted(fetched(bucket)) == sorted(f"a/{name}" for name in written)

    bucket.upload({"train/bag/bag-9.png": files["train/bag/bag-9.png"][::-1]}, "a/")
    assert "1 new or edited" in ilfb("gate ilfb-scan", code=2).err
    bucket.client.delete_object(Bucket="sets", Key="a/train/bag/bag-8.png")
    images = WholeImages(read_samples(Source(Path("s3://sets/whole.csv"))), SILENT).decoded()
    missing, unreadable = filter(None, map(images.fault, range(120)))
    assert missing.detail == "no file at s3://sets/a/train/bag/bag-8.png"
    assert unreadable.status == "unreadable"


def test_review_fetches_only_the_image_that_is_looked_at(ilfb, bucket, rows, files, serve):
    bucket.upload(files, "seen/")
    ilfb("scan s3://sets/seen", *SMALL)
    fetched(bucket)
    assert ask(serve("ilfb-scan").address, "/picture/45")[0] == 200
    assert fetched(bucket) == [f"seen/{rows.id[45]}"]


def test_a_failed_request_stops_the_run_and_blames_no_image(ilfb, bucket, files, monkeypatch):
    bucket.upload(files, "b/")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 2)
    bucket.cut = lambda key: key.endswith("bag-9.png")
    assert "Check the network" in ilfb("scan s3://sets/b", *SMALL, code=2).err
    assert not Path("ilfb-scan/report.parquet").exists()
    fetched(bucket)
    bucket.cut = lambda key: (
        key.endswith("bag-9.png") and [x for x, _ in bucket.gets].count(key) == 1
    )
    ilfb("scan s3://sets/b", *SMALL)
    assert summary_of("ilfb-scan")["unreadable"] == 0

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "none")
    said = ilfb("scan s3://sets/b", code=2).err
    assert "Set up your credentials" in said and said.count("\n") == 1
    assert "out of reach" in ilfb("gate ilfb-scan --max-suspect-rate 0.1").err


def test_a_killed_scan_goes_on_from_where_it_stopped(ilfb, bucket, rows, files, cold_cache):
    bucket.upload(files, "c/")
    late, ended = {f"c/{name}" for name in rows.id[100:]}, Event()
    bucket.cut = lambda key: (
        ended.wait(60) if key in late else time.sleep(2.1 * (key == f"c/{rows.id[60]}"))
    )
    with subprocess.Popen(words_of(ILFB, "scan s3://sets/c", *SMALL)) as scan:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not [*cold_cache.glob("files/*/*.shard")]:
            time.sleep(0.1)
        scan.kill()
    ended.set()
    bucket.cut, samples = lambda key: False, read_samples(Source(Path("s3://sets/c")))
    assert 0 in KnownFiles(samples).recall()
    ilfb("scan s3://sets/c", *SMALL)
    assert flags(report_of("ilfb-scan")) == flags(rows)
    assert 20 <= summary_of("ilfb-scan")["embedded"] < 120


def as_shards(rows, files, kind):
    Path("shards").mkdir()
    parts = {"test-000": rows[:30], "train-000": rows[30:80], "train-001": rows[80:]}
    for name, part in parts.items():
        if kind == "parquet":
            images = [{"bytes": files[each], "path": Path(each).name} for each in part.id]
            frame = pd.DataFrame({"image": images, "label": [*part.label], "note": b"a blob"})
            frame.to_parquet(f"shards/{name}.parquet", row_group_size=10)
            continue
        with webdataset.TarWriter(f"shards/{name}.{kind}") as shard:
            for row in part.itertuples():
                own = {"png": files[row.id], "json": {"label": row.label}, "npy": bytes(99)}
                shard.write({"__key__": Path(row.id).stem, **own})
    return files_in(Path("shards"))


@pytest.mark.parametrize("kind", ["tar", "parquet", "tar.gz"])
def test_shards_scan_and_export_as_they_do_from_a_disk(ilfb, bucket, rows, files, kind):
    bucket.upload(shards := as_shards(rows, files, kind), f"{kind}/")
    options = (*SMALL, "--image-column image" if kind == "parquet" else "")
    for data, name in ((f"s3://sets/{kind}/*.{kind}", "there"), (f"shards/*.{kind}", "here")):
        ilfb("scan", data, *options, "-o", name)
        assert flags(report_of(name)) == flags(rows)
        ilfb("export", name, f"{name}-clean --on-suspect relabel --format source")
    again = [
        read_samples(Source(Path(f"{x}-clean"), "image" if kind == "parquet" else None))
        for x in ("here", "there")
    ]
    assert len({(*x.labels, *map(read_bytes, x.locations())) for x in again}) == 1
    assert kind == "tar.gz" or contents(Path("here-clean")) == contents(Path("there-clean"))

    fetched(bucket)
    ilfb(f"scan s3://sets/{kind}/*.{kind}", *options, "-o there --seed 0 --threshold 0.5")
    ilfb("gate there --max-suspect-rate 0.1")
    assert fetched(bucket) == []
    if kind == "tar.gz":
        return
    assert 0 < kept_bytes(kind) < sum(map(len, shards.values())) / 3
    samples = read_samples(
        Source(Path(f"s3://sets/{kind}"), "image" if kind == "parquet" else None)
    )
    elsewhere = pickle.loads(pickle.dumps(portable(samples.location(45))))
    assert not isinstance(elsewhere, bytes) and read_bytes(elsewhere) == files[rows.id[45]]


def test_a_cut_off_shard_is_refused(ilfb, bucket, rows, files):
    shards = as_shards(rows, files, "tar")
    bucket.upload({name: content[:20480] for name, content in shards.items()}, "cut/")
    assert (
        "s3://sets/cut/test-000.tar cannot be read as an archive"
        in ilfb("scan s3://sets/cut", code=2).err
    )


def test_a_zip_an_earlier_report_and_names_with_no_extension(ilfb, bucket, scanned, rows, files):
    bucket.upload(
        {"set.zip": Path(shutil.make_archive("set", "zip", scanned / "data")).read_bytes()}, ""
    )
    bare = {name.removesuffix(".png"): content for name, content in files.items()}
    bucket.upload(bare | {"LICENSE": b"Free"}, "bare/")
    bucket.upload(files_in(scanned / "out"), "bare/ilfb-scan/")
    for data in ("set.zip", "bare"):
        ilfb(f"scan s3://sets/{data}", *SMALL)
        assert flags(report_of("ilfb-scan")) == flags(rows)
    assert summary_of("ilfb-scan")["ignored"] == 1
    fetched(bucket)
    ilfb("scan s3://sets/bare", *SMALL)
    assert fetched(bucket) == []


@pytest.mark.parametrize("form", [*FORMATS, "masks"])
def test_boxes_and_masks_export_as_they_do_from_a_disk(bucket, tmp_path, form):
    made, data = pictures(6) | pictures(2, "val", 6), tmp_path / "data"
    write_tree(data, folders(8)) if form == "masks" else FORMATS[form](data, made)
    bucket.upload(files_in(data), f"{form}/")
    for name, source in (("here", data), ("there", f"s3://sets/{form}")):
        result = cleanlab_lite.scan(source, tmp_path / name, image_size=112, text_model="none")
        cleanlab_lite.export(result, tmp_path / f"{name}-clean")
    assert contents(tmp_path / "here-clean") == contents(tmp_path / "there-clean")


def test_a_data_yaml_in_a_bucket_finds_its_images(bucket, tmp_path):
    data = yolo(tmp_path / "data", pictures(1) | pictures(1, "val", 1))
    apart = b"path: ../y\ntrain: train/images\nval: val/images\nnc: 3"
    bucket.upload(files_in(data), "y/")
    bucket.upload({"configs/y.yaml": apart}, "")
    for config in ("configs/y.yaml", "y/data.yaml"):
        assert splits_of(Path(f"s3://sets/{config}")) == splits_of(data)


@pytest.mark.parametrize(
    ("data", "root"),
    [
        ("images/*.png", None),
        ("*.parquet", None),
        ("lists", None),
        ("stems.csv", None),
        ("rows.parquet", "all.zip"),
        ("all.zip/rows.parquet", None),
        ("saved/data-00000-of-00001.arrow", None),
        ("test_seg", None),
        ("copy [1]", None),
    ],
)
def test_other_ways_to_name_a_set_read_as_on_a_disk(bucket, tmp_path, data, root):
    home, frame = tmp_path / "set", pd.DataFrame({"image": ["0", "1"], "label": ["cat", "dog"]})
    images = {f"{n}.png": encoded(photo(n)) for n in range(2)}
    for folder in ("images", "test_seg", "train_seg", "copy [1]"):
        write_tree(home / folder, images | {"0.txt": b"a cat on a mat"})
    frame.to_csv(home / "stems.csv", index=False)
    frame.assign(image="images/" + frame.image + ".png").to_parquet(home / "rows.parquet")
    above = frame.assign(image="../images/" + frame.image + ".png")
    write_tree(home, {"lists/train.parquet": above.to_parquet()})
    shutil.move(shutil.make_archive(tmp_path / "all", "zip", home), home)
    saved = datasets.Dataset.from_pandas(frame.assign(image=[*images.values()]))
    saved.class_encode_column("label").save_to_disk(home / "saved")
    bucket.upload(files_in(home), "ways/")

    def read(top):
        samples = read_samples(Source(top / data, image_root=root and top / root))
        assert [*map(read_bytes, samples.locations())] == [*images.values()]
        return samples.ids, samples.labels, samples.splits, samples.captions.texts

    assert read(Path("s3://sets/ways")) == read(home)


def test_a_failed_request_is_not_taken_for_a_table_of_another_kind(bucket, tmp_path, monkeypatch):
    rows = {"image": "0.png", "label": ["cat", "dog"], "xmin": 0, "ymin": 0, "xmax": 9, "ymax": 9}
    bucket.upload({"boxes.parquet": pd.DataFrame(rows).to_parquet()}, "once/")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    bucket.cut = lambda key: len(bucket.gets) == 1
    with pytest.raises(cleanlab_lite.InputError, match="Check the network"):
        cleanlab_lite.scan("s3://sets/once/boxes.parquet", tmp_path / "out")


def test_a_missing_extra_is_named(ilfb, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    assert "cleanlab-lite[gcs]" in ilfb("scan gs://sets/a", code=2).err
