"""Each path on a GPU. `make gpu` runs these."""

import numpy as np
import pandas as pd
import pytest
import torch

from making import (
    SMALL,
    arrows,
    blobs,
    misplaced,
    report_of,
    static,
    summary_of,
    suspects_of,
    wardrobe,
    with_embeddings,
    write_tree,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_gpu_and_processor_flag_the_same_samples(ilfb):
    for device in ("cpu", "cuda"):
        ilfb("demo --device", device, "-o", device)
    assert summary_of("cuda")["settings"]["device"] == "cuda:0"
    assert (report_of("cpu").suspect == report_of("cuda").suspect).mean() >= 0.99


def test_full_tuning_in_mixed_precision_finds_the_wrong_labels(ilfb, scanned):
    ilfb("scan", scanned / "data", "--tune full", *SMALL, "--device cuda")
    assert len(misplaced(suspects_of("ilfb-scan"))) >= 8


def test_many_classes_on_a_gpu_score_as_on_a_processor(ilfb, tmp_path):
    features, truth = blobs([12] * 140, spread=0.9)
    data = with_embeddings(tmp_path, features, (truth + (np.arange(1680) % 12 == 0) * 7) % 140)
    for device in ("cpu", "cuda"):
        ilfb("scan", *data, "--device", device, "-o", device)
    assert (report_of("cpu").suspect == report_of("cuda").suspect).mean() >= 0.99


def test_pixel_cnn_on_a_gpu_scores_drawings(ilfb, tmp_path, monkeypatch):
    monkeypatch.setattr("cleanlab_lite.pipeline.extra_views.PIXELS_ABOVE_ERROR", 0)
    ilfb("scan", write_tree(tmp_path / "data", files := arrows()), *SMALL, "--device cuda")
    assert summary_of("ilfb-scan")["views"]["pixel_cnn"] > 0.1
    assert len(suspects_of("ilfb-scan") ^ misplaced(files)) <= 2


def test_model_from_a_gpu_predicts_on_a_processor(ilfb, scanned):
    ilfb("train", scanned / "data", "--backbone small-cnn --device cuda")
    ilfb("predict ilfb-train", scanned / "data/test", "--device cpu")
    answers = pd.read_csv("predictions.csv")
    assert (answers.id.str.split("/").str[0] == answers.predicted_label).mean() >= 0.9


def test_dcgan_on_a_gpu_rejects_a_minority_of_noise(ilfb, tmp_path):
    noise = static(16)
    data = write_tree(tmp_path / "data", wardrobe(stop=80, names=("boot", "sneaker")) | noise)
    ilfb("gan", data, "--scorer discriminator --keep 0.85 --steps 120 --rounds 1 --device cuda")
    assert report_of("ilfb-gan").suspect[list(noise)].all()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_train_one_model(installed, scanned, torchrun, tmp_path):
    installed("train", scanned / "data", "--backbone small-cnn", before=torchrun)
    assert summary_of(tmp_path / "ilfb-train")["accuracy"] >= 0.9
