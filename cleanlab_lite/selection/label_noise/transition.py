"""Estimate the transition matrix T[c, y] = P(label y | true class c) from sparse counts."""

import numpy as np
from scipy.special import gammaln

from cleanlab_lite.arrays import Floats, Ints

_PRIOR_ROWS = 40
_PRIOR_ERRORS = 5
_MIN_SYSTEMATIC_SHARE = 0.05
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
    totals = np.maximum(counts.sum(axis=1), 1e-9)
    systematic &= peak > _MIN_SYSTEMATIC_SHARE * totals
    excess = systematic * (peak - rest / (len(classes) - 2))
    share = excess / totals
    others = counts.copy()
    others[classes, partner] = np.maximum(others[classes, partner] - excess, 0)
    transition = _scattered(others, sizes) * np.maximum(1 - share, 1e-6)[:, None]
    transition[classes, partner] += share
    # A small class has too few rows to show its own systematic error. If most classes have one,
    # it probably does too, towards its most frequent wrong labels.
    expected = share.mean() * systematic.mean() ** 2 * _PRIOR_ROWS / (_PRIOR_ROWS + totals)
    likely = np.square(wrong, dtype=float) + 1e-30 * (classes[:, None] != classes)
    likely /= likely.sum(axis=1, keepdims=True)
    transition += (expected * ~systematic)[:, None] * (likely - transition)
    return transition.astype(np.float32)


def label_frequencies(sizes: Ints) -> Floats:
    """Row c of the result (K, K) is the distribution of the labels other than c."""
    others = ~np.eye(len(sizes), dtype=bool) * np.maximum(sizes, 1).astype(np.float32)
    return others / others.sum(axis=1, keepdims=True)


def _scattered(counts: Floats, sizes: Ints) -> Floats:
    """The transition matrix of unsystematic errors, with empirical Bayes smoothing.

    Each class's noise rate is shrunk towards the overall rate. Its wrong labels' distribution is
    shrunk towards the label frequencies, with the Dirichlet strength that fits the counts best.
    """
    other = ~np.eye(len(counts), dtype=bool)
    wrong = counts.astype(float) * other
    total, errors = counts.sum(axis=1, dtype=float), wrong.sum(axis=1)
    overall = (errors.sum() + 1) / (total.sum() + 2)
    prior_rows = max(_PRIOR_ROWS, _PRIOR_ERRORS / overall)
    rate = ((errors + prior_rows * overall) / (total + prior_rows))[:, None]
    usual = label_frequencies(sizes).astype(float)
    seen = wrong > 1e-4  # The rest add nothing to the evidence, and with many classes are most.

    def log_evidence(strength: float) -> float:
        prior = strength * usual[seen]
        cells = np.sum(gammaln(prior + wrong[seen]) - gammaln(prior))
        return float(cells + np.sum(gammaln(strength) - gammaln(strength + errors)))

    strength = max(_CONCENTRATIONS, key=log_evidence)
    spread = (wrong + strength * usual) / (errors + strength)[:, None]
    return np.where(other, rate * spread, 1 - rate).astype(np.float32)
