"""What the features say without a head: the neighbours' vote, and images that fit no class."""

import numpy as np
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.labels import Labels

VOTERS = 20

_VOTE_SOFTNESS = 0.1
_VOTE_WEIGHT = 0.5
_OUTLIER_SHARE = 0.3


def vote_logits(posterior: Floats, labels: Labels, neighbours: Ints, cosines: Floats) -> Floats:
    """Each row's neighbours' probable classes, as a term to add to its logits."""
    count, classes = posterior.shape
    weights = np.exp((cosines - 1) / _VOTE_SOFTNESS)
    starts = np.arange(count + 1) * neighbours.shape[1]
    vote = csr_array((weights.ravel(), neighbours.ravel(), starts), (count, count)) @ posterior
    vote *= labels.balance  # A large class has more neighbours to offer.
    vote /= vote.sum(axis=1, keepdims=True) + 1e-30
    vote += 0.1 / classes
    return np.log(vote, out=vote) * _VOTE_WEIGHT


def fits_no_class(features: Floats, posterior: Floats, labels: Labels, cosines: Floats) -> Mask:
    raise NotImplementedError
