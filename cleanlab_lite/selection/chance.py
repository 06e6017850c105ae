"""The AUC statistic, and the limit for calling a score better than chance."""

import numpy as np

from cleanlab_lite.arrays import Floats

MIN_SIGMAS = 3.0
"""Standard errors above chance. By the normal tail, chance passes about 1 test in 740."""


def mann_whitney(positive: Floats, negative: Floats) -> tuple[float, float]:
    """The Mann-Whitney U of two sets of scores, and the standard error of their AUC under chance.

    U counts the pairs whose positive score is higher, and half the ties. AUC is U over all pairs.
    """
    ordered, pairs = np.sort(negative), len(positive) * len(negative)
    twice_u = ordered.searchsorted(positive, "left") + ordered.searchsorted(positive, "right")
    error = np.sqrt((len(positive) + len(negative) + 1) / (12 * pairs))
    return float(twice_u.sum() / 2), float(error)
