"""Find a range of one number that tells some classes from the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from cleanlab_lite.arrays import Floats, Ints, Mask

_QUANTILES = 33  # The ends of the ranges that are tried. A judgement: finer ones add only time.
_FALSE_ALARM_RATE = 0.001  # For one number. A scan tries seven.
_MIN_ROWS = 10  # On each side. A judgement: a model learns little from fewer.


@dataclass(frozen=True)
class RangeRule:
    """Most rows of the `classes` (K,) are `inside` (n,) the range, and most other rows are not."""

    classes: Mask
    inside: Mask
    accuracy: float
    """The mean of those two shares."""


def bin_numbers(values: Floats) -> Ints:
    """Rising with `values`. A value that many rows have, such as one size, is a bin by itself."""
    edges = np.unique(values)
    if len(edges) > _QUANTILES:
        edges = np.unique(np.quantile(values, np.linspace(0, 1, _QUANTILES), method="nearest"))
    sides = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.unique(sides, return_inverse=True)[1]


def best_range(bins: Ints, classes: Ints, counted: Mask, tries: int = 1) -> RangeRule | None:
    """The most accurate range of `bins` (n,) on the `counted` rows, of those beyond chance.

    A rule is beyond chance if its likelihood ratio outweighs the number of ranges, of choices of
    that many classes, and of other `tries` that could have given it.
    """
    count, width = classes.max() + 1, bins.max() + 2
    table = np.bincount((classes * width + bins + 1)[counted], minlength=count * width)
    below = table.reshape(count, width).cumsum(axis=1, dtype=np.int32)
    starts, stops = np.triu_indices(width, 1)
    within, sizes = below[:, stops] - below[:, starts], below[:, -1:]
    chosen = 2 * within > sizes
    hits, own, total = (within * chosen).sum(axis=0), (sizes * chosen).sum(axis=0), sizes.sum()
    strays, others = within.sum(axis=0) - hits, total - own
    evidence = _log_likelihood(hits, own) + _log_likelihood(strays, others)
    evidence -= _log_likelihood(hits + strays, total)
    picked = chosen.sum(axis=0)
    evidence -= gammaln(count + 1) - gammaln(picked + 1) - gammaln(count - picked + 1)
    is_real = evidence > np.log(tries * len(starts) / _FALSE_ALARM_RATE)
    is_real &= np.minimum(own, others) >= _MIN_ROWS
    if not is_real.any():
        return None
    accuracy = is_real * (hits / np.maximum(own, 1) + 1 - strays / np.maximum(others, 1)) / 2
    best = accuracy.argmax()
    inside = (starts[best] <= bins) & (bins < stops[best])
    return RangeRule(chosen[:, best], inside, float(accuracy[best]))


def _log_likelihood(hits: Ints, trials: Ints) -> Floats:
    share = hits / np.maximum(trials, 1)
    return xlogy(hits, share) + xlogy(trials - hits, 1 - share)
