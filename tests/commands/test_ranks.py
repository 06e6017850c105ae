"""Two gloo ranks on this machine."""

import json
import subprocess
import time

import numpy as np
import psutil
import pytest

from making import (
    ILFB,
    SMALL,
    blobs,
    report_of,
    static,
    summary_of,
    suspects_of,
    wardrobe,
    with_embeddings,
    words_of,
    write_tree,
)

CPU = ("--device", "cpu")


def test_two_ranks_share_the_embedding_and_flag_the_same(
    installed, scanned, torchrun, tmp_path, cold_cache
):
    files = wardrobe(wrong=3, prefix="train/") | wardrobe(30, 40, prefix="test/")
    broken = {f"train/bag/{n}.png": b"x" * n for n in range(3)}
    result = installed(
        "scan",
        write_tree(tmp_path / "data", files | broken),
        *SMALL,
        *CPU,
        "--json",
        before=torchrun,
    )
    assert json.loads(result.out)["embedded"] == 120
    assert suspects_of(tmp_path / "ilfb-scan") == suspects_of(scanned / "out")
    assert (report_of(tmp_path / "ilfb-scan").status == "unreadable").sum() == 3


def test_two_ranks_train_one_network(installed, scanned, torchrun, tmp_path):
    options = ("--backbone small-cnn --epochs 10 --rounds 0", *CPU)
    installed("train", scanned / "data", *options, before=torchrun)
    assert summary_of(tmp_path / "ilfb-train")["accuracy"] >= 0.9
    assert sorted(path.name for path in (tmp_path / "ilfb-train").iterdir()) == [
        "centres.safetensors",
        "changes.csv",
        "config.json",
        "model.safetensors",
        "summary.json",
    ]


def test_two_ranks_score_many_classes_as_one_does(ilfb, installed, torchrun, tmp_path):
    features, truth = blobs([12] * 140, spread=0.9)
    data = with_embeddings(tmp_path, features, (truth + (np.arange(1680) % 12 == 0) * 7) % 140)
    installed("scan", *data, *CPU, "-o two", before=torchrun)
    ilfb("scan", *data, "-o one")
    one, two = (report_of(name).inlier_prob.to_numpy() for name in ("one", "two"))
    assert two == pytest.approx(one, abs=0.01)


def test_a_lost_rank_ends_the_run_clearly_and_a_rerun_resumes(installed, torchrun, tmp_path):
    noise = static(16)
    data = write_tree(tmp_path / "data", wardrobe(stop=80, names=("boot", "sneaker")) | noise)
    words = ("gan", data, "--scorer discriminator --keep 0.85 --steps 25 --rounds 1", *CPU)
    command = words_of(*torchrun, ILFB, *words)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not list(tmp_path.glob("ilfb-gan/.ilfb-resume-*/round 0")):
            time.sleep(0.02)
        workers = psutil.Process(run.pid).children()
        next(each for each in workers if each.environ().get("RANK") == "1").kill()
        said = run.communicate(timeout=100)[1]
    assert run.returncode and "Error: Another rank stopped" in said
    assert not (tmp_path / "ilfb-gan/report.parquet").exists()
    assert "Training round 0" not in installed(*words, before=torchrun).err
    assert report_of(tmp_path / "ilfb-gan").suspect.sum() == 26  # 15% of the 176.
