"""Read zip and tar files in place. The path `set.zip/cat/1.jpg` is a member of `set.zip`.

fsspec is not used: its tar file system gives wrong bytes when several threads read it.
"""

import io
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from threading import Lock
from zipfile import BadZipFile, ZipFile

import numpy as np

from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import file_to_map

Place = tuple[str, ...]
"""A path below a data folder or within an archive, as its parts."""

TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
DAMAGE = (EOFError, OSError, RuntimeError, ValueError, LZMAError, zlib.error, TarError, BadZipFile)
# Limits against decompression bombs, chosen by judgement. Most image formats hardly compress.
MAX_EXPANSION = 200
_ALWAYS_ALLOWED_BYTES = 256 * 2**20

_opening = Lock()


@dataclass(frozen=True)
class Member:
    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Archive:
    """`members` are in the archive's order, and `folders` has the file names in each folder."""

    members: dict[Place, Member]
    folders: dict[Place, list[str]]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", *TAR_SUFFIXES)) and path.is_file()


def containing(path: Path) -> tuple[Archive, Place] | None:
    """If `path` is an archive or lies inside one, that archive and the place within it."""
    outer = next(filter(is_archive, (path, *path.parents)), None)
    return None if outer is None else (open_archive(outer), path.relative_to(outer).parts)


def open_archive(path: Path) -> Archive:
    found = path.stat()
    with _opening:
        return _open(path.absolute(), found.st_size, found.st_mtime_ns)


def safe_place(name: str) -> Place:
    """Split a member's name into parts. `..` becomes `__`, so it cannot lead out of a folder."""
    parts = name.replace("\\", "/").split("/")
    return tuple("__" if part == ".." else part for part in parts if part not in ("", "."))


@lru_cache(maxsize=4)
def _open(path: Path, size: int, _modified: int) -> Archive:
    limit = max(MAX_EXPANSION * size, _ALWAYS_ALLOWED_BYTES)
    try:
        named = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path, limit)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{path} cannot be read as an archive ({error}). Fetch it again, or unpack it."
        ) from None
    _check_size(path, sum(member.size for member in named.values()), limit)
    members = {place: member for name, member in named.items() if (place := safe_place(name))}
    folders: dict[Place, list[str]] = {}
    for place in members:
        folders.setdefault(place[:-1], []).append(place[-1])
    return Archive(members, folders)


def _zip_members(path: Path) -> dict[str, Member]:
    archive = ZipFile(path)
    files = [info for info in archive.infolist() if not info.is_dir()]
    if any(info.flag_bits & 1 for info in files):  # The lowest bit marks encryption.
        raise InputError(f"{path} is encrypted. Unpack it, and give the folder.")
    return {info.filename: Member(info.file_size, partial(archive.read, info)) for info in files}


def _tar_members(path: Path, limit: int) -> dict[str, Member]:
    """A compressed tar cannot be read out of order, so it is expanded into a temporary file."""
    with tarfile.open(path) as archive:
        infos = []
        for info in archive:
            _check_size(path, info.offset_data + info.size, limit)
            infos.append(info)
        if isinstance(archive.fileobj, io.BufferedReader):  # It is not compressed.
            content = np.memmap(path, np.uint8, "r")
        else:
            with file_to_map(f"{path} needs room to expand") as file:
                archive.fileobj.seek(0)
                while file.tell() <= archive.offset and (block := archive.fileobj.read(2**20)):
                    file.write(block)
                file.flush()
                content = np.memmap(file, np.uint8, "r")
    members = {
        info.name: Member(info.size, content[info.offset_data :][: info.size].tobytes)
        for info in infos
        if info.isreg() and not info.issparse()
    }
    links = [info for info in infos if info.islnk() and info.linkname in members]
    return members | {link.name: members[link.linkname] for link in links}


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path} expands to over {MAX_EXPANSION} times its size, which is the limit. If you "
            "trust it, unpack it and give the folder."
        )
