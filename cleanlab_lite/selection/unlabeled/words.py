"""From how well words fit images to probabilities: of a right caption, or of a wanted subject.

A fit is a z-score among unrelated texts. `benchmarks/curation.py` measures both models.
"""

import numpy as np
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, blocks

RIGHT_CAPTION, _WRONG_CAPTION, _CAPTION_SPREAD = 5.0, -1.5, 1.7
"""The mean fit of COCO's captions to their own photo and to another, and the spread of either."""

_UNRELATED, RIGHT_NAME, _SPREAD = 0.2, 3.2, 0.7
"""The usual fits of a subject's name, on 22 pairs of a subject and junk. EM starts from these."""

_MAX_UNRELATED, _MIN_RELATED, _MIN_GAP = 1.5, 2.0, 1.5
"""Judgements. They stop EM from cutting a set that is all wanted, or all junk, in two."""

_PRIOR_ROWS = 20  # The weight of the usual fits.
_MIN_SHARE = 0.02  # Of either side, so that a single stray is still found.
_NEIGHBOUR_WEIGHT = 0.3  # Of each mutual neighbour, against 1 for the row itself.
_STEPS = 100


def caption_prob(fits: Floats) -> Floats:
    """The probability (n,) that each caption is its image's. EM infers the share of wrong ones.

    A caption whose fit is NaN gets NaN, and counts as right in that share.
    """
    log_ratios, share = _log_ratios(fits, _WRONG_CAPTION, RIGHT_CAPTION, _CAPTION_SPREAD), 0.9
    for _ in range(_STEPS):
        prob = expit(log_ratios + logit(share))
        share = 1 - (np.nansum(1 - prob) + 0.3) / (len(prob) + 3)  # With three rows' worth of 0.9.
    return prob


def subject_prob(fits: Floats) -> Floats:
    """The probability (n,) that each image shows the subject, by a mixture of two Gaussians."""
    low, high, spread, share = _UNRELATED, RIGHT_NAME, _SPREAD, 0.5
    for _ in range(_STEPS):
        prob = expit(_log_ratios(fits, low, high, spread) + logit(share))
        share = float(np.clip(prob.mean(), _MIN_SHARE, 1 - _MIN_SHARE))
        high = max(_mean(fits, prob, RIGHT_NAME), _MIN_RELATED)
        low = min(_mean(fits, 1 - prob, _UNRELATED), _MAX_UNRELATED, high - _MIN_GAP)
        squares = prob * (fits - high) ** 2 + (1 - prob) * (fits - low) ** 2
        spread = _mean(squares, np.ones(len(fits)), _SPREAD**2) ** 0.5
    return prob


def smoothed(fits: Floats, neighbours: Ints) -> Floats:
    """Average each fit with those of its mutual `neighbours` (n, k), twice.

    A stray image is the neighbour of none of its own neighbours, so it keeps its fit.
    """
    rows = np.arange(len(fits))[:, None, None]
    parts = ((neighbours[neighbours[b]] == rows[b]).any(axis=2) for b in blocks(len(fits), 1 << 16))
    weights, result = _NEIGHBOUR_WEIGHT * np.concatenate([*parts]), fits
    for _ in range(2):
        result = (fits + np.vecdot(weights, result[neighbours])) / (1 + weights.sum(axis=1))
    return result


def _log_ratios(fits: Floats, low: float, high: float, spread: float) -> Floats:
    return (high - low) * (fits.astype(float) - (low + high) / 2) / spread**2


def _mean(values: Floats, weights: Floats, prior: float) -> float:
    return float((weights @ values + _PRIOR_ROWS * prior) / (weights.sum() + _PRIOR_ROWS))
