"""Each row's nearest other rows, by cosine."""

import math
from collections.abc import Callable

import numpy as np
import torch

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.vision.runtime import Runtime

MAX_EXACT_ROWS = 30_000
"""On a processor, more candidates than this are searched approximately."""

_BLOCK_VALUES = 1 << 23
_PROBES = 8
_TRAINING_ROWS_PER_CELL = 40

_Search = Callable[[Ints], tuple[Ints, Floats]]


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
    count, of = min(count, len(among)), np.arange(len(vectors)) if of is None else of
    if runtime.on_cpu and min(len(among), len(of)) > MAX_EXACT_ROWS:
        search, size = _approximate(vectors, among, count, group_ids), 16_384
    else:
        search, size = (
            _exact(vectors, among, count, group_ids, runtime),
            _BLOCK_VALUES // len(among),
        )
    found = np.empty((len(of), count), dtype=np.int64)
    cosines = np.empty((len(of), count), dtype=np.float32)
    for block in blocks(len(of), max(size, 64)):
        places, cosines[block] = search(of[block])
        found[block] = among[places]
    return found, cosines


def _exact(vectors: Floats, among: Ints, count: int, group_ids: Ints, runtime: Runtime) -> _Search:
    queries, groups = (torch.from_numpy(array).to(runtime.device) for array in (vectors, group_ids))
    candidates, candidate_groups = queries[among], groups[among]

    def search(rows: Ints) -> tuple[Ints, Floats]:
        scores = queries[rows] @ candidates.T
        best = scores.masked_fill_(groups[rows, None] == candidate_groups, -torch.inf).topk(count)
        return best.indices.cpu().numpy(), best.values.cpu().numpy()

    return search


def _approximate(vectors: Floats, among: Ints, count: int, group_ids: Ints) -> _Search:
    """Search a faiss IVF index. Rows are in random order, so the first ones train it."""
    import faiss

    cells = 2 * math.isqrt(len(among))
    index = faiss.index_factory(vectors.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[among[: cells * _TRAINING_ROWS_PER_CELL]])
    for block in blocks(len(among), 65_536):
        index.add(vectors[among[block]])
    faiss.extract_index_ivf(index).nprobe = _PROBES

    def search(rows: Ints) -> tuple[Ints, Floats]:
        cosines, places = index.search(vectors[rows], 2 * count)  # Some share the group.
        cosines[(places < 0) | (group_ids[among[places]] == group_ids[rows, None])] = -np.inf
        best = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(places, best, 1), np.take_along_axis(cosines, best, 1)

    return search
