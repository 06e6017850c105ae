"""Work on a stream of items in threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from threading import Event
from typing import TypeVar

from cleanlab_lite.cores import usable_cores

_MAX_THREADS = 64  # A judgement: each thread holds more images in memory.

Item = TypeVar("Item")
Result = TypeVar("Result")


def peek(items: Iterable[Item]) -> tuple[Item | None, Iterator[Item]]:
    """The first item or None, and an iterator that still yields all of them."""
    rest = iter(items)
    first = next(rest, None)
    return first, rest if first is None else chain([first], rest)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def in_threads(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    ahead: int | None = None,
    stop: Event | None = None,
) -> Iterator[Result]:
    """Like `Executor.map`, but reads only `ahead` items in advance: by default, 4 for each thread.

    `stop` is set when the caller leaves, as on Ctrl-C, so that long work can end early.
    """
    first, items = peek(items)
    if first is None:
        return
    threads = threads or min(usable_cores(), _MAX_THREADS)
    ahead = 4 * threads if ahead is None else ahead
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
