"""Arrays with a row of features for each sample. Large ones are memory-mapped."""

import tempfile

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, blocks, unit_length
from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import cache_folder, ensure_cache

MOST_IN_MEMORY = 1 << 28
"""In bytes."""

_BLOCK_ROWS = 8192


def zeros(count: int, width: int) -> Floats:
    """The file behind a large array has no name, so it goes when the run ends in any way."""
    size = 4 * count * width
    if size <= MOST_IN_MEMORY:
        return np.zeros((count, width), np.float32)
    ensure_cache(cache_folder())
    try:
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            # Taking the room now gives an error on a full disk, where a map would crash.
            for rows in blocks(count, _BLOCK_ROWS):
                file.write(bytes(4 * width * len(range(count)[rows])))
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r+", shape=(count, width)))
    except OSError as error:
        raise InputError(
            f"The features need another {size / 1e9:.1f} GB in {cache_folder()}: "
            f"{error.strerror}. Set ILFB_CACHE to a larger disk."
        ) from error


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
