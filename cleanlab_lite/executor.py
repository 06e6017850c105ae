"""Share out the work on images among the processes of a run.

Under torchrun, each process runs the whole command. They share the reading and the embedding
through this module, and each fits the heads and the statistics for itself. All processes must call
these functions in the same order. With one process, they change nothing.

With --ray there is one such process, and the pass over the images goes to its `cluster`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Ints
from cleanlab_lite.ray_cluster import Cluster as Cluster
from cleanlab_lite.ray_cluster import connected

Key = TypeVar("Key")
Value = TypeVar("Value")


_cluster = ContextVar[Cluster | None]("cluster", default=None)


def cluster() -> Cluster | None:
    return _cluster.get()


@contextmanager
def on_cluster(address: str | None, device: str) -> Iterator[Cluster | None]:
    """With no `address`, the run stays on this machine."""
    if address is None:
        yield None
        return
    with connected(address, device) as found:
        token = _cluster.set(found)
        try:
            yield found
        finally:
            _cluster.reset(token)


def is_driver() -> bool:
    """Whether this is the process that writes the outputs."""
    return ranks.rank() == 0


def share(rows: Ints) -> Ints:
    """The rows that this process works on."""
    return rows[ranks.rank() :: ranks.world_size()]


def passes(rows: Ints) -> Iterator[Ints]:
    """For work that is cached: yield this process's share of `rows`, and then all of them.

    By the second pass, the other processes have cached their shares. What is left to do then is
    the images that do not decode, and the shares of machines that have a cache of their own.
    """
    yield share(rows)
    ranks.all_gather(None)
    yield rows


def merge(own: dict[Key, Value]) -> dict[Key, Value]:
    """The results of all processes in one dict."""
    return {key: value for part in ranks.all_gather(own) for key, value in part.items()}


def total(own: int) -> int:
    return sum(ranks.all_gather(own))


def agree(value: Value) -> Value:
    """The driver's `value`, for a choice that rounding or a local disk could make differ."""
    return on_driver(lambda: value)


def on_driver(work: Callable[[], Value]) -> Value:
    """Do `work` in one process, and give its result to all."""
    results: list[Any] = ranks.all_gather(work() if is_driver() else None)
    return results[0]
