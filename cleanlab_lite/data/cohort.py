"""The rows that a model sees, in an order and in folds that follow their content."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cleanlab_lite.arrays import Ints

_KIN_A_FOLD = 10


def draw(texts: Iterable[str], seed: int) -> Ints:
    """A random number for each text, which depends on it and on the seed alone."""
    digests = (hashlib.sha256(f"{seed}:{text}".encode()).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def same_value(values: Sequence[Hashable]) -> Ints:
    """Pairs (2, m) that link each row to the first with its value. None links to nothing."""
    first: dict[Hashable, int] = {}
    pairs = [(row, first.setdefault(v, row)) for row, v in enumerate(values) if v is not None]
    return np.array(pairs, dtype=int).reshape(-1, 2).T


def linked(count: int, *pairs: Ints) -> Ints:
    """Number the rows, so that those joined by a chain of pairs share a number."""
    left, right = np.concatenate(pairs, axis=1)
    graph = coo_array((np.ones(len(left), dtype=bool), (left, right)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def content_order(contents: list[str], labels: list[str | None], seed: int) -> Ints:
    """Sort rows by what they are, so that no result depends on file names or on row order."""
    return np.lexsort((draw((label or "" for label in labels), seed), draw(contents, seed)))


@dataclass(frozen=True)
class Cohort:
    """`rows` are sample row numbers. The other arrays have one item for each of them."""

    rows: Ints
    contents: list[str]
    """The hash of the image, or of the user's own features."""
    copies: Ints
    """A number shared by copies of one picture."""
    kin: Ints
    """A number shared by copies and by rows of one group, which must not vouch for each other."""
    lots: Ints
    """A random number shared by kin."""

    @classmethod
    def of(
        cls, rows: Ints, contents: list[str], copies: Ints, groups: list[str | None], seed: int
    ) -> "Cohort":
        kin = linked(len(rows), same_value(copies.tolist()), same_value(groups))
        own = draw((group or text for group, text in zip(groups, contents, strict=True)), seed)
        lots = np.full(len(rows), np.iinfo(np.uint64).max)
        np.minimum.at(lots, kin, own)
        return cls(rows, contents, copies, kin, lots[kin])

    def __len__(self) -> int:
        return len(self.rows)

    def folds(self, count: int) -> Ints:
        """Each row's fold, numbered from 0. There are fewer than `count` if kin are that few."""
        distinct, rank = np.unique(self.lots, return_inverse=True)
        # Left to chance, a few large groups could all land in one fold.
        few = len(distinct) < _KIN_A_FOLD * count
        folds = rank % count if few else self.lots % np.uint64(count)
        return np.unique(folds, return_inverse=True)[1]
