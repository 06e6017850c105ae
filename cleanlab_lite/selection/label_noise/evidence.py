"""Whether label noise explains the labels any better than an unsure classifier does.

A model that is sure of the classes and blames the labels can predict the same labels as one that is
unsure and trusts them. Only errors on plain images tell the two apart.
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel
from cleanlab_lite.selection.rules import NO_LABEL

_MAX_ROWS = 10_000


def noise_evidence(noise: NoiseModel, log_probs: Floats, labels: Labels) -> float:
    """The gain in log-likelihood for each row, over the best rescaled logits with no noise."""
    rows = np.flatnonzero(labels.noisy != NO_LABEL)[:_MAX_ROWS]
    logits, given = log_probs[rows], (np.arange(len(rows)), labels.noisy[rows])
    clean = minimize_scalar(
        lambda scale: -log_softmax(scale * logits, axis=1)[given].mean(dtype=float),
        bounds=(0, 3),
        options={"xatol": 1e-3},
    )
    return float(np.log(_label_probs(noise, logits)[given]).mean() + clean.fun)


def swap_evidence(noise: NoiseModel, log_probs: Floats, labels: Labels, pair: Ints) -> float:
    """The total gain on the rows of two classes, over a logistic regression with no noise."""
    rows = np.flatnonzero(labels.training & np.isin(labels.given, pair))[:_MAX_ROWS]
    first = labels.given[rows] == pair[0]
    margin, sign = log_probs[rows, pair[0]] - log_probs[rows, pair[1]], np.where(first, 1.0, -1.0)
    clean = minimize(lambda w: np.logaddexp(0, -sign * (w[0] * margin + w[1])).sum(), [0.3, 0])
    probs = _label_probs(noise, log_probs[rows])[:, pair]
    return float(np.log(np.where(first, *probs.T) / probs.sum(axis=1)).sum() + clean.fun)


def _label_probs(noise: NoiseModel, log_probs: Floats) -> Floats:
    """P(label | image), (n, K)."""
    tilt = softmax(noise.instance_dependence * log_probs, axis=1)
    return np.exp(log_probs) / (tilt @ noise.transition.T) @ noise.transition * tilt + 1e-30
