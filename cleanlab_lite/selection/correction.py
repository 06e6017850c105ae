"""Correct a model's inlier probabilities by what a reviewer found on some of the rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Mask

# These values are judgements, with no recorded measurement.
_MIN_PROB = 1e-4  # Nearer to 0 or 1, a probability would be beyond the correction's reach.
_PENALTY = 0.5  # The L2 penalty. A lower one follows the decisions more closely, and overfits.
_STATISTIC_SCALE = 0.5  # Higher trusts the statistics more, relative to the features.
_UNDECIDED_WEIGHT = 0.5  # A decided row has 1. Higher stays closer to the model's probabilities.


def log_odds(prob: Floats) -> Floats:
    return logit(np.clip(prob, _MIN_PROB, 1 - _MIN_PROB))


def correct(
    prob: Floats,
    known: Mask,
    good: Mask,
    features: Sequence[Floats],
    statistics: Sequence[Floats] = (),
    strength: float = 1,
) -> Floats:
    """Add a linear function to the log-odds of `prob` (n,), fitted so that they predict `good`.

    The target is `good` (n,) in the `known` rows. In the others it is `prob` itself, so the
    correction is local, and is 0 without decisions. `features` are centred unit vectors (n, d), and
    `statistics` (n,) are any further scores. The fitted function is multiplied by `strength`.
    """
    offset = log_odds(prob)
    extra = np.stack([offset, *statistics], axis=1)
    extra = (extra - extra.mean(axis=0)) / (extra.std(axis=0) + 1e-6)
    inputs = [*features, (_STATISTIC_SCALE * np.c_[extra, np.ones(len(prob))]).astype(np.float32)]
    ends = np.cumsum([each.shape[1] for each in inputs])
    wanted, weights = np.where(known, good, expit(offset)), np.where(known, 1, _UNDECIDED_WEIGHT)

    def shift(coefficients: Floats) -> Floats:
        parts = np.split(coefficients.astype(np.float32), ends[:-1])
        return np.sum([each @ part for each, part in zip(inputs, parts, strict=True)], axis=0)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = offset + shift(coefficients)
        errors = (weights * (expit(odds) - wanted)).astype(np.float32)
        value = weights @ (np.logaddexp(0, odds) - wanted * odds)
        slope = np.concatenate([errors @ each for each in inputs]) + _PENALTY * coefficients
        return float(value + _PENALTY * coefficients @ coefficients / 2), slope

    fit = minimize(loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options={"maxiter": 50})
    # `log_odds` clips the extremes to one value. Adding back a little of the rest keeps the order.
    beyond = logit(np.clip(prob, 1e-12, 1 - 1e-12)) - offset
    return expit(offset + 0.05 * beyond + strength * shift(fit.x))
