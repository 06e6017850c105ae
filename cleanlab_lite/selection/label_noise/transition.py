"""Estimate the transition matrix T[c, y] = P(label y | true class c) from sparse counts."""

import numpy as np
from scipy.special import gammaln

from cleanlab_lite.arrays import Floats, Ints

_RATE_PRIOR_ROWS = 40
_CONCENTRATIONS = np.geomspace(8, 1000, 12)
_MIN_PEAK_SIGMAS = 1.5


def estimate_transition(counts: Floats, sizes: Ints) -> Floats:
    """A transition matrix from soft counts of (true class, label), and the labels' frequencies.

    A label that takes most of a class's errors is set aside first. Left in, it would raise the
    rate of all other errors, and the classifier's own mistakes would pass for those.
    """
    classes = np.arange(len(counts))
    if len(classes) == 2:
        return _scattered(counts, sizes)
    wrong = counts * (classes[:, None] != classes)
    second, peak = np.partition(wrong, -2, axis=1)[:, -2:].T
    partner, rest = wrong.argmax(axis=1), wrong.sum(axis=1) - peak
    systematic = (peak > rest) & (peak - second > _MIN_PEAK_SIGMAS * np.sqrt(peak + second))
    excess = systematic * (peak - rest / (len(classes) - 2))
    share = excess / np.maximum(counts.sum(axis=1), 1e-9)
    others = counts.copy()
    others[classes, partner] = np.maximum(others[classes, partner] - excess, 0)
    transition = _scattered(others, sizes) * np.maximum(1 - share, 1e-6)[:, None]
    transition[classes, partner] += share
    return transition.astype(np.float32)


def _scattered(counts: Floats, sizes: Ints) -> Floats:
    """The transition matrix of unsystematic errors, with empirical Bayes smoothing.

    Each class's noise rate is shrunk towards the overall rate. Its wrong labels' distribution is
    shrunk towards the label frequencies, with the Dirichlet strength that fits the counts best.
    """
    other = ~np.eye(len(counts), dtype=bool)
    wrong = counts.astype(float) * other
    total, errors = counts.sum(axis=1, dtype=float), wrong.sum(axis=1)
    overall = (errors.sum() + 1) / (total.sum() + 2)
    rate = ((errors + _RATE_PRIOR_ROWS * overall) / (total + _RATE_PRIOR_ROWS))[:, None]
    usual = other * np.maximum(sizes, 1)
    usual = usual / usual.sum(axis=1, keepdims=True)
    seen = wrong > 1e-4  # The rest add nothing to the evidence, and with many classes are most.

    def log_evidence(strength: float) -> float:
        prior = strength * usual[seen]
        cells = np.sum(gammaln(prior + wrong[seen]) - gammaln(prior))
        return float(cells + np.sum(gammaln(strength) - gammaln(strength + errors)))

    strength = max(_CONCENTRATIONS, key=log_evidence)
    spread = (wrong + strength * usual) / (errors + strength)[:, None]
    return np.where(other, rate * spread, 1 - rate).astype(np.float32)
