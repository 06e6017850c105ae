"""Feature arrays (n, d) of float32, which are memory-mapped when they are large."""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, blocks, l2_normalize
from cleanlab_lite.storage import file_to_map

MAX_IN_MEMORY = 1 << 28  # In bytes. A judgement: a mapped file is slower, but can be paged out.
_BLOCK_ROWS = 8192


def zeros(count: int, width: int) -> Floats:
    size = 4 * count * width
    if size <= MAX_IN_MEMORY:
        return np.zeros((count, width), np.float32)
    with file_to_map(f"The features need another {size / 1e9:.1f} GB") as file:
        for start in range(0, count, _BLOCK_ROWS):
            file.write(bytes(4 * width * min(_BLOCK_ROWS, count - start)))
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=(count, width)))


def take(features: Floats, rows: Ints) -> Floats:
    taken = zeros(len(rows), features.shape[1])
    for block in blocks(len(rows), _BLOCK_ROWS):
        taken[block] = features[rows[block]]
    return taken


def normalize_rows(features: Floats, out: Floats | None = None) -> Floats:
    out = zeros(*features.shape) if out is None else out
    for block in blocks(len(features), _BLOCK_ROWS):
        out[block] = l2_normalize(features[block])
    return out


def center_and_normalize(features: Floats, centred_on: Ints) -> Floats:
    """L2-normalise each row, subtract the mean of the rows `centred_on`, and normalise again."""
    unit = normalize_rows(features)
    unit -= unit.mean(axis=0, where=np.isin(np.arange(len(unit)), centred_on)[:, None])
    return normalize_rows(unit, out=unit)


def principal_components(features: Floats, fitted_on: Ints, count: int) -> Floats:
    """Project centred `features` on the first `count` principal axes of the rows `fitted_on`."""
    sample = features[fitted_on[:_BLOCK_ROWS]]
    # Fewer rows than features span a smaller space, in which the axes are quicker to find.
    span = np.linalg.qr(sample.T)[0] if len(sample) < sample.shape[1] else None
    sample = sample if span is None else sample @ span
    axes = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -count:])
    axes = axes if span is None else span @ axes
    projected = zeros(len(features), axes.shape[1])
    for block in blocks(len(features), _BLOCK_ROWS):
        projected[block] = features[block] @ axes
    return projected
