"""Open a file, whether it lies on disk or in an archive."""

import errno
import io
import os
from pathlib import Path
from typing import IO

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.archives import DAMAGE, Member, containing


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
