"""Each row's nearest other rows, by cosine."""

import math
from collections.abc import Callable

import numpy as np
import torch

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.vision.runtime import Runtime

MOST_FOR_EXACT = 30_000
"""On a processor, more candidates than this are searched approximately."""

_BLOCK_VALUES = 1 << 23
_PROBES = 8
_TRAINING_ROWS_A_CELL = 40

_Search = Callable[[Ints], tuple[Ints, Floats]]


def nearest(
    vectors: Floats, among: Ints, count: int, kin: Ints, runtime: Runtime, of: Ints | None = None
) -> tuple[Ints, Floats]:
    """For each unit vector, or the rows `of`, the `count` nearest of the rows `among`.

    Rows with the same `kin` number are never neighbours. Gives rows and cosines, both (n, count)
    and nearest first, with a cosine of minus infinity where there are too few.
    """
    count, of = min(count, len(among)), np.arange(len(vectors)) if of is None else of
    if runtime.on_cpu and min(len(among), len(of)) > MOST_FOR_EXACT:
        search, size = _approximate(vectors, among, count, kin), 16_384
    else:
        search, size = _exact(vectors, among, count, kin, runtime), _BLOCK_VALUES // len(among)
    found = np.empty((len(of), count), dtype=np.int64)
    cosines = np.empty((len(of), count), dtype=np.float32)
    for block in blocks(len(of), max(size, 64)):
        places, cosines[block] = search(of[block])
        found[block] = among[places]
    return found, cosines


def _exact(vectors: Floats, among: Ints, count: int, kin: Ints, runtime: Runtime) -> _Search:
    queries, families = (torch.from_numpy(array).to(runtime.device) for array in (vectors, kin))
    candidates, their_families = queries[among], families[among]

    def search(rows: Ints) -> tuple[Ints, Floats]:
        scores = queries[rows] @ candidates.T
        best = scores.masked_fill_(families[rows, None] == their_families, -torch.inf).topk(count)
        return best.indices.cpu().numpy(), best.values.cpu().numpy()

    return search


def _approximate(vectors: Floats, among: Ints, count: int, kin: Ints) -> _Search:
    """An inverted file. The rows' order is random, so the first are a fair sample to train on."""
    import faiss

    cells = 2 * math.isqrt(len(among))
    index = faiss.index_factory(vectors.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[among[: cells * _TRAINING_ROWS_A_CELL]])
    for block in blocks(len(among), 65_536):
        index.add(vectors[among[block]])
    faiss.extract_index_ivf(index).nprobe = _PROBES

    def search(rows: Ints) -> tuple[Ints, Floats]:
        cosines, places = index.search(vectors[rows], 2 * count)  # Some will be kin.
        cosines[(places < 0) | (kin[among[places]] == kin[rows, None])] = -np.inf
        best = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(places, best, 1), np.take_along_axis(cosines, best, 1)

    return search
