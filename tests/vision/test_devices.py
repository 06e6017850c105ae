import json
import subprocess
import sys

import pandas as pd
import pytest
import torch

from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision import runtime
from cleanlab_lite.vision.engines.torch_engine import pool_patches
from cleanlab_lite.vision.training.batches import Affine, augment
from making import (
    ROOT,
    SMALL,
    arrows,
    blobs,
    f1,
    report_of,
    summary_of,
    suspects_of,
    wardrobe,
    with_embeddings,
    words_of,
    write_tree,
)
from making_masks import folders


def test_the_simulated_device_refuses_what_a_gpu_would():
    code = """
from second_device import *
import pytest
remote = torch.ones(3).to(DEVICE)
assert (remote + remote).cpu().tolist() == [2, 2, 2]
pytest.raises(RuntimeError, lambda: remote + torch.ones(3)).match("two devices")
pytest.raises(RuntimeError, lambda: torch.ones(3)[remote.long()]).match("two devices")
pytest.raises((RuntimeError, TypeError), remote.numpy)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests", check=True)


def test_every_command_runs_on_a_second_device(scanned, tmp_path, empty_cache):
    few = write_tree(tmp_path / "few", wardrobe(stop=8))
    drawings = write_tree(tmp_path / "drawings", arrows(8, 0))
    features, truth = blobs([12] * 140)
    labels = (truth + (wrong := pd.RangeIndex(len(truth)) % 12 == 0) * 7) % 140
    full = "--epochs 1 --rounds 1 --batch-size 12"
    commands = [
        ("scan", scanned / "data", "--image-size 56 --text-model none -o photos"),
        ("scan", drawings, "--image-size 42 --folds 2 -o views"),
        ("scan", *with_embeddings(tmp_path, features, labels), "-o many"),
        ("scan", few, "--backbone small-cnn", full, "-o full"),
        ("train", few, "--image-size 42 -o head"),
        ("train", few, "--tune full --image-size 28", full, "--on-suspect keep -o tuned"),
        ("train", few, "--backbone small-cnn --epochs 2 --keep 0.9 --rounds 1 -o scratch"),
        ("predict head", scanned / "data/test"),
        ("filter", few, "--image-size 42 -o corpus"),
        ("gan", few, "--scorer discriminator --keep 0.9 --steps 3 --rounds 1"),
        ("scan", write_tree(tmp_path / "mixed", wardrobe(stop=8, wrong=1)), "--image-size 42"),
        ("scan", write_tree(tmp_path / "masks", folders(12)), "--image-size 112 -o regions"),
    ]
    script = ROOT / "tests/second_device.py"
    listed = json.dumps([words_of(*each, "-q") for each in commands])
    done = subprocess.run(
        [sys.executable, script, listed], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[:6000]
    used = [set(line.split()[1:]) for line in done.stdout.splitlines()]
    assert len(used) == len(commands) and all(used)
    assert not {"take", "adaptive_avg_pool2d", "_adaptive_avg_pool2d"} & set().union(*used)  # mps
    assert "topk" in used[2]  # The shortlists.
    assert summary_of(tmp_path / "photos")["settings"]["device"] == "second:0"
    assert len(suspects_of(tmp_path / "photos") ^ suspects_of(scanned / "out")) <= 2
    assert "pixel_cnn" in summary_of(tmp_path / "views")["views"]
    assert "class_names" in summary_of(tmp_path / "ilfb-scan")["views"]
    assert f1(report_of(tmp_path / "many").suspect.to_numpy(), wrong) > 0.95
    answers = pd.read_csv(tmp_path / "predictions.csv")
    assert (answers.id.str.split("/").str[0] == answers.predicted_label).mean() >= 0.8


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU does not work")
def test_a_gpu_that_is_counted_but_does_not_work_is_not_used(ilfb, scanned, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    said = ilfb("scan", scanned / "data", *SMALL).err
    assert "Running on the CPU" in said and "The GPU cannot be used (" in said
    assert "cuda:0 cannot be used" in ilfb("scan", scanned / "data", "--device cuda", code=2).err


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"),
    ],
)
def test_each_way_of_running_out_of_memory_is_explained(error):
    with pytest.raises(ValueError, match="GPU ran out of memory"), runtime.explain_device_errors():
        raise error


def test_augmentation_repeats_the_border():
    moved = augment(torch.full((50, 3, 9, 9), 7.0), Affine(1, 0.5, 0.5))
    assert moved.numpy() == pytest.approx(7, abs=1e-3)


@pytest.mark.parametrize("side", [1, 3, 7, 8])
def test_patches_on_any_grid_are_pooled_as_torch_pools_them(side):
    tokens = torch.arange(6.0 * side * side).view(2, 3, side, side).sin()
    wanted = torch.nn.functional.adaptive_avg_pool2d(tokens, 2).flatten(1)
    torch.testing.assert_close(pool_patches(tokens), wanted)


def test_float32_turns_tf32_off():
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    runtime.choose_runtime(ModelConfig(device="cpu", precision="float32"))
    assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
