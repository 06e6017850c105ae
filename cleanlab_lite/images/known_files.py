"""Remember each file's hash and header by its path, size, times and inode, as git's index does.

An object in a bucket is known by its address, size and ETag.
"""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cleanlab_lite.images.cache import CacheStore, fingerprint
from cleanlab_lite.images.decode import Header, ImageFault, read_header, readable_formats
from cleanlab_lite.images.sources.files import Stamp, embeds_images, row_stamps, stamp_of
from cleanlab_lite.images.stream import Content, fetched_ahead, read_bytes, sha256
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.settings import address_of

_RECORD = np.dtype([("sha256", "V32"), ("numbers", "<i8", 4)])


class FileFacts(NamedTuple):
    """What a file's bytes tell without being decoded. `header` is None if it is no image."""

    digest: str
    size: int
    header: Header | None

    @classmethod
    def of(cls, data: bytes) -> "FileFacts":
        return cls(sha256(data), len(data), read_header(data))


class KnownFiles:
    """Make it before the files are read, so that an edit during the run counts as new later."""

    def __init__(self, samples: Samples) -> None:
        self._store, now = CacheStore("files"), time.time_ns()
        self._embeds = embeds_images(samples)
        self._keys: dict[int, str] = {}
        self.stamps: list[str | None] = []
        """As `row_stamps` gives them."""
        if self._embeds:
            self.stamps = row_stamps(samples)
            if tables := settled_state(samples.tables):
                # Which cell is a row's image also depends on how the tables were read.
                rows = fingerprint(tables, samples.description, samples.ids, code_state())
                self._keys = {row: _key(rows, row) for row in range(len(samples))}
            return
        here = Path.cwd()
        for row, location in enumerate(samples.locations()):
            stamp = stamp_of(location) if isinstance(location, Path) else None
            self.stamps.append(stamp and stamp.text)
            if stamp and stamp.is_settled(now):
                where = [os.path.normpath(str(location))] if stamp.version else [here, location]
                self._keys[row] = _key(*where, stamp)

    def recall(self) -> dict[int, FileFacts]:
        """By row, for the files that are as they were when they were remembered."""
        stored, found = self._store.lookup(list(set(self._keys.values()))), {}
        for row, key in self._keys.items():
            if key in stored:
                digest, numbers = stored[key].view(_RECORD)[0].item()
                size, width, height, orientation = numbers.tolist()
                found[row] = FileFacts(digest.hex(), size, Header((width, height), orientation))
        return found

    def checked(self, items: Iterable[tuple[int, Location]]) -> Iterator[tuple[int, Location]]:
        """The same rows. A file that a table names among its embedded images is not remembered."""
        for row, location in items:
            if self._embeds and not isinstance(location, bytes):
                self._keys.pop(row, None)
            yield row, location

    def remember(self, row: int, facts: FileFacts) -> None:
        """A file with no header is read again, since a decoder for it may be installed later."""
        if facts.header and row in self._keys:
            numbers = facts.size, *facts.header.size, facts.header.orientation
            record = np.array([(bytes.fromhex(facts.digest), numbers)], _RECORD)
            self._store.add(self._keys[row], record.view(np.uint8))

    def flush(self) -> None:
        self._store.flush_if_possible()


def is_image(content: Content) -> bool:
    try:
        return read_header(read_bytes(content)) is not None
    except ImageFault:
        return False


def are_images(paths: list[Path]) -> list[bool]:
    """By their content. The answer for an object is remembered, so that it is fetched only once."""
    if not paths or not address_of(paths[0]):
        return [*map(is_image, paths)]
    store = CacheStore("files", "are images", readable_formats())
    keys = [_key(path, stamp_of(path)) for path in paths]
    found = store.lookup(keys)
    new = ((key, path) for key, path in zip(keys, paths, strict=True) if key not in found)
    for key, content in fetched_ahead(new):
        found[key] = np.array(is_image(content))
        store.add(key, found[key])
    store.flush_if_possible()
    return [bool(found[key]) for key in keys]


def settled_state(paths: list[Path]) -> str | None:
    """A text that changes with any of the files. None if a change to one might not show."""
    now, stamps = time.time_ns(), [*map(stamp_of, paths)]
    if not all(stamp and stamp.is_settled(now) for stamp in stamps):
        return None
    return fingerprint([path.absolute() for path in paths], stamps)


def code_state() -> list[Stamp | None]:
    """Changes with ilfb's own code, which the version number does not between releases."""
    return [*map(stamp_of, sorted(Path(__file__).parents[1].rglob("*.py")))]


def _key(*parts: object) -> str:
    return sha256(os.fsencode("\0".join(map(str, parts))))
