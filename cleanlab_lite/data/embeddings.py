"""The user's own features, in place of a backbone."""

from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError

_MAX_VALUE = 1e15


def read_embeddings(path: Path, count: int) -> Floats:
    """A memory-mapped (count, d) array of finite numbers."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as an array ({error}). Save the features with numpy.save."
        ) from error
    if array.ndim != 2 or len(array) != count or not array.size or array.dtype.kind not in "fiu":
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}, and the data has {count:,} rows. "
            "It needs one row of numbers for each sample, in the order of the report."
        )
    broken = np.flatnonzero(~np.isfinite(array).all(axis=1))
    if len(broken):
        raise InputError(f"Row {broken[0]} of {path} holds NaN or infinity. Put numbers there.")
    if max(abs(float(array.min())), float(array.max())) > _MAX_VALUE:
        raise InputError(
            f"{path} holds values beyond {_MAX_VALUE:g}, whose squares overflow. Scale them down."
        )
    return array
