"""Uncertain images are embedded again at a higher resolution, and no others."""

import numpy as np
import pytest

from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.pipeline.prepare import load_extractor, prepare_images
from cleanlab_lite.pipeline.probing import reembed_uncertain
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.progress import SILENT
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source


def test_the_rows_nearest_to_even_odds_get_their_own_larger_features(scanned, tmp_path):
    run = Run(Source(scanned / "data"), tmp_path, ModelConfig(device="cpu"), SelectionConfig())
    images, extractor = Images(read_samples(run.source), SILENT), load_extractor(run.model, SILENT)
    data = prepare_images(images, extractor, run)
    labels = Labels.of(["a"] * 120, ["a", "b"], np.ones(120, bool), np.arange(120) % 5)
    uncertain, inlier_prob = np.arange(5, 120, 12), np.full(120, 0.9)
    inlier_prob[::2], inlier_prob[uncertain] = 0.001, 0.45
    posterior = np.c_[inlier_prob, 1 - inlier_prob]
    scores = LabelScores(labels, [], None, np.log(posterior), posterior, np.arange(2), {})

    features = reembed_uncertain(data, scores, np.ones(120, bool), np.arange(120))
    change = features - l2_normalize(data.features)
    assert np.flatnonzero(np.abs(change).max(axis=1) > 1e-6).tolist() == uncertain.tolist()
    sample_rows = data.index.readable.rows[uncertain]
    larger = np.concatenate([extractor.extract(images, row[None], 224) for row in sample_rows])
    wanted = l2_normalize(larger) - l2_normalize(data.features)[uncertain]
    assert change[uncertain] == pytest.approx(0.7 * (wanted - wanted.mean(axis=0)), abs=1e-5)
