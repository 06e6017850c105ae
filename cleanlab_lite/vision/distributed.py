"""Helpers for torchrun. Every rank runs the whole command, and rank 0 writes the outputs.

With a single process they do nothing.
"""

import atexit
import os
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
from torch import distributed as dist

from cleanlab_lite.arrays import Floats

Value = TypeVar("Value")


def join(cuda: bool) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        # A rank whose share is all cached waits for as long as the others take to embed theirs.
        dist.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo", timeout=timedelta(1))
        atexit.register(dist.destroy_process_group)


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def local_slice() -> slice:
    """This rank's share of any list."""
    return slice(rank(), None, world_size())


def all_gather(value: Value) -> list[Value]:
    """Every rank's `value`, in the order of the ranks."""
    values: list[Any] = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def gather_rows(own: Floats) -> Floats:
    """Assemble an array (n, d) of which each rank has the rows of its `local_slice`."""
    parts = all_gather(own)
    if len(parts) == 1:
        return own
    whole = np.zeros((sum(map(len, parts)), max(part.shape[1] for part in parts)), own.dtype)
    for number, part in enumerate(parts):
        whole[number :: len(parts), : part.shape[1]] = part
    return whole


def broadcast(value: Value) -> Value:
    """Rank 0's `value`, for a choice that rounding or a local disk could make differ."""
    values = [value]
    if world_size() > 1:
        dist.broadcast_object_list(values)
    return values[0]
