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

# These values are judgements, which `benchmarks/corpora.py` measures only as a whole.
SAMPLE = 2000  # A larger sample shows smaller groups, at a quadratic cost.
NEIGHBOURS = 15  # With more, a random walk leaves a small cluster of junk more easily.

_MAX_CLUSTERS = 24  # More clusters are purer, but take longer to review.
_ROWS_PER_CLUSTER = 20  # A small corpus gets one cluster for this many rows.
_WALK_STEPS = 100  # Enough to converge: the damping leaves 5% after this many.
_WALK_DAMPING = 0.97  # Higher lets the walk reach rows that are further from the examples.
_MIN_REACH = 0.04  # Relative to the known rows' median. Higher rejects more junk and rare kinds.
_MAX_DISTANCE_RATIO = 2.5  # Lower ignores more of the examples as atypical.
_MIN_GROUP_ROWS = 5  # A group has at least this many rows,
_MIN_GROUP_SHARE = 0.03  # and this share of the sample. Lower finds more groups by chance.
_MAX_GROUPS = 5  # Only those that stand furthest apart are reported.
_APART = 3.5  # A group's distance to the rest over that within it. Lower finds more groups.
_APART_IF_ALIKE = 2.1  # The same, for a group whose inner distance is under `_ALIKE`.
_ALIKE = 0.09
"""A cosine distance. Nearest neighbours among photos of one kind are about twice as far."""

_MIN_MEMBER_RATIO = 1.25  # A member is this many times nearer to the group than to the rest.
_MIN_FRINGE_RATIO = 1.5  # The same, for a row that is added to the group's core.
_CORE_RATIO = 0.7  # A subgroup can be the core if it has this share of the group's ratio.


def find_clusters(features: Floats, seed: int) -> Ints:
    """A cluster number for each row, from 0 and with no gaps."""
    count = min(len(features) // _ROWS_PER_CLUSTER + 1, _MAX_CLUSTERS)
    # The warning is for a corpus with fewer distinct images than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(count, n_init=3, random_state=seed % 2**32).fit(features[: 2 * SAMPLE])
    return np.unique(model.predict(features), return_inverse=True)[1]


def separate_groups(sample: Floats) -> Ints:
    """A group number, from 1, for each unit vector of `sample` (n, d), or 0 if it is in no group.

    A group's images are far nearer to each other than to the rest, and are at most half of the
    sample. It may be junk that is more uniform than the good images, or one more wanted kind.
    """
    count = len(sample)
    distances, groups = np.maximum(1 - sample @ sample.T, 1e-4), np.zeros(count, dtype=int)
    if count < 2 * _MIN_GROUP_ROWS:
        return groups
    tree = hierarchy.linkage(distances[np.triu_indices(count, 1)], "average")
    np.fill_diagonal(distances, np.inf)
    found = []
    for node in hierarchy.to_tree(tree, rd=True)[1]:
        if max(_MIN_GROUP_ROWS, _MIN_GROUP_SHARE * count) <= node.count <= count / 2:
            own = np.isin(np.arange(count), node.pre_order())
            inside = distances[np.ix_(own, own)].min(axis=1)
            outside = distances[np.ix_(own, ~own)].min(axis=1)
            ratio = np.median(outside) / np.median(inside)
            if ratio > (_APART_IF_ALIKE if np.median(inside) < _ALIKE else _APART):
                # Drop isolated images, which the linkage attaches to the nearest group.
                own[own] = np.minimum(outside, np.median(outside)) > _MIN_MEMBER_RATIO * inside
                if own.any():
                    found.append((ratio, own))
    for best, own in sorted(found, key=lambda each: -each[0]):
        if not groups[own].any() and groups.max() < _MAX_GROUPS:
            # A group seems further apart once it has absorbed the nearest outsiders. So start from
            # its core, and add the rows that are clearly nearer to that than to the rest.
            cores = [m for ratio, m in found if ratio > _CORE_RATIO * best and m[own].mean() > 0.6]
            core = min(cores, key=np.count_nonzero) & own
            to_core, to_rest = (distances[:, each].min(axis=1) for each in (core, ~own))
            groups[core | (own & (_MIN_FRINGE_RATIO * to_core < to_rest))] = groups.max() + 1
    return groups


def typical_examples(to_nearest: Floats, among_neighbours: Floats) -> Mask:
    """Mark the examples that are about as near to a corpus row as that row's neighbours are.

    Both arguments are cosines (m,). The row nearest to an atypical example may be junk.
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
