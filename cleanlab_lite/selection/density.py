"""A Gaussian on features as a learner, and a walk from a few known-good rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import Evidence, Targets

_SHRINKAGE = 0.7
_BLOCK_ROWS = 16_384
_WALK_STEPS = 60
_WALK_GOES_ON = 0.95
_FAINTEST_REACH = 0.02


@dataclass
class HeldOutGaussian:
    """The loss is the log of the squared Mahalanobis distance under the other folds' fit.

    The covariance is shrunk far towards a sphere. A free one bends to take in a little junk, and
    then that junk looks typical. `handicap` is added to each row's loss.
    """

    features: Floats
    folds: Ints
    handicap: Floats | float = 0.0

    def step(self, targets: Targets) -> Evidence:
        width = self.features.shape[1]
        members = [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]
        parts = [self._moments(rows, targets.weights) for rows in members]
        whole = sum(parts)
        distances = np.empty(len(self.features))
        for rows, part in zip(members, parts, strict=True):
            moments = whole - part if (whole - part)[-1, -1] >= 1 else whole  # type: ignore[index]
            moments = moments / moments[-1, -1]
            mean = moments[-1, :-1]
            covariance = moments[:-1, :-1] - np.outer(mean, mean)
            spread = max(np.trace(covariance) / width, 1e-6)
            covariance = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * spread * np.eye(width)
            whiten = linalg.inv(linalg.cholesky(covariance)).astype(np.float32)
            for block in _blocks(rows):
                centred = self.features[block] - mean.astype(np.float32)
                distances[block] = np.square(centred @ whiten).sum(axis=1)
        return Evidence(np.log1p(distances) + self.handicap)

    def _moments(self, rows: Ints, weights: Floats) -> Floats:
        """Weighted sums of products of the features and a last column of ones."""
        total = np.zeros((self.features.shape[1] + 1,) * 2)
        for block in _blocks(rows[weights[rows] > 0]):
            scaled = np.c_[self.features[block], np.ones(len(block))] * np.sqrt(weights[block, None])
            total += scaled.T @ scaled
        return total


def remoteness(neighbours: Ints, known: Mask) -> Floats:
    """How seldom a walk over the neighbour graph from the `known` rows reaches each, as a log.

    A Gaussian alone drifts into junk that is more alike than the good images. A walk does not
    cross the gap to it.
    """
    count, degree = neighbours.shape
    starts = np.arange(count + 1) * degree
    graph = csr_array((np.ones(count * degree), neighbours.ravel(), starts), (count, count))
    graph = graph + graph.T
    links = graph.sum(axis=1)
    reach = start = known / known.mean()
    for _ in range(_WALK_STEPS):
        reach = _WALK_GOES_ON * (graph @ reach) / links + (1 - _WALK_GOES_ON) * start
    return -np.log(np.clip(reach, _FAINTEST_REACH, 0.5) / 0.5)


def _blocks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)
