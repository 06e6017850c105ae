"""The kinds of array that pass between modules, and the steps that all layers take on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def blocks(count: int, size: int) -> list[slice]:
    """Cut `count` rows into runs of `size`, to bound the memory of a step."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def lengths(vectors: Floats) -> Floats:
    """Never 0, so that they can be divided by."""
    return np.maximum(np.sqrt(np.einsum("nd,nd->n", vectors, vectors)), 1e-12)


def unit_length(vectors: Floats) -> Floats:
    return vectors / lengths(vectors)[:, None]
