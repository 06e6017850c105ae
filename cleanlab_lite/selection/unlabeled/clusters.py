"""The structure of a corpus: its clusters, separate groups, and reachability by random walk.

Rows are in random order, so the first `SAMPLE` are a fair sample. `neighbours` (n, NEIGHBOURS)
holds each row's nearest among those, so that no result depends on the corpus's size.
"""

import warnings

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cleanlab_lite.arrays import Floats, Ints, Mask

SAMPLE = 2000
NEIGHBOURS = 15

_MAX_CLUSTERS = 24
_ROWS_PER_CLUSTER = 20
_WALK_STEPS = 100
_WALK_DAMPING = 0.97
_MIN_REACH = 0.04
_MAX_DISTANCE_RATIO = 2.5
_MAX_CROSSING = 0.005
_LARGE = 0.25
_NOTABLE = 0.08


def find_clusters(features: Floats, seed: int) -> Ints:
    """A cluster number for each row, from 0 and with no gaps."""
    count = min(len(features) // _ROWS_PER_CLUSTER + 1, _MAX_CLUSTERS)
    # The warning is for a corpus with fewer distinct images than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(count, n_init=3, random_state=seed % 2**32).fit(features[: 2 * SAMPLE])
    return np.unique(model.predict(features), return_inverse=True)[1]


def separate_group_share(clusters: Ints, neighbours: Ints, kept: Mask) -> float | None:
    """The share of an isolated group of clusters that makes the corpus ambiguous, or None.

    It is ambiguous if the group and the rest are both large. It is also if a small group was kept:
    that may be junk whose images are more alike than the good ones, which a density cannot detect.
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
        apart = links[own][:, ~own].sum() < _MAX_CROSSING * sizes[own].sum()
        lowest = _NOTABLE if kept[own[clusters]].mean() > 0.5 else _LARGE
        if apart and lowest <= share <= 1 - _LARGE:
            return share
    return None


def typical_examples(to_nearest: Floats, among_neighbours: Floats) -> Mask:
    """Mark the examples that are about as near to a corpus row as that row's neighbours are.

    Both arguments are cosines. The row nearest to an odd example may be junk.
    """
    ratios = (1 - to_nearest).clip(1e-3, 2) / (1 - among_neighbours).clip(1e-3, 2)
    return ratios <= _MAX_DISTANCE_RATIO * max(float(np.median(ratios)), 1)


def unreachable_rows(neighbours: Ints, known: Ints) -> Mask:
    """Mark the rows from which a random walk over neighbours seldom reaches a `known` row.

    A Gaussian drifts towards a tight cluster of junk, but a walk that starts in it never leaves.
    """
    goals = np.bincount(neighbours[known].ravel(), minlength=len(neighbours))
    reach, sample = goals.astype(float), slice(SAMPLE)
    for _ in range(_WALK_STEPS):
        onward = reach[neighbours[sample]].mean(axis=1)
        reach[sample] = _WALK_DAMPING * onward + (1 - _WALK_DAMPING) * goals[sample]
    reach = reach[neighbours].mean(axis=1)
    return reach < _MIN_REACH * np.median(reach[known])
