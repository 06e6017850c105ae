"""A Gaussian on features, as a learner for rows with no label."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks
from cleanlab_lite.selection.loop import FitOutput, Targets

_SHRINKAGE = 0.6
"""A judgement. With less, the Gaussian stretches to cover junk. With more, it loses its shape."""

_BLOCK_ROWS = 16_384


@dataclass
class HeldOutGaussian:
    """A learner whose loss is the log squared Mahalanobis distance under the other folds' fit.

    `features` are (n, d). The covariance is shrunk towards a sphere, and fully so in the first fit,
    which includes all the junk. `unreachable` rows get the highest losses.
    """

    features: Floats
    folds: Ints
    unreachable: Mask

    def step(self, targets: Targets) -> FitOutput:
        width = self.features.shape[1]
        shrinkage = 1 if targets.weights.all() else _SHRINKAGE
        members = [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]
        parts = np.stack([self._moments(rows, targets.weights) for rows in members])
        whole = parts.sum(axis=0)
        distances = np.empty(len(self.features))
        for rows, others in zip(members, whole - parts, strict=True):
            moments = others / others[-1, -1] if others[-1, -1] >= 1 else whole / whole[-1, -1]
            mean = moments[-1, :-1]
            covariance = moments[:-1, :-1] - np.outer(mean, mean)
            spread = max(np.trace(covariance) / width, 1e-6)
            covariance = (1 - shrinkage) * covariance + shrinkage * spread * np.eye(width)
            whiten = linalg.inv(linalg.cholesky(covariance)).astype(np.float32)
            for block in blocks(len(rows), _BLOCK_ROWS):
                centred = self.features[rows[block]] - mean.astype(np.float32)
                distances[rows[block]] = np.square(centred @ whiten).sum(axis=1)
        losses = np.log1p(distances)
        return FitOutput(np.where(self.unreachable, losses + np.ptp(losses), losses))

    def _moments(self, rows: Ints, weights: Floats) -> Floats:
        """Weighted sums of products of the features and a last column of ones."""
        total, used = np.zeros((self.features.shape[1] + 1,) * 2), rows[weights[rows] > 0]
        for block in blocks(len(used), _BLOCK_ROWS):
            scaled = np.c_[self.features[used[block]], np.ones(len(used[block]))]
            scaled *= np.sqrt(weights[used[block], None])
            total += scaled.T @ scaled
        return total
