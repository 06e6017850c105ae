"""Several processes under torchrun. Every rank runs the whole workflow, and the first one writes.

With a single process, each function here does nothing.
"""

import atexit
import os
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
from torch import distributed

from cleanlab_lite.arrays import Floats

Value = TypeVar("Value")


def join(cuda: bool) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        # A rank whose share is all cached waits for as long as the others take to embed theirs.
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if cuda else "gloo", timeout=timedelta(1)
        )
        atexit.register(distributed.destroy_process_group)


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def own_part() -> slice:
    """This rank's share of any list."""
    return slice(rank(), None, count())


def gather(value: Value) -> list[Value]:
    """Every rank's `value`, in the order of the ranks."""
    values: list[Any] = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def gather_rows(own: Floats) -> Floats:
    """Put together an array of which each rank has its `own_part`. An empty part has no width."""
    parts = gather(own)
    if len(parts) == 1:
        return own
    whole = np.zeros((sum(map(len, parts)), max(part.shape[1] for part in parts)), own.dtype)
    for number, part in enumerate(parts):
        whole[number :: len(parts), : part.shape[1]] = part
    return whole


def agree(value: Value) -> Value:
    """The first rank's `value`, for a choice that rounding or a local disk could make differ."""
    values = [value]
    if count() > 1:
        distributed.broadcast_object_list(values)
    return values[0]
