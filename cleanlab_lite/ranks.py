"""The processes of torchrun, which are called ranks. `vision.runtime` connects them.

Only `executor` and the training of networks use this module. All ranks must call the functions that
exchange values in the same order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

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


def all_gather(value: Value) -> list[Value]:
    """Every rank's `value`, in the order of the ranks."""
    return _group.exchange(value)
