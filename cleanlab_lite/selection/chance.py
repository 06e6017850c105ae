"""The AUC statistic, and the limit for calling a score better than chance."""

import numpy as np

from cleanlab_lite.arrays import Floats

MIN_SIGMAS = 3.0
"""Standard errors above chance. By the normal tail, chance passes about 1 test in 740."""


def rank_auc(positive: Floats, negative: Floats) -> float:
    """The share of the pairs whose positive score is the higher one. A tie counts as half."""
    ordered = np.sort(negative)
    twice_wins = ordered.searchsorted(positive, "left") + ordered.searchsorted(positive, "right")
    return float(twice_wins.sum() / 2 / (len(positive) * len(negative)))


def mid_ranks(scores: Floats) -> Floats:
    """Ranks from 1, which ties share. Importing scipy.stats would cost each scan half a second."""
    ordered = np.sort(scores)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right") + 1) / 2


def auc_error(positives: int, negatives: int) -> float:
    """The standard error of the AUC of that many scores under chance, by Mann and Whitney."""
    return float(np.sqrt((positives + negatives + 1) / (12 * positives * negatives)))
