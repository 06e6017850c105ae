"""Whether label noise explains the labels any better than an unsure classifier does.

A model that is sure of the classes and blames the labels can predict the same labels as one that is
unsure and trusts them. Only errors on plain images tell the two apart.
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel
from cleanlab_lite.selection.rules import NO_LABEL

_MAX_ROWS = 10_000


def noise_evidence(noise: NoiseModel, log_probs: Floats, labels: Labels) -> float:
    """The gain in log-likelihood for each row, over the best rescaled logits with no noise."""
    rows = np.flatnonzero(labels.noisy != NO_LABEL)[:_MAX_ROWS]
    logits, given, candidates = log_probs[rows], labels.noisy[rows], labels.candidates[rows]
    clean = minimize_scalar(
        lambda scale: (
            -candidates.pick(candidates.normalize(scale * logits), given).mean(dtype=float)
        ),
        bounds=(0, 3),
        options={"xatol": 1e-3},
    )
    return float(np.log(noise.label_prob(logits, given, candidates)).mean() + clean.fun)


def swap_evidence(noise: NoiseModel, log_probs: Floats, labels: Labels, pair: Ints) -> float:
    """The total gain on the rows of two classes, over a logistic regression with no noise."""
    rows = np.flatnonzero(labels.training & np.isin(labels.given, pair))[:_MAX_ROWS]
    logits, candidates = log_probs[rows], labels.candidates[rows]
    first = labels.given[rows] == pair[0]
    margin = candidates.pick(logits, pair[0]) - candidates.pick(logits, pair[1])
    sign = np.where(first, 1.0, -1.0)
    clean = minimize(lambda w: np.logaddexp(0, -sign * (w[0] * margin + w[1])).sum(), [0.3, 0])
    one, other = (noise.label_prob(logits, np.full(len(rows), each), candidates) for each in pair)
    return float(np.log(np.where(first, one, other) / (one + other)).sum() + clean.fun)
