"""The kinds of array that pass between modules, and two steps that all layers take on them."""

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


def unit_length(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[:, None]
