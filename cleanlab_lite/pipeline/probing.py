"""Score labels with linear probes on fixed features."""

from dataclasses import replace

import numpy as np

from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.prepare import FeatureData, FrozenBackboneData
from cleanlab_lite.pipeline.rounds import run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, vote_logits
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import estimate_noise, true_classes
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.vision import distributed
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.training.linear_probe import LinearProbes

REEMBED_SHARE = 0.08
_REEMBED_WEIGHT = 0.7
_MIN_REEMBED_ROWS = 8


def score_with_probes(data: FeatureData, labels: Labels, run: Run) -> LabelScores:
    """Run the loop with cross-validated probes. RLVI then adds the nearest neighbours' vote."""
    training, group_ids = np.flatnonzero(labels.training), data.index.readable.group_ids
    with run.progress.task("Fitting"):
        features = memmap.center_and_normalize(data.features, training)
        probes = LinearProbes(features, labels.fitted, labels.balance, labels.folds, data.runtime)
        loop = run_label_rounds(probes, labels, run)
        logits = loop.last.log_probs
        if run.selection.method == "rlvi":
            noise = estimate_noise(logits, labels)
            neighbours = nearest(features, training, NEIGHBOURS, group_ids, data.runtime)
            vote = vote_logits(true_classes(noise, logits, labels), labels, *neighbours)
            logits = noise.logit_scale * logits + vote
        return LabelScores.of(logits, labels, loop)


def reembed_uncertain(data: FrozenBackboneData, scores: LabelScores) -> FrozenBackboneData:
    """Blend higher-resolution features into the most uncertain rows, if there are enough."""
    rows = distributed.broadcast(scores.most_uncertain(REEMBED_SHARE))
    training, size = scores.labels.training[rows], data.image_sizes[-1]
    if len(data.image_sizes) < 2 or training.sum() < _MIN_REEMBED_ROWS:
        return data
    data.extractor.progress.note(f"Embedding the {len(rows):,} most uncertain images at {size} px")
    features = memmap.normalize_rows(data.features)
    larger = data.extractor.extract(data.images, data.index.readable.rows[rows], size)
    change = l2_normalize(larger) - features[rows]
    # The shift that all images share comes from the resolution, and says nothing of the class.
    features[rows] += _REEMBED_WEIGHT * (change - change[training].mean(axis=0))
    return replace(data, features=features)
