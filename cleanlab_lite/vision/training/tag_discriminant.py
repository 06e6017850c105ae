"""A linear discriminant for each tag, on frozen features.

All tags share one covariance, so a fit costs one solve, and one product for each tag.
"""

import numpy as np
from scipy import linalg
from scipy.special import log_expit

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.discriminant import BLOCK_VALUES, shrinkage, without_each_fold

_MIN_WITHIN_SHARE = 0.01  # A floor on the variance within a tag, so that rounding cannot dominate.


class TagDiscriminants:
    """A learner that scores each row of `features` (n, d) by a fit that left its fold out.

    `given`, soft labels and log-probabilities are (n, 2T): each tag is true, and then each is
    false. A tag that is 0 on both sides is not fitted on that row.
    """

    def __init__(self, features: Floats, given: Floats, folds: Ints, runtime: Runtime) -> None:
        self._features, self._given, self._send = features, given, runtime.send
        self._folds = [np.flatnonzero(folds == k) for k in range(folds.max() + 1)]
        self._block = BLOCK_VALUES // max(given.shape[1], features.shape[1])

    def step(self, targets: Targets) -> FitOutput:
        log_probs = np.empty(self._given.shape, np.float32)
        moments = [self._moments(rows, targets) for rows in self._folds]
        for rows, others in zip(self._folds, without_each_fold(moments), strict=True):
            weight, bias = (self._send(each.astype(np.float32)) for each in _solve(*others))
            for block in (rows[each] for each in blocks(len(rows), self._block)):
                logits = (self._send(self._features[block]) @ weight + bias).cpu().numpy()
                log_probs[block] = log_expit(np.c_[logits, -logits])
        return FitOutput(-np.vecdot(self._given, log_probs), log_probs)

    def _moments(self, rows: Ints, targets: Targets) -> tuple[Floats, ...]:
        """The weighted sizes (2T + 1,) and sums (2T + 1, d) of each side and of all, and scatter."""
        assert targets.soft_labels is not None
        sides, width = self._given.shape[1] + 1, self._features.shape[1]
        sizes, sums, scatter = np.zeros(sides), np.zeros((sides, width)), np.zeros((width, width))
        rows = rows[targets.weights[rows] > 0]
        for block in (rows[each] for each in blocks(len(rows), self._block)):
            weights = targets.weights[block, None].astype(np.float32)
            shares = self._send(np.c_[weights * targets.soft_labels[block], weights])
            features = self._send(self._features[block])
            sizes += shares.sum(0).cpu().numpy()
            sums += (shares.T @ features).cpu().numpy()
            scatter += ((shares[:, -1:] * features).T @ features).cpu().numpy()
        return sizes, sums, scatter


def _solve(sizes: Floats, sums: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    """The weights (d, T) and biases (T,).

    A tag's covariance within its two sides is the total one, less a term of rank one. So its
    weights are those for the total covariance, times a factor (Sherman and Morrison).
    """
    sizes = np.maximum(sizes, 0) + 1e-3
    centre = sums[-1] / sizes[-1]
    total = scatter / sizes[-1] - np.outer(centre, centre)
    total[np.diag_indices(len(total))] += shrinkage(np.trace(total), sizes[-1])
    means = (sums - np.outer(sizes, centre))[:-1] / (sizes[:-1, None] + PRIOR)
    (true, false), (with_tag, without) = np.split(means, 2), np.split(sizes[:-1] + 0.5, 2)
    weight = linalg.cho_solve(linalg.cho_factor(total, check_finite=False), (true - false).T)
    explained = with_tag * without / (with_tag + without) ** 2 * np.vecdot(true - false, weight.T)
    weight /= np.maximum(1 - explained, _MIN_WITHIN_SHARE)
    return weight, np.log(with_tag / without) - np.vecdot(centre + (true + false) / 2, weight.T)


PRIOR = 10
