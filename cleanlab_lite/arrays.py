"""Array type aliases, and small array helpers."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def blocks(count: int, size: int) -> list[slice]:
    """Slices that cut `count` rows into blocks of `size`, to bound the memory of a step."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def row_norms(vectors: Floats) -> Floats:
    """The L2 norm of each row of `vectors` (n, d). It is at least 1e-12, so it can be a divisor."""
    return np.maximum(np.sqrt(np.einsum("nd,nd->n", vectors, vectors)), 1e-12)


def l2_normalize(vectors: Floats) -> Floats:
    return vectors / row_norms(vectors)[:, None]


def repeated(keys: Iterable[tuple[int, Hashable]]) -> list[list[int]]:
    """Group (row, key) pairs by key, and return the groups of several rows. None is skipped."""
    groups: dict[Hashable, list[int]] = {}
    for row, key in keys:
        groups.setdefault(key, []).append(row)
    return [rows for key, rows in groups.items() if key is not None and len(rows) > 1]


def first_equal(values: Iterable[Hashable]) -> Ints:
    """For each row, the first row that has the same value. None equals nothing."""
    first: dict[Hashable, int] = {}
    rows = [row if v is None else first.setdefault(v, row) for row, v in enumerate(values)]
    return np.array(rows, dtype=int)
