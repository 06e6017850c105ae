"""The readable rows, in an order and in folds that depend only on their content."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its parts load on first use, which a rescan with nothing new never comes to.

from cleanlab_lite.arrays import Ints, first_equal, repeated

_MIN_GROUPS_PER_FOLD = 10
"""With fewer, groups are dealt to the folds in turn, since hashing could put most in one fold. A
judgement: dealing evens the folds, but a new group then moves the others."""

_NO_PAIRS = np.zeros((2, 0), dtype=int)


def seeded_hash(texts: Iterable[str], seed: int) -> Ints:
    """A pseudo-random uint64 for each text, which depends only on the text and the seed."""
    digests = (hashlib.sha256(f"{seed}:{text}".encode()).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def equal_pairs(values: Sequence[Hashable]) -> Ints:
    """Pairs (2, n) that link each row to the first row with the same value."""
    return np.stack([np.arange(len(values)), first_equal(values)])


def connected_groups(count: int, *pairs: Ints) -> Ints:
    """A group id for each of `count` rows: the connected components of the `pairs` (2, m)."""
    left, right = np.concatenate(pairs, axis=1)
    graph = scipy.sparse.coo_array(
        (np.ones(len(left), dtype=bool), (left, right)), shape=(count, count)
    )
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def content_order(contents: list[str], labels: list[str | None], seed: int) -> Ints:
    """A shuffled order of the rows that does not depend on file names or on the input's order."""
    label_hashes = seeded_hash((label or "" for label in labels), seed)
    return np.lexsort((label_hashes, seeded_hash(contents, seed)))


@dataclass(frozen=True)
class ReadableRows:
    """The rows that can be fitted. `rows` holds sample row numbers. Each field is in its order."""

    rows: Ints
    contents: list[str]
    """The hash of the image, or of the user's own features."""
    duplicates: Ints
    """An id shared by duplicates: images that are identical, or only resized or re-encoded."""
    near_duplicates: Ints
    """An id shared by duplicates and near-duplicates, which are edited versions of one image."""
    group_ids: Ints
    """An id shared by all those, and by rows of one --group-column value. No fold splits it."""
    group_hash: Ints
    """A seeded hash of the group, which decides its fold."""

    @classmethod
    def of(
        cls,
        rows: Ints,
        contents: list[str],
        groups: list[str | None],
        seed: int,
        same: Ints = _NO_PAIRS,
        edited: Ints = _NO_PAIRS,
    ) -> "ReadableRows":
        """`groups` has an item for every sample. `same` and `edited` (2, m) link duplicates."""
        groups = [groups[row] for row in rows]
        duplicates = connected_groups(len(rows), equal_pairs(contents), same)
        near = connected_groups(len(rows), equal_pairs(duplicates.tolist()), edited)
        group_ids = connected_groups(len(rows), equal_pairs(near.tolist()), equal_pairs(groups))
        texts = (group or content for group, content in zip(groups, contents, strict=True))
        group_hash = np.full(len(rows), np.iinfo(np.uint64).max)
        np.minimum.at(group_hash, group_ids, seeded_hash(texts, seed))
        return cls(rows, contents, duplicates, near, group_ids, group_hash[group_ids])

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def duplicate_sets(self) -> list[list[int]]:
        """The sample rows of each image that occurs more than once."""
        return self.sets_of(self.duplicates)

    @cached_property
    def near_duplicate_sets(self) -> list[list[int]]:
        """Like `duplicate_sets`, with the near-duplicates too."""
        return self.sets_of(self.near_duplicates)

    def sets_of(self, ids: Ints) -> list[list[int]]:
        """The sample rows that share each of `ids`, in rising order, where there are several."""
        return repeated(sorted(zip(self.rows.tolist(), ids.tolist(), strict=True)))

    def folds(self, count: int) -> Ints:
        """Each row's fold, from 0. With few groups there can be fewer than `count` folds."""
        distinct, rank = np.unique(self.group_hash, return_inverse=True)
        few = len(distinct) < _MIN_GROUPS_PER_FOLD * count
        folds = rank % count if few else self.group_hash % np.uint64(count)
        return np.unique(folds, return_inverse=True)[1]
