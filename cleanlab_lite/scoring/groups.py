"""Readable rows that are not independent: duplicates, similar images, and a column's groups."""

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.images.folds import connected_groups, equal_pairs
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.splits import held_out, leaked


def one_of_each(rows: Ints, groups: Ints) -> Ints:
    """The first of the `rows` in each group."""
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def related_groups(index: DatasetIndex) -> Ints:
    """An id shared by similar images, and by the rows of one --group-column value."""
    assert index.similar is not None
    links = (equal_pairs(each.tolist()) for each in (index.similar, index.readable.group_ids))
    return connected_groups(len(index.readable), *links)


def held_out_duplicates(index: DatasetIndex) -> Mask:
    """Mark the held-out rows that have a duplicate or a near-duplicate in training."""
    return leaked(index.readable.near_duplicates, held_out(index.splits))
