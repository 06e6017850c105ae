"""One pass over the bytes, and a rescan that reads only what has changed."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cleanlab_lite.commands import full_scan
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images import decoded_images, images, ingest, reading, stream
from cleanlab_lite.images.sources.files import Stamp
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from making import (
    NO_NAMES,
    blobs,
    contents,
    decide,
    encoded,
    report_of,
    scene,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)
from making_archives import write_zip
from making_boxes import pictures, yolo

FILES = wardrobe(stop=12, wrong=1)
SCAN = f"scan data -o out {NO_NAMES}"


def settle():
    """Wait until the files just written are older than a tick of the disk's clock."""
    time.sleep(0.06)


@pytest.fixture
def calls(monkeypatch):
    """How often each image's bytes are read and decoded, and how often a scan is fitted."""
    found = {"read": Counter(), "decoded": Counter(), "fitted": Counter()}

    def count(module, name, kind, key):
        def counted(first, *rest):
            found[kind][key(first)] += 1
            return real(first, *rest)

        real = getattr(module, name)
        monkeypatch.setattr(module, name, counted)

    for module in (reading, images, stream):
        count(module, "read_bytes", "read", lambda place: getattr(place, "name", None))
    for module in (reading, ingest):
        count(module, "decode", "decoded", stream.sha256)
    count(full_scan, "finish_scan", "fitted", bool)
    return found


def again(ilfb, calls, words=SCAN):
    """Scan, and say whether that was fitted."""
    settle()
    for each in calls.values():
        each.clear()
    ilfb(words)
    return bool(calls["fitted"])


def hashes_of(path):
    return images.WholeImages(read_samples(Source(path)), SILENT).hashes


def photos():
    """Large enough to be reduced, and to be enlarged in the page."""
    names = (f"{'cat' if n % 2 else 'dog'}/{n}.{'png' if n < 2 else 'jpg'}" for n in range(12))
    return {
        name: encoded(scene(n, (1300, 900)), "PNG" if n < 2 else "JPEG")
        for n, name in enumerate(names)
    }


def test_a_first_scan_reads_and_decodes_each_photo_once(ilfb, tmp_path, cold_cache, calls):
    files = photos()
    write_tree(tmp_path / "data", files | {"cat/copy.jpg": files["cat/5.jpg"]})
    ilfb(SCAN)
    assert "data:image/jpeg" in Path("out/report.html").read_text()
    assert list(calls["read"].values()) == [1] * 13
    assert list(calls["decoded"].values()) == [1] * 12


def test_the_text_model_takes_the_images_that_were_decoded(ilfb, tmp_path, cold_cache, calls):
    ilfb("scan", write_tree(tmp_path / "data", FILES), "-o out")
    assert "class_names" in summary_of("out")["views"]
    assert list(calls["decoded"].values()) == [1] * 36


@pytest.mark.parametrize("room", [0, 2_000_000])
def test_images_that_find_no_room_give_the_same_pixels(tmp_path, empty_cache, monkeypatch, room):
    def pixels():
        whole = images.WholeImages(samples, SILENT, ingest.PixelUse(112))
        for _ in range(2):  # By the second time, they come from the copies.
            found = dict(whole.pixels(whole.readable_rows(), 224))
        return np.stack([found[row] for row in range(12)])

    samples = read_samples(Source(write_tree(tmp_path / "data", photos())))
    kept = pixels()
    monkeypatch.setattr(decoded_images, "MAX_BYTES", room)
    assert np.array_equal(pixels(), kept)


def test_an_edit_that_keeps_the_size_and_the_modification_time_is_new(tmp_path, calls):
    files = {f"a/{n}.bmp": encoded(scene(n), "BMP") for n in range(3)}
    path = write_tree(tmp_path / "data", files) / "a/1.bmp"
    settle()
    hashes_of(tmp_path / "data")
    before = path.stat()
    path.write_bytes(encoded(scene(9), "BMP"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    calls["read"].clear()
    assert hashes_of(tmp_path / "data") == [*dict(sorted(contents(path.parent).items())).values()]
    assert calls["read"] == {"1.bmp": 1}


@pytest.mark.parametrize(
    ("changed", "is_settled"),
    [
        (-0.001, False),
        (-0.5, True),
        (-1, False),  # A disk that keeps whole seconds.
        (-3, True),
        (5.5, False),  # A server whose clock is ahead.
        (-1_800_000_000, False),  # A disk image with no times.
    ],
)
def test_a_stamp_is_trusted_only_if_a_later_edit_must_change_it(changed, is_settled):
    now = 1_800_000_000 * 10**9
    assert Stamp(1, 1, now + int(changed * 10**9), 1).is_settled(now) == is_settled


def as_zip(files):
    return write_zip(Path("data.zip"), files)


def as_parquet(files):
    labels = [name.partition("/")[0] for name in files]
    pd.DataFrame({"image": [*files.values()], "label": labels}).to_parquet("data.parquet")


@pytest.mark.parametrize(("name", "write"), [("data.zip", as_zip), ("data.parquet", as_parquet)])
def test_packed_images_are_remembered_until_their_file_changes(
    tmp_path, monkeypatch, calls, name, write
):
    monkeypatch.chdir(tmp_path)
    files = dict(sorted(FILES.items()))
    for _ in range(2):
        write(files)
        settle()
        wanted = [*map(stream.sha256, files.values())]
        assert hashes_of(Path(name)) == wanted
        calls["read"].clear()
        assert hashes_of(Path(name)) == wanted
        assert not calls["read"]
        files = dict(zip(files, reversed(files.values()), strict=True))


def outputs():
    page = re.sub(r'"seconds": ?[\d.]+', "", Path("out/report.html").read_text())
    return summary_of("out") | {"seconds": 0}, page, contents(Path("out"))["suspects.csv"]


def classes():
    dark = {f"bag/{n}.png": encoded(scene(n).point(lambda x, n=n: x // n)) for n in (9, 20, 14)}
    odd = {"bag/cut.png": encoded(scene(1))[:200], "sneaker/copy.png": FILES["bag/bag-5.png"]}
    write_tree(Path("data"), FILES | dark | odd)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (classes, SCAN),
        (lambda: yolo(Path("data"), pictures(6)), SCAN),
        (lambda: write_tree(Path("data"), wardrobe()), "filter data -o out --like data/bag"),
    ],
    ids=["classes", "boxes", "corpus"],
)
def test_a_rescan_reads_no_image_and_writes_what_a_full_one_does(ilfb, calls, write, words):
    write()
    assert again(ilfb, calls, words)
    assert not again(ilfb, calls, words)
    assert not calls["read"]
    quick, report = outputs(), report_of("out")
    assert not again(ilfb, calls, words)
    shutil.rmtree(Path(os.environ["ILFB_CACHE"], "ilfb-scans"))
    assert again(ilfb, calls, words)
    pd.testing.assert_frame_equal(report, report_of("out"))
    assert quick == outputs()


def test_a_rescan_imports_no_torch(ilfb, calls, tmp_path):
    write_tree(tmp_path / "data", FILES)
    again(ilfb, calls)
    command = [sys.executable, "-X", "importtime", "-c", "from ilfb.main import main; main()"]
    done = subprocess.run([*command, *SCAN.split()], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "onnxruntime", "scipy.special"}
    assert "no changes" in done.stdout


def test_every_change_to_what_a_scan_is_given_is_fitted(ilfb, calls, tmp_path):
    data, summary = write_tree(tmp_path / "data", FILES), Path("out/summary.json")
    changes = {
        "an image": lambda: (data / "bag/bag-5.png").write_bytes(encoded(Image.new("L", (9, 9)))),
        "a label": lambda: (data / "bag/bag-6.png").rename(data / "sneaker/bag-6.png"),
        "a name": lambda: (data / "bag/bag-7.png").rename(data / "bag/bag-77.png"),
        "a loss": (data / "bag/bag-8.png").unlink,
        "an ignored file": (data / "bag/notes.pdf").touch,
        "a decision": lambda: decide("out/decisions.csv", "out", {"bag/bag-9.png": "drop"}),
        "the summary": lambda: summary.write_text(json.dumps(summary_of("out") | {"suspects": 0})),
        "the report": Path("out/report.parquet").unlink,
    }
    again(ilfb, calls)
    for name, change in changes.items():
        assert not again(ilfb, calls), name
        change()
        assert again(ilfb, calls), name
    assert again(ilfb, calls, f"{SCAN} --seed 1")


def test_touched_files_are_read_but_not_fitted_and_the_gate_then_reads_none(ilfb, calls, tmp_path):
    write_tree(tmp_path / "data", FILES)
    again(ilfb, calls)
    (tmp_path / "data/bag/bag-5.png").touch()
    assert not again(ilfb, calls)
    assert calls["read"] == {"bag-5.png": 1}
    again(ilfb, calls, "gate out --max-suspect-rate 1")
    assert not calls["read"]


def test_new_embeddings_are_fitted(ilfb, calls, tmp_path):
    features, labels = blobs([30, 30])
    words = " ".join(map(str, ["scan", *with_embeddings(tmp_path, features, labels), "-o out"]))
    assert again(ilfb, calls, words)
    assert not again(ilfb, calls, words)
    [path] = tmp_path.glob("*.npy")
    np.save(path, np.load(path)[[59, *range(1, 59), 0]])
    assert again(ilfb, calls, words)
    assert np.flatnonzero(report_of("out").suspect).tolist() == [0, 59]


@pytest.mark.parametrize("columns", ["tags", "a --label-column b"])
def test_another_process_knows_tags_and_votes_again(ilfb, installed, calls, columns):
    features, labels = blobs([30, 30])
    rows = {"id": [f"r{n}" for n in range(60)], "a": labels, "b": labels[[59, *range(59)]]}
    rows["tags"] = [[f"{n}{letter}" for letter in "vwxyz"] for n in labels]
    pd.DataFrame(rows).to_parquet("rows.parquet")
    np.save("rows.npy", features)
    words = f"scan rows.parquet --embeddings rows.npy -o out --label-column {columns}"
    again(ilfb, calls, words)
    decide("out/decisions.csv", "out", {"r1": "drop", "r2": "confirm"})
    assert again(ilfb, calls, words)
    assert "Nothing has changed" in installed(words).err
