"""Nearest neighbours by cosine: exact, or through an inverted file for a large set on a CPU.

USearch 2.26 takes 1.2 to 6 times as long for the same recall. It also loads a
second OpenMP, cannot skip a row's group, and is reproducible only if it is built on one thread.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.images.cache import array_digest, memoized
from cleanlab_lite.vision.runtime import Runtime

MAX_EXACT_ROWS = 30_000
"""On a CPU, a larger search is approximate. A judgement, which trades recall for time."""

_PROBES = 8
"""The cells that each query searches. 16 raise recall from 0.92 to 0.97, in 1.7 times as long."""

_TRAINING_ROWS_PER_CELL, _TRAINING_STEPS = 40, 3  # Of k-means. 8 steps add only 0.003 of recall.
_CPU_BLOCK_VALUES, _GPU_BLOCK_VALUES = 1 << 21, 1 << 28


def nearest(
    vectors: Floats,
    among: Ints,
    count: int,
    group_ids: Ints,
    runtime: Runtime,
    of: Ints | None = None,
) -> tuple[Ints, Floats]:
    """For each unit vector, or for the rows `of`, find the `count` nearest of the rows `among`.

    Rows of one group are never neighbours. Returns rows and cosines, both (n, count) and nearest
    first. The cosine is minus infinity where there are too few neighbours.
    """
    of = np.arange(len(vectors)) if of is None else of
    count = min(count, len(among))
    approximate = runtime.on_cpu and min(len(among), len(of)) > MAX_EXACT_ROWS

    def compute() -> Ints:
        search = _Search(vectors, group_ids, runtime)
        found = np.full((len(of), count), among[0], np.int32)
        cosines = np.full((len(of), count), -np.inf, np.float32)
        parts = search.cells(among, of) if approximate else [(among, np.arange(len(of)))]
        for lines, values, rows in search.best_of(parts, of, count):
            values, rows = np.c_[cosines[lines], values], np.c_[found[lines], rows]
            best = np.argsort(-values, axis=1, kind="stable")[:, :count]
            cosines[lines], found[lines] = (np.take_along_axis(x, best, 1) for x in (values, rows))
        return np.hstack([found, cosines.view(np.int32)])  # The cache holds one array.

    inputs = array_digest(vectors, among, group_ids, of)
    both = memoized(compute, inputs, "nearest", count, approximate, _PROBES, runtime.device)
    return both[:, :count], both[:, count:].view(np.float32)


class _Search:
    def __init__(self, vectors: Floats, group_ids: Ints, runtime: Runtime) -> None:
        self._vectors, self._group_ids, self._send = vectors, group_ids, runtime.send
        self._map = runtime.map
        self._budget = _CPU_BLOCK_VALUES if runtime.on_cpu else _GPU_BLOCK_VALUES

    def best_of(
        self, parts: Iterable[tuple[Ints, Ints]], of: Ints, count: int
    ) -> Iterator[tuple[Ints, Floats, Ints]]:
        """Search each part's members for its queries, which are positions in `of`.

        Yields blocks of queries, with the cosines and the rows of their best `count` members.
        """

        def jobs() -> Iterator[tuple[Ints, Tensor, Ints]]:
            for members, queries in parts:
                members = members[np.argsort(self._group_ids[members], kind="stable")]
                candidates = self._send(self._vectors[members])
                for block in blocks(len(queries), max(self._budget // len(members), 256)):
                    yield members, candidates, queries[block]

        def search(job: tuple[Ints, Tensor, Ints]) -> tuple[Ints, Floats, Ints]:
            members, candidates, lines = job
            scores = self._send(self._vectors[of[lines]]) @ candidates.T
            same = _equal_places(self._group_ids[of[lines]], self._group_ids[members])
            scores[self._send(same[0]), self._send(same[1])] = -torch.inf
            values, places = (each.cpu().numpy() for each in _top(scores, count))
            return lines, values, members[places]

        return self._map(search, jobs())

    def cells(self, among: Ints, of: Ints) -> list[tuple[Ints, Ints]]:
        """Each k-means cell's members, and the positions in `of` of the queries that search it."""
        count = 2 * math.isqrt(len(among))
        sample = among[: count * _TRAINING_ROWS_PER_CELL]  # The rows are in random order.
        centres = torch.from_numpy(self._vectors[sample[:count]])
        for _ in range(_TRAINING_STEPS):
            cell = torch.from_numpy(self._closest(sample, centres, 1)[:, 0])
            sums = (1e-6 * centres).index_add_(0, cell, torch.from_numpy(self._vectors[sample]))
            centres = torch.nn.functional.normalize(sums)
        rows = np.union1d(among, of)
        closest = self._closest(rows, centres, min(_PROBES, count))
        home, probed = closest[np.searchsorted(rows, among), :1], closest[np.searchsorted(rows, of)]
        cells = zip(_by_cell(home, count), _by_cell(probed, count), strict=True)
        return [(among[members], queries) for members, queries in cells if len(members)]

    def _closest(self, rows: Ints, centres: Tensor, count: int) -> Ints:
        """Each row's `count` nearest cells, nearest first."""

        def closest(block: slice) -> Tensor:
            values, cells = _top(torch.from_numpy(self._vectors[rows[block]]) @ centres.T, count)
            return cells.gather(1, values.argsort(descending=True))

        every = blocks(len(rows), self._budget // len(centres))
        return torch.cat(list(self._map(closest, every))).numpy()


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's `count` highest scores and their columns, in any order.

    Only the `count` chunks with the highest maxima are searched, since `amax` is far quicker.
    """
    lines, width = scores.shape
    size = math.isqrt(width // count)
    if size < 4:
        return scores.topk(min(count, width), sorted=False)
    chunks = width // size
    peaks = scores[:, : size * chunks].view(lines, size, chunks).amax(1)
    every = torch.arange(width, device=scores.device)
    chosen = peaks.topk(count, sorted=False).indices[:, None] + every[:size, None] * chunks
    columns = torch.cat([chosen.flatten(1), every[size * chunks :].expand(lines, -1)], dim=1)
    values, places = scores.gather(1, columns).topk(count, sorted=False)
    return values, columns.gather(1, places)


def _equal_places(values: Ints, rising: Ints) -> tuple[Ints, Ints]:
    """All (i, j) where values[i] equals rising[j]. `rising` is sorted."""
    starts = np.searchsorted(rising, values)
    sizes = np.searchsorted(rising, values, "right") - starts
    lines = np.repeat(np.arange(len(values)), sizes)
    first_of_line = np.cumsum(sizes) - sizes
    return lines, starts[lines] + np.arange(len(lines)) - first_of_line[lines]


def _by_cell(cells: Ints, count: int) -> list[Ints]:
    """For each of `count` cells, the rows of `cells` (n, k) that list it."""
    order = np.argsort(cells.ravel(), kind="stable")
    sizes = np.bincount(cells.ravel(), minlength=count)
    return np.split(order // cells.shape[1], np.cumsum(sizes)[:-1])
