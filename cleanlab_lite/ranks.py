"""Share work among the processes of torchrun. With a single process, these functions do nothing.

Every rank runs the whole command, and rank 0 writes the outputs. All ranks must call the functions
that exchange values in the same order. `vision.distributed` connects them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")

LOST = (
    "Another rank stopped, so this run cannot finish. Its own message, if any, is above. Run the "
    "same command again: it resumes from the cache and the checkpoints."
)


@dataclass
class _Group:
    rank: int = 0
    size: int = 1
    exchange: Callable[[Any], list[Any]] = lambda value: [value]


_group = _Group()


def connect(rank: int, size: int, exchange: Callable[[Any], list[Any]]) -> None:
    _group.rank, _group.size, _group.exchange = rank, size, exchange


def rank() -> int:
    return _group.rank


def world_size() -> int:
    return _group.size


def local_slice() -> slice:
    """This rank's share of any list."""
    return slice(rank(), None, world_size())


def all_gather(value: Value) -> list[Value]:
    """Every rank's `value`, in the order of the ranks."""
    return _group.exchange(value)


def barrier() -> None:
    all_gather(None)


def broadcast(value: Value) -> Value:
    """Rank 0's `value`, for a choice that rounding or a local disk could make differ."""
    values: list[Any] = all_gather(None if rank() else value)
    return values[0]


def total(own: NDArray[Any]) -> NDArray[Any]:
    """The sum of every rank's array."""
    return np.sum(all_gather(own), axis=0)


def gather_rows(own: NDArray[Any]) -> NDArray[Any]:
    """Assemble an array of which each rank has the rows of its `local_slice`."""
    parts = all_gather(own)
    if len(parts) == 1:
        return own
    whole = np.zeros((sum(map(len, parts)), *own.shape[1:]), own.dtype)
    for number, part in enumerate(parts):
        whole[number :: len(parts)] = part
    return whole
