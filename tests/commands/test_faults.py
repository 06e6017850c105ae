"""Real processes that are killed, that race, or that run out of room."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest
from PIL import Image

from making import (
    ILFB,
    NO_NAMES,
    SMALL,
    contents,
    encoded,
    report_of,
    summary_of,
    wardrobe,
    words_of,
    write_tree,
)

TINY = ("--image-size", 42, "--keep", 0.8)
SCRATCH = ("--backbone small-cnn --epochs 6",)


def start(folder, *words):
    # A shell makes its background jobs deaf to Ctrl-C, and their children too.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = words_of(ILFB, *words)
    return subprocess.Popen(
        command, cwd=folder, stderr=subprocess.PIPE, text=True, preexec_fn=listen
    )


def stop_when(process, ready, how=signal.SIGKILL):
    while not ready():
        assert process.poll() is None, "The run ended before it could be stopped."
        time.sleep(0.01)
    process.send_signal(how)
    return process.communicate()[1]


def shards(cache):
    return list(cache.glob("features/*/*.shard"))


@pytest.fixture
def data(tmp_path):
    return write_tree(tmp_path / "data", wardrobe(stop=80, wrong=8))


@pytest.mark.parametrize(
    ("how", "code", "share"), [(signal.SIGINT, 130, 0.2), (signal.SIGKILL, -9, 0.8)]
)
def test_a_stopped_scan_keeps_old_outputs_and_resumes(
    ilfb, data, tmp_path, cold_cache, how, code, share
):
    options = ("scan", data, *TINY, NO_NAMES, "--batch-size", 16, "--precision", "float32")
    ilfb(*options)
    whole, before, total = (
        report_of("ilfb-scan"),
        contents(tmp_path / "ilfb-scan"),
        len(shards(cold_cache)),
    )
    for shard in list(cold_cache.rglob("*.shard")):
        shard.unlink()
    shutil.rmtree(cold_cache / "ilfb-scans")
    process = start(tmp_path, *options)
    said = stop_when(process, lambda: len(shards(cold_cache)) >= share * total, how)
    assert (process.returncode, "Traceback" in said) == (code, False)
    assert contents(tmp_path / "ilfb-scan") == before
    ilfb(*options)
    assert summary_of("ilfb-scan")["embedded"] <= (1.1 - share) * 240
    pd.testing.assert_frame_equal(report_of("ilfb-scan"), whole)


@pytest.mark.parametrize(
    ("words", "mark", "result"),
    [
        (("train", *SCRATCH, "--rounds", 1), "the model, epoch 2", "model.safetensors"),
        (("train", *SCRATCH, "--keep", 0.8, "--rounds", 2), "round 1", "model.safetensors"),
        (
            ("gan", "--scorer", "discriminator", "--keep", 0.8, "--rounds", 2, "--steps", 15),
            "round 0",
            "report.parquet",
        ),
    ],
    ids=["rlvi", "ilfb", "gan"],
)
def test_killed_training_resumes_to_the_same_result(ilfb, tmp_path, words, mark, result):
    data = write_tree(tmp_path / "data", wardrobe(stop=40, wrong=4))
    ilfb(*words, data, "-o whole")
    process = start(tmp_path, *words, data, "-o", "broken")
    stop_when(process, lambda: any(tmp_path.glob(f"broken/.ilfb-resume-*/{mark}")))
    [finished] = tmp_path.glob("broken/.ilfb-resume-*/round 0")
    (tmp_path / "mark").hardlink_to(finished)
    with pytest.MonkeyPatch.context() as patch:  # Keeps the checkpoints, to see what was redone.
        for module in ("commands.train", "commands.full_scan"):
            patch.setattr(f"cleanlab_lite.{module}.clear_checkpoints", lambda out: None)
        ilfb(*words, data, "-o broken")
    assert finished.samefile(tmp_path / "mark")
    assert contents(tmp_path / "broken")[result] == contents(tmp_path / "whole")[result]
    assert not any(tmp_path.glob("whole/.ilfb*"))


def test_two_runs_share_a_cache(data, tmp_path, empty_cache):
    runs = [start(tmp_path, "scan", data, *TINY, NO_NAMES, "-o", out, "--quiet") for out in "ab"]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0), ("", 0)]
    assert report_of(tmp_path / "a").suspect.equals(report_of(tmp_path / "b").suspect)


def test_a_damaged_cache_is_recomputed(ilfb, scanned, cold_cache):
    ilfb("scan", scanned / "data", *TINY)
    before = report_of("ilfb-scan")
    for number, path in enumerate(sorted(cold_cache.rglob("*.shard"))):
        content = path.read_bytes()
        cut, overwritten = content[: len(content) // 2], content[:-8] + b"\1" * 8
        path.write_bytes(cut if number % 2 else overwritten)
    [record] = cold_cache.glob("ilfb-scans/*.json")
    record.write_text(record.read_text().replace("1", "2"))
    ilfb("scan", scanned / "data", *TINY)
    assert summary_of("ilfb-scan")["embedded"] == 120
    pd.testing.assert_frame_equal(report_of("ilfb-scan"), before)


def test_cache_is_measured_and_cleared_of_its_own_files_alone(ilfb, scanned, empty_cache):
    ilfb("scan", scanned / "data", *TINY, NO_NAMES)
    size = sum(path.stat().st_size for path in empty_cache.rglob("*") if path.is_file())
    write_tree(empty_cache, {"features/mine.txt": b"mine"})
    assert f'"bytes": {size},' in ilfb("cache --json").out
    ilfb("cache --clear")
    assert list(contents(empty_cache)) == ["features/mine.txt"]


def limit(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_a_write_that_finds_no_room_leaves_the_old_outputs(ilfb, installed, scanned, tmp_path):
    ilfb("scan", scanned / "data", *SMALL)
    before = contents(tmp_path / "ilfb-scan")
    result = installed(
        "scan",
        scanned / "data",
        *SMALL,
        "--threshold 0.5",
        code=2,
        preexec_fn=limit(resource.RLIMIT_FSIZE, 25_000),
    )
    assert "Free some space" in result.err
    assert contents(tmp_path / "ilfb-scan") == before


def test_no_room_to_map_features_names_the_way_out(empty_cache):
    code = "from cleanlab_lite.images import memmap; memmap.zeros(1_000_000, 384)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        preexec_fn=limit(resource.RLIMIT_FSIZE, 25_000),
    )
    assert "InputError: The features need another 1.5 GB" in done.stderr
    assert not any(empty_cache.iterdir())


def test_an_export_to_a_small_disk_leaves_nothing(ilfb, scanned, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk]).returncode
    ):
        pytest.skip("needs the right to mount a small disk")
    try:
        assert "No space left" in ilfb("export", scanned / "out", "disk/clean", code=2).err
        assert not any(disk.iterdir())
    finally:
        subprocess.run(["umount", disk], check=True)


def test_inputs_at_and_past_the_limits_fit_in_2_gb(installed, tmp_path):
    data = write_tree(tmp_path / "data", wardrobe(wrong=3))
    for name, side in (("large", 10_000), ("past", 17_000)):
        (data / f"bag/{name}.png").write_bytes(encoded(Image.new("1", (side, side))))
    (data / "bag/long.tif").touch()
    os.truncate(data / "bag/long.tif", 3 << 30)
    installed("scan", data, *SMALL, "--device cpu", preexec_fn=limit(resource.RLIMIT_DATA, 2 << 30))
    report = report_of(tmp_path / "ilfb-scan")
    assert report.status["bag/large.png"] == "ok"
    assert "250 megapixels" in report.detail["bag/past.png"]
    assert "1 GiB" in report.detail["bag/long.tif"]
