"""Open a file, or tell that it has changed without reading it, on disk or in an archive."""

import errno
import io
import os
from pathlib import Path
from typing import IO
from zlib import crc32

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.archives import DAMAGE, containing
from cleanlab_lite.images.sources.members import Member
from cleanlab_lite.samples import Samples


def find_member(path: Path) -> Member | None:
    found = containing(path)
    return found[0].members.get(found[1]) if found else None


def read_member(path: Path, member: Member | None) -> bytes:
    if member is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    try:
        return member.read()
    except DAMAGE as error:
        raise OSError(errno.EBADMSG, f"damaged in its archive ({error})", str(path)) from None


def open_file(path: Path) -> IO[bytes]:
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
        return sorted(found[0].folders.get(found[1], ())) if found else []


def read_text(path: Path) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None


def file_stamp(path: Path) -> str | None:
    """The size, modification time and change time of a file, or of the archive that holds it.

    No program can set the change time, so an edit that restores the modification time shows too.
    """
    try:
        found = path.stat()
    except NotADirectoryError:
        return file_stamp(path.parent)
    except (OSError, ValueError):
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def row_stamps(samples: Samples) -> list[str | None]:
    """For each row, a text that changes whenever its hash may have. None if it has no file."""
    if samples.whole and samples.layout:
        files = row_stamps(samples.whole)
        return [files[n] and f"{files[n]} {checksum}" for n, checksum in samples.layout.stamps()]
    if samples.tables and isinstance(samples.location(0), bytes):
        tables = crc32(ascii([*map(file_stamp, samples.tables)]).encode())
        return [str(tables)] * len(samples)
    return [file_stamp(each) if isinstance(each, Path) else None for each in samples.locations()]
