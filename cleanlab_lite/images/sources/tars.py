"""List a tar file, and read its members in any order without keeping it open."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from cleanlab_lite.images.sources.members import Member, Place, check_expansion, member_place
from cleanlab_lite.storage import cache_folder, needing_room, scratch_file

_MAX_HEADER_BYTES = 2**20  # Room for a long name and extended attributes, by judgement.
_BLOCK_BYTES = 2**20
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def tar_members(path: Path, size: int, outer: Member | None) -> tuple[list[Member], list[str]]:
    """The files in order, and the names of the links and devices. Not for several threads at once.

    `outer` is the tar file itself, if it lies in another archive.
    """
    with outer.open() if outer else path.open("rb") as file:
        expand = compression_of(file)
        if not (expand or outer):
            return list_members(file, partial(from_file, path))
        store = _store(cache_folder())
        end = store.seek(0, os.SEEK_END)
        try:
            content = expand(file) if expand else file
            while block := content.read(_BLOCK_BYTES):
                check_expansion(path, size, store.tell() - end + len(block))
                with needing_room(f"{path} needs room to expand"):
                    store.write(block)
                    store.flush()
            store.seek(end)
            return list_members(store, partial(_from_store, store))
        except BaseException:
            with suppress(OSError):
                store.truncate(end)
            raise


def compression_of(file: IO[bytes]) -> Callable[[IO[bytes]], Any] | None:
    start = file.read(10)
    file.seek(0)
    return next((way for mark, way in _COMPRESSIONS.items() if re.match(mark, start)), None)


@cache
def _store(_cache: Path) -> IO[bytes]:
    """A compressed tar cannot be read out of order, so it is expanded at the end of this file.

    One file serves them all, since a set can have more shards than a process can have open files.
    """
    return scratch_file()


def from_file(path: Path, member: Member) -> IO[bytes]:
    with path.open("rb") as file:
        file.seek(member.at)
        return io.BytesIO(file.read(member.size))


def _from_store(store: IO[bytes], member: Member) -> IO[bytes]:
    """A map leaves the file's position alone, which threads and forked processes share."""
    if not member.size:
        return io.BytesIO()
    lead = member.at % mmap.ALLOCATIONGRANULARITY
    length, offset = lead + member.size, member.at - lead
    with mmap.mmap(store.fileno(), length, access=mmap.ACCESS_READ, offset=offset) as content:
        return io.BytesIO(content[lead:])


class _Headers:
    """A file of which only `allowed` bytes can be read. tarfile would load a header of any size."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell
        self.allowed = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        self.allowed -= size
        if size < 0 or self.allowed < 0:
            raise tarfile.ReadError(f"a header is over {_MAX_HEADER_BYTES >> 20} MiB")
        return self._file.read(size)


def list_members(
    file: IO[bytes],
    opener: Callable[[Member], IO[bytes]],
    visit: Callable[[Member], Member] = lambda member: member,
) -> tuple[list[Member], list[str]]:
    """`visit` is called as the listing passes each member, and may replace it."""
    members, skipped, latest = [], [], dict[Place, Member]()
    headers: Any = _Headers(file)
    with tarfile.open(fileobj=headers, mode="r:", encoding="utf-8") as archive:
        while info := archive.next():
            headers.allowed, place = _MAX_HEADER_BYTES, member_place(info.name)
            archive.members.clear()  # type: ignore[attr-defined]
            if info.size < 0 or archive.offset <= info.offset:
                raise tarfile.ReadError("a member has a negative size")
            if info.islnk() and (target := latest.get(member_place(info.linkname))):
                latest[place] = target._replace(name=info.name, place=place)
            elif info.isreg() and not info.issparse():
                latest[place] = visit(Member(info.name, place, info.size, opener, info.offset_data))
            else:
                if not info.isdir():
                    skipped.append(info.name)
                continue
            members.append(latest[place])
        file.seek(archive.offset)
    _require_end(file, len(members))
    return members, skipped


def _require_end(file: IO[bytes], count: int) -> None:
    """A whole tar ends in zeros. tarfile also stops, silently, at a bad header or a cut."""
    zeros = 0
    while block := file.read(_BLOCK_BYTES):
        if block.count(0) < len(block):
            raise tarfile.ReadError(
                f"after {count:,} files, a header is damaged or another tar is joined on"
            )
        zeros += len(block)
    if zeros < tarfile.BLOCKSIZE:
        raise tarfile.ReadError(f"it is cut off after {count:,} files")
