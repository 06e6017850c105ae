"""Read zip and tar files in place. The path `set.zip/cat/1.jpg` is a member of `set.zip`.

fsspec is not used: its tar file system gives wrong bytes when several threads read it.
"""

import os
import stat
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from threading import Lock
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.members import (
    Member,
    Place,
    check_expansion,
    member_place,
)
from cleanlab_lite.images.sources.remote import Object
from cleanlab_lite.images.sources.tar_index import streamed_members
from cleanlab_lite.images.sources.tars import tar_members
from cleanlab_lite.text import as_text

TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
DAMAGE = (EOFError, OSError, RuntimeError, ValueError, LZMAError, zlib.error, TarError, BadZipFile)
_OPEN_ZIPS = 32  # Chosen by judgement, well below macOS's limit of 256 open files.
_MADE_ON_UNIX = 3  # A zip's `create_system`.
_UTF8_FLAG = 1 << 11  # Of a zip's `flag_bits`. macOS writes UTF-8 without it.

_Stamp = tuple[int, object]
"""The size, and what else changes with the file."""


@dataclass(frozen=True)
class Archive:
    """`members` are in the archive's order.

    Of several with one name, the last has that place, as after unpacking. The `replaced` ones lie
    in a hidden folder.
    """

    members: dict[Place, Member]
    replaced: list[str]
    skipped: list[str]
    """The names of the members that are no files, such as symbolic links."""
    stamp: _Stamp

    @cached_property
    def folders(self) -> dict[Place, list[str]]:
        """The file names in each folder."""
        folders: dict[Place, list[str]] = {}
        for place in self.members:
            folders.setdefault(place[:-1], []).append(place[-1])
        return folders


_opening = Lock()
_listed: dict[Path, Archive] = {}
"""Each archive is listed once, since duplicates are read from all of a set's shards in turn."""


def is_archive(path: Path) -> bool:
    is_named = path.name.lower().endswith((".zip", *TAR_SUFFIXES))
    return is_named and bool(buckets.find(path) or path.is_file())


def containing(path: Path) -> tuple[Archive, Place] | None:
    """If `path` is an archive or lies inside one, that archive and the place within it.

    A tar file in an archive is looked into as well, as for shards in a zip.
    """
    outer = next(filter(is_archive, (path, *path.parents)), None)
    if outer is None:
        return None
    archive, place = open_archive(outer), path.parts[len(outer.parts) :]
    for depth, name in enumerate(place[:-1], start=1):
        if name.lower().endswith(TAR_SUFFIXES) and place[:depth] in archive.members:
            return open_archive(outer.joinpath(*place[:depth])), place[depth:]
    return archive, place


def open_archive(path: Path) -> Archive:
    path = path.absolute()
    remote, member = buckets.find(path), None
    outer = None if remote or path.is_file() else containing(path)
    if remote:
        # Each listing opens it anew, since the cache may have been cleared meanwhile.
        stamp: _Stamp = remote.size, (remote, id(remote))
    elif outer and (member := outer[0].members.get(outer[1])):
        stamp = member.size, outer[0].stamp
    else:
        found = path.stat()
        stamp = found.st_size, (found.st_mtime_ns, found.st_ctime_ns)
    if remote and not _is_listed(path, stamp):
        _listed[path] = _list(path, stamp, remote)  # Threads may fetch several at once.
    with _opening:
        if not _is_listed(path, stamp):
            _listed[path] = _list(path, stamp, member)
        return _listed[path]


def _is_listed(path: Path, stamp: _Stamp) -> bool:
    return path in _listed and _listed[path].stamp == stamp


def skipped_warnings(names: list[str]) -> list[str]:
    warning = (
        f"Links and special files in an archive are skipped ({len(names):,}): "
        f"{listing(map(as_text, names), 3)}. To follow links, unpack it and give the folder."
    )
    return [warning] if names else []


def _members(
    path: Path, stamp: _Stamp, outer: Member | Object | None
) -> tuple[list[Member], list[str]]:
    """Of the archives in a bucket, only a plain tar is streamed. Others are copied to the cache."""
    if not isinstance(outer, Object):
        is_zip = path.suffix.lower() == ".zip"
        return _zip_members(path, stamp) if is_zip else tar_members(path, stamp[0], outer)
    if path.suffix.lower() == ".tar" and (found := streamed_members(outer)):
        return found
    copy = outer.copy()
    with _opening:
        return _members(copy, stamp, None)


def _list(path: Path, stamp: _Stamp, outer: Member | Object | None) -> Archive:
    try:
        files, skipped = _members(path, stamp, outer)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{path} cannot be read as an archive ({error}). Fetch it again, or unpack it."
        ) from None
    check_expansion(path, stamp[0], sum(member.size for member in files))
    last = {member.place: number for number, member in enumerate(files)}
    members, replaced = {}, []
    for number, member in enumerate(files):
        if not member.place:
            skipped.append(member.name)
        elif last[member.place] == number:
            members[member.place] = member
        else:
            members[(f".ilfb-replaced-{number}", *member.place)] = member
            replaced.append(member.name)
    return Archive(members, replaced, skipped, stamp)


@lru_cache(maxsize=_OPEN_ZIPS)
def _zip(path: Path, _stamp: _Stamp) -> ZipFile:
    return ZipFile(path, metadata_encoding="cp437")  # It has a character for every byte.


if hasattr(os, "register_at_fork"):  # A DataLoader's workers would share one position in a file.
    os.register_at_fork(after_in_child=_zip.cache_clear)


def _name_of(info: ZipInfo) -> str:
    """Bytes that are not UTF-8 are kept as they are in the name of a file on disk."""
    if info.flag_bits & _UTF8_FLAG:
        return info.filename
    return info.orig_filename.partition("\0")[0].encode("cp437").decode("utf-8", "surrogateescape")


def _zip_members(path: Path, stamp: _Stamp) -> tuple[list[Member], list[str]]:
    def opener(member: Member) -> IO[bytes]:
        archive = _zip(path, stamp)
        return archive.open(archive.infolist()[member.at])

    files, links = [], []
    for number, info in enumerate(_zip(path, stamp).infolist()):
        name, from_unix = _name_of(info), info.create_system == _MADE_ON_UNIX
        if info.flag_bits & 1:  # The lowest bit marks encryption.
            raise InputError(f"{path} is encrypted. Unpack it, and give the folder.")
        if from_unix and stat.S_ISLNK(info.external_attr >> 16):
            links.append(name)
        elif info.file_size or not name.endswith(("/", "\\")):
            place = member_place(name, from_unix)
            files.append(Member(name, place, info.file_size, opener, number))
    return files, links
