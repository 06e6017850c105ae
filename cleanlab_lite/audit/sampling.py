"""Stratified sampling of rows, and the interval that its verdicts give."""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask

_EDGES = (0.004, 0.04, 0.4, 0.9)
"""The strata's limits, in the model's probability that a row is wrong."""

_FLOOR = 0.008
"""Added to each stratum's expected share of errors and of right rows, as the model may be off."""

_DRAWS = 20_000  # Enough for the interval's ends to be steady.


def stratify(error_prob: Floats) -> Ints:
    return np.digitize(error_prob, _EDGES)


def draw(strata: Ints, error_prob: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Choose `size` rows, in random order, by Neyman's allocation.

    Each row in turn goes to the stratum where it cuts the variance most.
    """
    sizes = np.bincount(strata)
    rates = np.bincount(strata, error_prob) / np.maximum(sizes, 1)
    variances = sizes.astype(float) ** 2 * (rates + _FLOOR) * (1 - rates + _FLOOR)
    counts = np.minimum(sizes, 2)
    for _ in range(min(size, len(strata)) - counts.sum()):
        gains = variances / (counts * (counts + 1) + 1e-9)
        counts[np.argmax(np.where(counts < sizes, gains, -1))] += 1
    chosen = [
        rng.choice(np.flatnonzero(strata == at), n, replace=False) for at, n in enumerate(counts)
    ]
    return rng.permutation(np.concatenate(chosen))


def unseen_errors(strata: Ints, sampled: Mask, wrong: Mask) -> tuple[float, Floats]:
    """The number of errors among the rows outside the sample: an estimate, and posterior draws.

    Each stratum's rate has Jeffreys' prior. The estimate is the usual unbiased one.
    """
    rng, estimate, draws = np.random.default_rng(0), 0.0, np.zeros(_DRAWS)
    for stratum in np.unique(strata):
        own = strata == stratum
        seen, errors = int(np.sum(own & sampled)), int(np.sum(own & sampled & wrong))
        rest = int(own.sum()) - seen
        estimate += rest * (errors / seen if seen else 0.5)
        draws += rng.binomial(rest, rng.beta(errors + 0.5, seen - errors + 0.5, _DRAWS))
    return estimate, draws


def interval(known: float, unseen: tuple[float, Floats], total: int) -> tuple[float, float, float]:
    """The share of `total` rows that are wrong, with its 95% limits. `known` errors are counted."""
    estimate, draws = unseen
    low, high = np.quantile(draws, [0.025, 0.975])
    counts = known + np.array([estimate, min(low, estimate), max(high, estimate)])
    rate, low, high = np.clip(counts / max(total, 1), 0, 1).tolist()
    return rate, low, high
