"""Read samples' bytes, wherever they are, in bounded memory."""

import hashlib
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from cleanlab_lite.cores import usable_cores
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.sources.files import find_member, read_member, streamed_member
from cleanlab_lite.images.sources.members import Member, RemoteImage
from cleanlab_lite.images.sources.remote import CONNECTIONS
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.settings import address_of
from cleanlab_lite.storage import file_to_map
from cleanlab_lite.text import as_text
from cleanlab_lite.threads import Result, in_threads

MAX_FILE_BYTES = 1 << 30  # A judgement: room for any ordinary image, yet a bound on memory.
_MAX_AHEAD_BYTES = 8 << 20  # A larger image is fetched only when its turn comes.
_TRIED_ROWS = 16

Key = TypeVar("Key")
Content = Location | Member | ImageFault
"""A location, or what `portable` or `fetched_ahead` made of one."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_bytes(location: Content) -> bytes:
    if isinstance(location, RemoteImage):
        return location.member.read()
    if isinstance(location, bytes):
        return location
    if isinstance(location, Member):
        return location.read()
    if isinstance(location, ImageFault):
        raise location.detached()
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
        raise ImageFault(
            f"no file at {as_text(address_of(location) or location)}", "missing"
        ) from None
    except OSError as error:
        raise ImageFault(f"cannot read the file: {error.strerror}") from None


def portable(location: Content) -> Content:
    """What another machine can read: an image's place in a bucket, or else its bytes."""
    return in_bucket(location) or _attempt(location)


def fetched_ahead(items: Iterable[tuple[Key, Content]]) -> Iterator[tuple[Key, Content]]:
    """The same items. If they begin in a bucket, many are fetched at once."""

    def fetch(item: tuple[Key, Content]) -> tuple[Key, Content]:
        member = in_bucket(item[1])
        return (item[0], _attempt(member)) if member and member.size <= _MAX_AHEAD_BYTES else item

    rest = iter(items)
    first = list(islice(rest, _TRIED_ROWS))
    if not any(in_bucket(location) for _, location in first):
        return chain(first, rest)
    return in_threads(fetch, chain(first, rest), CONNECTIONS, 2 * CONNECTIONS)


def in_bucket(location: Content) -> Member | None:
    """None also for a member of an archive that was copied to the cache."""
    if isinstance(location, Path):
        member = streamed_member(location)
        return member if member and member.size <= MAX_FILE_BYTES else None
    if isinstance(location, RemoteImage):
        return location.member
    return location if isinstance(location, Member) else None


def _attempt(location: Content) -> bytes | ImageFault:
    try:
        return read_bytes(location)
    except ImageFault as fault:
        return fault.detached()


def each_image(
    samples: Samples, rows: Iterable[int], work: Callable[[bytes], Result]
) -> Iterator[tuple[int, Result | ImageFault]]:
    """Yield each of `rows`, in rising order, with `work` of its bytes or the reason for none.

    Threads, not processes: Pillow and hashlib release the GIL, and no shared memory is needed.
    """

    def attempt(item: tuple[int, Content]) -> tuple[int, Result | ImageFault]:
        row, location = item
        try:
            return row, work(read_bytes(location))
        except ImageFault as fault:
            return row, fault.detached()

    return in_threads(attempt, fetched_ahead(locations_of(samples, rows)))


def locations_of(samples: Samples, rows: Iterable[int]) -> Iterator[tuple[int, Location]]:
    wanted = set(map(int, rows))
    numbered = enumerate(islice(samples.locations(), max(wanted) + 1) if wanted else ())
    return ((row, location) for row, location in numbered if row in wanted)


class RandomAccess:
    """Reads chosen images in any order, even from a source that can only be read from its start.

    Image files are read where they lie. Embedded images are first put in a temporary file.
    """

    def __init__(self, samples: Samples, rows: Iterable[int]) -> None:
        self._places: dict[int, Path | Member | slice] = {}
        with file_to_map("The embedded images need room") as file:
            file.write(b"\0")  # An empty file cannot be mapped.
            for row, location in locations_of(samples, rows):
                if isinstance(location, Path):
                    self._places[row] = in_bucket(location) or location
                elif isinstance(location, bytes):
                    data = read_bytes(location)
                    self._places[row] = slice(file.tell(), file.tell() + len(data))
                    file.write(data)
            file.flush()
            self._bytes = np.memmap(file, np.uint8, "r")

    @cached_property
    def threads(self) -> int | None:
        """For work that reads. With a bucket, most of them wait for it."""
        is_remote = any(isinstance(place, Member) for place in self._places.values())
        return max(min(4 * usable_cores(), CONNECTIONS), usable_cores()) if is_remote else None

    def read(self, row: int) -> bytes:
        """Raises ImageFault if the row has no bytes."""
        place = self._places.get(row)
        return self._bytes[place].tobytes() if isinstance(place, slice) else read_bytes(place)
