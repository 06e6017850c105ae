"""Read samples' bytes and work on them in threads, in bounded memory."""

import hashlib
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import TypeVar

import numpy as np

from cleanlab_lite.cores import usable_cores
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.sources.files import find_member, read_member
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.storage import file_to_map
from cleanlab_lite.text import as_text

MAX_FILE_BYTES = 1 << 30  # A judgement: room for any ordinary image, yet a bound on memory.
_MAX_THREADS = 64  # A judgement: each thread holds more images in memory.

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
            member = find_member(location)  # The path may lead into an archive.
            if member is None:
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


def each_image(
    samples: Samples, rows: Iterable[int], work: Callable[[bytes], Result]
) -> Iterator[tuple[int, Result | ImageFault]]:
    """Yield each of `rows`, in rising order, with `work` of its bytes or the reason for none.

    Threads, not processes: Pillow and hashlib release the GIL, and no shared memory is needed.
    """

    def attempt(item: tuple[int, Location]) -> tuple[int, Result | ImageFault]:
        row, location = item
        try:
            return row, work(read_bytes(location))
        except ImageFault as fault:
            return row, fault.detached()

    return in_threads(attempt, locations_of(samples, rows))


def locations_of(samples: Samples, rows: Iterable[int]) -> Iterator[tuple[int, Location]]:
    wanted = set(map(int, rows))
    numbered = enumerate(islice(samples.locations(), max(wanted) + 1) if wanted else ())
    return ((row, location) for row, location in numbered if row in wanted)


class RandomAccess:
    """Reads chosen images in any order, even from a source that can only be read from its start.

    Image files are read where they lie. Embedded images are first put in a temporary file.
    """

    def __init__(self, samples: Samples, rows: Iterable[int]) -> None:
        self._places: dict[int, Path | slice] = {}
        with file_to_map("The embedded images need room") as file:
            file.write(b"\0")  # An empty file cannot be mapped.
            for row, location in locations_of(samples, rows):
                if isinstance(location, Path):
                    self._places[row] = location
                elif isinstance(location, bytes):
                    self._places[row] = slice(file.tell(), file.tell() + len(location))
                    file.write(location)
            file.flush()
            self._bytes = np.memmap(file, np.uint8, "r")

    def read(self, row: int) -> bytes:
        """Raises ImageFault if the row has no bytes."""
        place = self._places.get(row)
        return self._bytes[place].tobytes() if isinstance(place, slice) else read_bytes(place)
