"""Turn statistics into probabilities of a fault, by faults that are planted in the set itself.

The set's own cases are a mixture of sound and faulty ones, and the planted cases show what faulty
ones look like. That identifies the share of faults, as in learning from positive and unlabeled
examples (Elkan and Noto, KDD 2008). So no cut has to suit every set and every model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats

_MIN_RATE, _MAX_RATE = 0.01, 0.5
"""The limits of the share of faults. With no floor, a set's only fault would count for nothing."""

_SHOWN = (0.6, 0.999)
"""The limits of the share of planted faults that show at all. The rest look like sound cases."""

_RIDGE = 0.05  # On standardised statistics. It only keeps the slopes finite if the sides separate.


@dataclass(frozen=True)
class FaultModel:
    """The log of how much likelier a fault makes some statistics is linear in them."""

    slopes: Floats
    offset: float
    rate: float
    """The share of faults among the set's own cases."""

    @classmethod
    def fit(cls, own: Floats, planted: Floats) -> "FaultModel":
        """By maximum likelihood, from statistics (n, d) and (m, d) that rise with a fault."""
        every = np.r_[own, planted]
        centre, scale = every.mean(axis=0), every.std(axis=0) + 1e-6
        standard, is_planted = (every - centre) / scale, np.arange(len(every)) >= len(own)

        def loss(values: Floats) -> float:
            slopes, (offset, rate, shown) = values[:-3], values[-3:]
            ratio = standard @ slopes + offset
            as_own, as_planted = (
                np.log(len(cases)) + np.logaddexp(np.log1p(-share), np.log(share) + ratio)
                for cases, share in ((own, rate), (planted, shown))
            )
            right = np.where(is_planted, as_planted, as_own) - np.logaddexp(as_planted, as_own)
            # Fewer faults that show less clearly can explain the same cases. Counting one more
            # fault settles that in favour of the most faults, as a false all-clear is worse.
            return float(_RIDGE * slopes @ slopes - right.sum() - np.log(rate))

        width = every.shape[1]
        bounds = [*[(0, None)] * width, (None, None), (_MIN_RATE, _MAX_RATE), _SHOWN]
        *slopes, offset, rate, _ = minimize(loss, [*[1] * width, 0, 0.05, 0.9], bounds=bounds).x
        return cls(slopes / scale, offset - slopes @ (centre / scale), float(rate))

    def log_odds(self, statistics: Floats) -> Floats:
        return statistics @ self.slopes + self.offset + logit(self.rate)

    def power(self, planted: Floats) -> float:
        """The share of planted faults that would be found, if one case in ten had a fault."""
        return float(np.mean(planted @ self.slopes + self.offset > -logit(0.1)))

    def probabilities(self, statistics: Floats) -> Floats:
        return expit(self.log_odds(statistics))
