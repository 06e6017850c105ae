"""The nearest neighbours' vote on each row's class."""

import numpy as np
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.labels import Labels

NEIGHBOURS = 20

_VOTE_TEMPERATURE = 0.1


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
