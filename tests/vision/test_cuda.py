"""Each path on a GPU. `make gpu` runs these."""

import numpy as np
import pandas as pd
import pytest
import torch

from cleanlab_lite.images.decode import decode, square
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.data import load_extractor
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.engines import choose_engine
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


def features(count=90, size=112, **options):
    extractor = load_extractor(ModelConfig(**options), SILENT)
    pixels = [square(decode(data).reduced(size), size) for data in wardrobe().values()] * (
        count // 90
    )
    batches = choose_engine(extractor.backbone, extractor.runtime).run(enumerate(pixels), size)
    return np.concatenate([values for _, values in batches])


def error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("backbone", ["dinov2-small", "resnet18"])
def test_features_on_a_gpu_are_a_processors_within_their_precision(backbone):
    exact = features(backbone=backbone, device="cpu", precision="float32")
    assert error(features(backbone=backbone, device="cuda"), exact) < 0.05
    assert error(features(backbone=backbone, device="cuda", precision="float32"), exact) < 5e-5


@pytest.fixture
def small_gpu():
    """All but 300 MB of the GPU's memory is out of this process's reach."""
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 300e6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_embedding_halves_a_batch_that_does_not_fit(small_gpu):
    before = torch.cuda.memory_stats().get("num_ooms", 0)
    found = features(540, 224, device="cuda")
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert error(found[-90:], features(90, 224, device="cpu", precision="float32")) < 0.05


def test_training_that_does_not_fit_asks_for_a_smaller_batch(ilfb, scanned, small_gpu):
    run = ilfb("train", scanned / "data", "--tune full --image-size 224 --device cuda", code=2)
    assert "--batch-size" in run.err


@pytest.mark.parametrize("capability", [(8, 0), (7, 5)], ids=["bfloat16", "float16"])
def test_full_tuning_in_mixed_precision_finds_the_wrong_labels(
    ilfb, scanned, monkeypatch, capability
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    ilfb("scan", scanned / "data", "--tune full", *SMALL, "--device cuda")
    assert len(misplaced(suspects_of("ilfb-scan"))) >= 8


def test_many_classes_on_a_gpu_score_as_on_a_processor(ilfb, tmp_path):
    features, truth = blobs([12] * 140, spread=0.9)
    data = with_embeddings(tmp_path, features, (truth + (np.arange(1680) % 12 == 0) * 7) % 140)
    for device in ("cpu", "cuda"):
        ilfb("scan", *data, "--device", device, "-o", device)
    assert (report_of("cpu").suspect == report_of("cuda").suspect).mean() >= 0.99


def test_pixel_cnn_on_a_gpu_scores_drawings(ilfb, tmp_path, monkeypatch):
    monkeypatch.setattr("cleanlab_lite.scoring.views.pixel_cnn.PIXELS_ABOVE_ERROR", 0)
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
