"""Open a file, or tell that it has changed without reading it, wherever it lies.

That is on disk, in a bucket, or in an archive in either.
"""

import errno
import io
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from zlib import crc32

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.archives import DAMAGE, containing
from cleanlab_lite.images.sources.members import Member
from cleanlab_lite.images.sources.remote import Object
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import address_of

_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 20, 2 * _SECOND  # Linux ticks in 10 ms at most, FAT in 2 s.
_EARLIEST_REAL_TIME = 10**9 * _SECOND  # In 2001. Reproducible builds use 1970 or 1980.


def find_member(path: Path) -> Member | None:
    """A file that is not on disk."""
    if remote := buckets.find(path):
        return Member(path.name, (), remote.size, partial(_whole, remote), 0, is_streamed=True)
    found = containing(path)
    return found[0].members.get(found[1]) if found else None


def _whole(remote: Object, _member: Member) -> IO[bytes]:
    return io.BytesIO(remote.read())


def streamed_member(path: Path) -> Member | None:
    member = find_member(path) if address_of(path) else None
    return member if member and member.is_streamed else None


def is_file(path: Path) -> bool:
    """On disk, or in a bucket."""
    return bool(buckets.find(path)) or path.is_file()


def on_disk(path: Path) -> Path:
    """An object is copied to the cache."""
    remote = buckets.find(path)
    return remote.copy() if remote else path


def read_member(path: Path, member: Member | None) -> bytes:
    if member is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    try:
        return member.read()
    except DAMAGE as error:
        raise OSError(errno.EBADMSG, f"damaged in its archive ({error})", str(path)) from None


def open_file(path: Path) -> IO[bytes]:
    if remote := buckets.find(path):
        return remote.copy().open("rb") if buckets.is_text(path.name) else remote.open()
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        return io.BytesIO(read_member(path, find_member(path)))


def read_file(path: Path) -> bytes:
    with open_file(path) as file:
        return file.read()


def file_names(folder: Path) -> list[str]:
    """The files in a folder. Empty if there is no such folder."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if os.path.isfile(entry))  # noqa: PTH113
    except (OSError, ValueError):
        found = containing(folder)
        return sorted(found[0].folders.get(found[1], ())) if found else buckets.names_in(folder)


def read_text(path: Path) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None


class Stamp(NamedTuple):
    """Times are in nanoseconds. No program can set `changed`, so every edit shows in it."""

    size: int
    modified: int
    changed: int
    inode: int
    version: str = ""
    """An object has this in place of the times."""

    @property
    def text(self) -> str:
        """As reports store it."""
        return f"{self.size} {self.version or f'{self.modified} {self.changed}'}"

    def is_settled(self, now: int) -> bool:
        """Whether an edit after the time `now` must give another stamp.

        One within the same tick of the disk's clock might not. Nor might one on Windows, where
        `changed` is the time of creation, or in a disk image whose times are made up.
        """
        tick = _FINE_TICK if self.changed % _SECOND else _COARSE_TICK
        is_old = _EARLIEST_REAL_TIME < self.changed < now - tick
        return bool(self.version) or (os.name != "nt" and is_old)


def stamp_of(path: Path) -> Stamp | None:
    """Of a file, or of the archive that holds it."""
    if address_of(path):
        remote = buckets.find(path) or next(filter(None, map(buckets.find, path.parents)), None)
        return Stamp(remote.size, 0, 0, 0, remote.version) if remote else None
    try:
        found = path.stat()
    except NotADirectoryError:
        return stamp_of(path.parent)
    except (OSError, ValueError):
        return None
    return Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


def file_stamp(path: Path) -> str | None:
    stamp = stamp_of(path)
    return stamp and stamp.text


def embeds_images(samples: Samples) -> bool:
    return bool(samples.tables) and isinstance(samples.location(0), bytes)


def row_stamps(samples: Samples) -> list[str | None]:
    """For each row, a text that changes whenever its hash may have. None if it has no file."""
    if samples.whole and samples.layout:
        files = row_stamps(samples.whole)
        return [files[n] and f"{files[n]} {checksum}" for n, checksum in samples.layout.stamps()]
    if samples.masks:
        both = zip(row_stamps(replace(samples, masks=None)), row_stamps(samples.masks), strict=True)
        return [image and f"{image} {mask}" for image, mask in both]
    if embeds_images(samples):
        tables = crc32(ascii([*map(file_stamp, samples.tables)]).encode())
        return [str(tables)] * len(samples)
    return [file_stamp(each) if isinstance(each, Path) else None for each in samples.locations()]
