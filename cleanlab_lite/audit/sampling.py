"""Stratified sampling of rows, and the interval that its verdicts give."""

import numpy as np
from scipy import fft
from scipy.special import betaln

from cleanlab_lite.arrays import Floats, Ints, Mask

_EDGES = (0.004, 0.04, 0.4, 0.9)
"""The strata's limits, in the model's probability that a row is wrong."""

_FLOOR = 0.008
"""Added to each stratum's expected share of errors and of right rows, as the model may be off."""

_TAIL = 0.025  # On each side of a 95% interval.


def stratify(error_prob: Floats) -> Ints:
    return np.digitize(error_prob, _EDGES)


def draw(strata: Ints, error_prob: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Choose `size` rows, in random order, by Neyman's allocation.

    Each row in turn goes to the stratum where it cuts the variance most. That variance allows for
    the row that `unseen_errors` adds, which weighs most in a large stratum with a small sample.
    """
    sizes = np.bincount(strata)
    rates = np.bincount(strata, error_prob) / np.maximum(sizes, 1)

    def variances(counts: Ints) -> Floats:
        seen = np.maximum(counts, 1)
        slack = _FLOOR + 0.5 / seen
        return (rates + slack) * (1 - rates + slack) * sizes * (sizes / seen - 1)

    counts = np.minimum(sizes, 2)
    for _ in range(min(size, len(strata)) - counts.sum()):
        gains = variances(counts) - variances(counts + 1)
        counts[np.argmax(np.where(counts < sizes, gains, -1))] += 1
    chosen = [
        rng.choice(np.flatnonzero(strata == at), n, replace=False) for at, n in enumerate(counts)
    ]
    return rng.permutation(np.concatenate(chosen))


def unseen_errors(strata: Ints, sampled: Mask, wrong: Mask) -> Floats:
    """The number of errors among the rows outside the sample: its unbiased estimate and limits.

    For one stratum, the limits are the mid-p ones of the hypergeometric distribution. Those come
    from adding one row to the sample, which is as likely wrong as right. With several strata, that
    row goes to the one where it moves the limit furthest. A prior for each stratum would add errors
    to each, and their sum would lift the lower limit above a small true rate.
    """
    rest, errors, right = (
        np.bincount(strata[rows], minlength=strata.max(initial=0) + 1)
        for rows in (~sampled, sampled & wrong, sampled & ~wrong)
    )
    estimate = rest @ np.where(errors + right, errors / np.maximum(errors + right, 1), 0.5)
    # The distribution of a sum is the product of the spectra of its parts.
    length, plain, widened = fft.next_fast_len(int(rest.sum()) + 2, real=True), [], []
    for count, bad, good in np.c_[rest, errors, right][rest > 0].tolist():
        more, fewer = _predictive(count, bad + 1, good), _predictive(count, bad, good + 1)
        # Given the true count, one more error in the sample is one fewer in the rest.
        widened.append(fft.rfft(np.r_[0, more] + np.r_[fewer, 0], length) / 2)
        own = _predictive(count, bad, good) if bad + good else (more + fewer) / 2
        plain.append(fft.rfft(own, length))
    limits = [estimate]
    for at, own in enumerate(widened):
        total = fft.irfft(np.prod([*plain[:at], own, *plain[at + 1 :]], axis=0), length)
        low, beyond = np.searchsorted(total.cumsum(), [_TAIL, 1 - _TAIL])
        limits += [low, beyond - 1]
    return np.array([estimate, min(limits), max(limits)])


def _predictive(count: int, errors: int, right: int) -> Floats:
    """The probabilities of 0 to `count` more errors in `count` more rows, by the beta-binomial."""
    more = np.arange(count + 1)
    if not (errors and right):
        return (more == (count if errors else 0)).astype(float)
    ways = -np.log(count + 1) - betaln(more + 1, count - more + 1)
    return np.exp(ways + betaln(errors + more, right + count - more) - betaln(errors, right))


def interval(known: float, unseen: Floats, total: int) -> tuple[float, float, float]:
    """The share of `total` rows that are wrong, with its 95% limits. `known` errors are counted."""
    rate, low, high = np.clip((known + unseen) / max(total, 1), 0, 1).tolist()
    return rate, low, high
