import numpy as np
import pytest
import timm
import torch
from sklearn.linear_model import LogisticRegression

from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.progress import SILENT
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision import dinov2, knn
from cleanlab_lite.vision.backbone import find_backbone
from cleanlab_lite.vision.engines.torch_engine import run_network
from cleanlab_lite.vision.runtime import choose_runtime
from cleanlab_lite.vision.training.linear_probe import LinearProbes
from making import blobs

CPU = choose_runtime(ModelConfig(device="cpu"))


def test_each_head_is_the_logistic_regression_of_the_other_folds():
    features, labels = blobs([60, 60, 60], spread=3)
    features, folds = l2_normalize(features).astype(np.float32), np.arange(180) % 3
    probes = LinearProbes(features, labels, np.ones(3), folds, CPU)
    found = np.exp(probes.step(Targets(np.ones(180))).log_probs)
    for fold in range(3):
        # The weights are scaled to sum to all 180 rows, and a head sees 120.
        peer = LogisticRegression(C=3 * 180 / 120).fit(
            features[folds != fold], labels[folds != fold]
        )
        assert found[folds == fold] == pytest.approx(
            peer.predict_proba(features[folds == fold]), abs=0.01
        )


@pytest.mark.parametrize(("limit", "recall"), [(10**6, 0.999), (100, 0.95)], ids=["exact", "cells"])
def test_neighbours_are_the_nearest_that_are_not_in_their_group(monkeypatch, limit, recall):
    monkeypatch.setattr(knn, "MAX_EXACT_ROWS", limit)
    vectors = np.random.default_rng(0).permutation(blobs([100] * 80)[0])
    vectors = l2_normalize(vectors).astype(np.float32)
    vectors[1::2] = vectors[::2]
    group_ids, among = np.arange(8000) // 2, np.arange(1000, 8000)
    _, cosines = knn.nearest(vectors, among, 5, group_ids, CPU)
    every = np.where(
        group_ids[:2000, None] == group_ids[among], -1, vectors[:2000] @ vectors[among].T
    )
    assert np.isclose(cosines[:2000], -np.sort(-every)[:, :5], atol=1e-5).mean() >= recall


def test_approximate_neighbours_skip_a_large_group_and_are_reproducible(monkeypatch):
    monkeypatch.setattr(knn, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr(knn, "memoized", lambda compute, *_: compute())
    vectors = l2_normalize(np.random.default_rng(0).normal(size=(2000, 8))).astype(np.float32)
    rows = np.arange(2000)
    group_ids = np.where(rows < 1000, 0, rows)
    first, second = (knn.nearest(vectors, rows, 5, group_ids, CPU)[0] for _ in range(2))
    assert first[:1000].min() >= 1000
    assert np.array_equal(first, second)


@pytest.mark.parametrize("width", [384, 768, 1024])
def test_dinov2_is_described_as_timm_describes_it(width):
    name = dinov2.architecture({"model_type": "dinov2", "hidden_size": width})
    assert dinov2.CONFIG.items() <= timm.get_pretrained_cfg(name).to_dict().items()


def test_a_batch_shrinks_when_memory_runs_out():
    class Small(torch.nn.Module):
        def forward(self, images):
            if len(images) > 3:
                raise torch.OutOfMemoryError
            return images.mean(dim=(2, 3))

    images = [(n, np.full((8, 8, 3), 255 * (n % 2), np.uint8)) for n in range(20)]
    backbone = find_backbone("small-cnn", False, SILENT)
    rows, outputs = zip(*run_network(Small, backbone, images, CPU, batch_size=16), strict=True)
    assert np.concatenate(rows).tolist() == list(range(20))
    assert np.concatenate(outputs)[:, 0].tolist() == [-1, 1] * 10
