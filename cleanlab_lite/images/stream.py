"""Read samples' bytes and work on them in threads, in row order and in bounded memory."""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import TypeVar

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.sources.files import find_member, read_member
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.text import as_text

MAX_FILE_BYTES = 1 << 30
THREADS = min(os.cpu_count() or 1, 16)

Item = TypeVar("Item")
Result = TypeVar("Result")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_bytes(location: Location) -> bytes:
    if isinstance(location, bytes):
        return location
    if location is None:
        raise ImageFault("the row names no image", "missing")
    if not isinstance(location, Path):
        raise ImageFault("a web address: download the images first, and list the files", "missing")
    try:
        try:
            found, member = location.stat(), None
        except (FileNotFoundError, NotADirectoryError):
            if (member := find_member(location)) is None:
                raise
        if not member and not stat.S_ISREG(found.st_mode):
            raise ImageFault("not a regular file")
        if (member.size if member else found.st_size) > MAX_FILE_BYTES:
            raise ImageFault(f"over the limit of {MAX_FILE_BYTES >> 30} GiB a file")
        return read_member(location, member) if member else location.read_bytes()
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise ImageFault(f"no file at {as_text(location)}", "missing") from None
    except OSError as error:
        raise ImageFault(f"cannot read the file: {error.strerror}") from None


def in_threads(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    ahead: int,
    stop: Event | None = None,
) -> Iterator[Result]:
    """Like `Executor.map`, which would take in all the items at once.

    `stop` is set when the caller leaves, as on Ctrl-C, so that long work can end early.
    """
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


def each_image(
    samples: Samples, rows: Iterable[int], work: Callable[[bytes], Result]
) -> Iterator[tuple[int, Result | ImageFault]]:
    """Yield each of `rows`, in rising order, with `work` of its bytes or the reason for none.

    Threads, not processes: Pillow and hashlib release the GIL, and no shared memory is needed.
    """

    def attempt(item: tuple[int, Location]) -> tuple[int, Result | ImageFault]:
        try:
            return item[0], work(read_bytes(item[1]))
        except ImageFault as fault:
            return item[0], ImageFault(fault.detail, fault.status)  # No traceback to hold bytes.

    wanted = set(map(int, rows))
    numbered = zip(range(max(wanted, default=-1) + 1), samples.locations(), strict=False)
    return in_threads(
        attempt, (item for item in numbered if item[0] in wanted), THREADS, 4 * THREADS
    )
