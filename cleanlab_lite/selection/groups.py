"""The groups that a corpus falls into: clusters, a gap between two, and what a walk can reach.

The rows' order is random, so the first `SAMPLE` are a fair sample. `neighbours` (n, NEIGHBOURS)
always holds each row's nearest among those, so that nothing here depends on the corpus's size.
"""

import warnings

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cleanlab_lite.arrays import Floats, Ints, Mask

SAMPLE = 2000
NEIGHBOURS = 15

_MOST_CLUSTERS = 24
_ROWS_A_CLUSTER = 20
_WALK_STEPS = 100
_WALK_GOES_ON = 0.97
_FAINTEST_REACH = 0.04
_MOST_STRANGE = 2.5
_MOST_CROSSING = 0.005
_LARGE = 0.25
_NOTABLE = 0.08


def find_clusters(features: Floats, seed: int) -> Ints:
    """A cluster number for each row, from 0 and with no gaps."""
    count = min(len(features) // _ROWS_A_CLUSTER + 1, _MOST_CLUSTERS)
    # The warning is for a corpus with fewer distinct images than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(count, n_init=3, random_state=seed % 2**32).fit(features[: 2 * SAMPLE])
    return np.unique(model.predict(features), return_inverse=True)[1]


def rival_share(clusters: Ints, neighbours: Ints, kept: Mask) -> float | None:
    """The share of a group that keeps to itself, if it is unclear whether that is the wanted one.

    It is unclear if the group and the rest are both large. It is too if the group is small and was
    kept: it may be junk whose images are more alike than the good ones, which no density can tell.
    """
    count = clusters.max() + 1
    if count < 2:
        return None
    links = np.zeros((count, count))
    np.add.at(links, (clusters[:, None], clusters[neighbours]), 1)
    sizes = links.sum(axis=1)
    closeness = (links + links.T) / np.outer(sizes, sizes)
    tree = hierarchy.linkage((closeness.max() - closeness)[np.triu_indices(count, 1)], "average")
    for node in reversed(hierarchy.to_tree(tree, rd=True)[1]):
        own = np.isin(np.arange(count), node.pre_order())
        share = float(sizes[own].sum() / sizes.sum())
        apart = links[own][:, ~own].sum() < _MOST_CROSSING * sizes[own].sum()
        lowest = _NOTABLE if kept[own[clusters]].mean() > 0.5 else _LARGE
        if apart and lowest <= share <= 1 - _LARGE:
            return share
    return None


def at_home(to_nearest: Floats, among_neighbours: Floats) -> Mask:
    """Mark the examples that lie about as near to their nearest row as its neighbours do.

    Both are cosines. The row nearest to an odd example may be junk, and would let its kind in.
    """
    ratios = (1 - to_nearest).clip(1e-3, 2) / (1 - among_neighbours).clip(1e-3, 2)
    return ratios <= _MOST_STRANGE * max(float(np.median(ratios)), 1)


def out_of_reach(neighbours: Ints, known: Ints) -> Mask:
    """Mark the rows from which a walk over neighbours seldom comes to one of the `known` rows.

    A Gaussian drifts into junk whose images are more alike than the good ones. A walk that starts
    in such junk never leaves it.
    """
    goals = np.bincount(neighbours[known].ravel(), minlength=len(neighbours))
    reach, sample = goals.astype(float), slice(SAMPLE)
    for _ in range(_WALK_STEPS):
        onward = reach[neighbours[sample]].mean(axis=1)
        reach[sample] = _WALK_GOES_ON * onward + (1 - _WALK_GOES_ON) * goals[sample]
    reach = reach[neighbours].mean(axis=1)
    return reach < _FAINTEST_REACH * np.median(reach[known])
