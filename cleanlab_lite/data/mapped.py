"""Arrays with a row of features for each sample. Large ones are memory-mapped."""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, blocks, unit_length
from cleanlab_lite.storage import file_to_map

MOST_IN_MEMORY = 1 << 28
"""In bytes."""

_BLOCK_ROWS = 8192


def zeros(count: int, width: int) -> Floats:
    size = 4 * count * width
    if size <= MOST_IN_MEMORY:
        return np.zeros((count, width), np.float32)
    with file_to_map(f"The features need another {size / 1e9:.1f} GB") as file:
        for rows in blocks(count, _BLOCK_ROWS):
            file.write(bytes(4 * width * len(range(count)[rows])))
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=(count, width)))


def take(features: Floats, rows: Ints) -> Floats:
    taken = zeros(len(rows), features.shape[1])
    for block in blocks(len(rows), _BLOCK_ROWS):
        taken[block] = features[rows[block]]
    return taken


def unit_rows(features: Floats, out: Floats | None = None) -> Floats:
    out = zeros(*features.shape) if out is None else out
    for block in blocks(len(features), _BLOCK_ROWS):
        out[block] = unit_length(features[block])
    return out
