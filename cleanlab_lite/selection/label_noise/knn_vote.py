"""Evidence from the features alone: the nearest neighbours' vote, and distant rows."""

import numpy as np
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks, l2_normalize, row_norms
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.rules import NO_LABEL

NEIGHBOURS = 20

_VOTE_TEMPERATURE = 0.1
_COSINE_SHARE = 0.35
_DISTANCE_TIMES = 5


def vote_logits(posterior: Floats, labels: Labels, neighbours: Ints, cosines: Floats) -> Floats:
    """The log (n, K) of the neighbours' mean posterior, weighted by similarity."""
    count, classes = posterior.shape
    weights = np.exp((cosines - 1) / _VOTE_TEMPERATURE)
    starts = np.arange(count + 1) * neighbours.shape[1]
    vote = csr_array((weights.ravel(), neighbours.ravel(), starts), (count, count)) @ posterior
    vote *= labels.balance  # A large class has more neighbours to offer.
    vote /= vote.sum(axis=1, keepdims=True) + 1e-30
    vote += 0.1 / classes
    return np.log(vote, out=vote)


def far_from_classes(features: Floats, likeliest: Ints, labels: Labels) -> Mask:
    """Mark the rows that are far from the centre of every class, by the set's own standard.

    Far is a small share of the usual cosine, or in a tight set many times the usual distance.
    """
    training, shape = np.flatnonzero(labels.training), (len(labels.names), len(features))
    scales = 1 / row_norms(features)[training]
    sums = csr_array((scales, (likeliest[training], training)), shape) @ features
    centres, cosines = l2_normalize(sums), np.empty(len(features))
    for rows in blocks(len(features), 4096):
        unit = l2_normalize(features[rows])
        each = unit @ centres.T
        without_itself = sums[likeliest[rows]] - unit * labels.training[rows, None]
        each[np.arange(len(each)), likeliest[rows]] = np.vecdot(l2_normalize(without_itself), unit)
        cosines[rows] = each.max(axis=1)
    low, usual, high = np.percentile(cosines[training], [25, 50, 75])
    far = (cosines < _COSINE_SHARE * usual) | (1 - cosines > _DISTANCE_TIMES * (1 - usual) + 1e-4)
    thin = labels.unscored & (labels.given != NO_LABEL)
    return far & (cosines < low - (high - low)) & ~thin
