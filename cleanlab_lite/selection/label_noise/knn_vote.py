"""The nearest neighbours' vote on each row's class."""

import numpy as np
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.labels import Labels

# These values are judgements, with no recorded measurement.
NEIGHBOURS = 20  # More give a steadier vote, but outvote small classes.

_VOTE_TEMPERATURE = 0.1  # Lower gives the nearest neighbours more of the vote.
_MIN_VOTE = 1e-3  # With shortlists, smaller probabilities are dropped to keep the votes sparse.
_BLOCK_ROWS = 16_384


def neighbour_graph(neighbours: Ints, cosines: Floats) -> csr_array:
    """The weight (n, n) of each neighbour's vote, from `neighbours` and `cosines`, both (n, k)."""
    weights, count = np.exp((cosines - 1) / _VOTE_TEMPERATURE), len(neighbours)
    starts = np.arange(count + 1) * neighbours.shape[1]
    return csr_array((weights.ravel(), neighbours.ravel(), starts), (count, count))


def vote_logits(posterior: Floats, labels: Labels, neighbours: Ints, cosines: Floats) -> Floats:
    """The log (n, C) of the neighbours' mean posterior, weighted by similarity."""
    count, candidates = len(posterior), labels.candidates
    graph = neighbour_graph(neighbours, cosines)
    # Weight the classes, or a large one would win the vote by its size alone.
    posterior = posterior * candidates.spread(labels.balance)
    if candidates.complete:
        vote = graph @ posterior
    else:
        votes, vote = candidates.as_sparse(posterior, _MIN_VOTE), np.empty_like(posterior)
        for block in blocks(count, _BLOCK_ROWS):
            rows, classes = np.arange(len(vote[block]))[:, None], candidates.classes[block]
            vote[block] = (graph[block] @ votes)[rows, classes].toarray()
    vote /= (graph @ posterior.sum(axis=1))[:, None] + 1e-30
    vote += 0.1 / candidates.n_classes  # Smoothing, so that a class with no vote has a finite log.
    return np.log(vote, out=vote)
