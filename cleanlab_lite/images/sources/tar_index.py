"""The index of a tar file in a bucket. With it, a member takes one request, and a label none.

A tar has no list of its members, so it is read through once. The index has the contents of the
members that may be labels, then a JSON list of all members, and then the position of that list.
"""

import io
import json
from functools import partial
from typing import IO

from cleanlab_lite.images.sources.buckets import is_text
from cleanlab_lite.images.sources.members import Member, member_place
from cleanlab_lite.images.sources.remote import Object
from cleanlab_lite.images.sources.tars import compression_of, from_file, list_members

_TINY_BYTES = 64  # Room for a label in a member of any name, and for no image.
_MAX_TEXT_BYTES = 16 << 20


def streamed_members(tar: Object) -> tuple[list[Member], list[str]] | None:
    """As `tar_members` gives them. None if it is compressed, whatever its name says."""
    path = tar.kept(".index", partial(_write_index, tar))
    with path.open("rb") as file:
        end = file.seek(-8, io.SEEK_END)
        start = file.seek(int.from_bytes(file.read()))
        if (stored := json.loads(file.read(end - start))) is None:
            return None
    from_tar, from_index = partial(_from_object, tar), partial(from_file, path)
    members = [
        Member(
            name, member_place(name), size, from_tar if is_streamed else from_index, at, is_streamed
        )
        for name, size, at, is_streamed in stored["members"]
    ]
    return members, stored["skipped"]


def _write_index(tar: Object, index: IO[bytes]) -> None:
    def keep(member: Member) -> Member:
        if member.size > (_MAX_TEXT_BYTES if is_text(member.name) else _TINY_BYTES):
            return member._replace(is_streamed=True)
        at = index.tell()
        file.seek(member.at)
        index.write(file.read(member.size))
        return member._replace(at=at)

    with tar.open() as file:
        stored = None
        if not compression_of(file):
            members, skipped = list_members(file, partial(_from_object, tar), keep)
            rows = [(each.name, each.size, each.at, each.is_streamed) for each in members]
            stored = {"members": rows, "skipped": skipped}
    index.write(json.dumps(stored).encode() + index.tell().to_bytes(8))


def _from_object(tar: Object, member: Member) -> IO[bytes]:
    return io.BytesIO(tar.read(member.at, member.size))
