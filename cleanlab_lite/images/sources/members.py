"""What zip and tar files have in common: members, their places, and a limit on their size."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from cleanlab_lite.errors import InputError

Place = tuple[str, ...]
"""A path below a data folder or within an archive, as its parts."""

# Limits against decompression bombs, chosen by judgement. Most image formats hardly compress.
MAX_EXPANSION = 200
_ALWAYS_ALLOWED_BYTES = 256 * 2**20
_NOT_ON_WINDOWS = re.compile(r'[\x00-\x1f\\:*?"<>|]|[. ]$')


class Member(NamedTuple):
    """A file in an archive. `at` is what the archive's `opener` needs to find it.

    One that `is_streamed` is read from a bucket, and can be pickled for another machine to read.
    """

    name: str
    place: Place
    size: int
    opener: Callable[["Member"], IO[bytes]]
    at: int
    is_streamed: bool = False

    def open(self) -> IO[bytes]:
        return self.opener(self)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()


class RemoteImage(bytes):
    """The hash of an image that is embedded in a table in a bucket. `member` fetches the image.

    Like embedded images themselves, two are equal if they have the same content.
    """

    member: Member


def safe_place(name: str, separators: str = "/\\", windows: bool = os.name == "nt") -> Place:
    """Split a name into parts that cannot lead out of a folder: `..` becomes `__`.

    On Windows, what a name cannot hold there becomes `_`, such as the colon of the drive `D:`.
    """
    parts = (name.replace("\\", "/") if "\\" in separators else name).split("/")
    parts = ["__" if part == ".." else part for part in parts if part not in ("", ".")]
    return tuple(_NOT_ON_WINDOWS.sub("_", part) for part in parts) if windows else tuple(parts)


def member_place(name: str, from_unix: bool = True) -> Place:
    """As for unzip, a backslash is a letter in a name from Unix that has a slash too."""
    return safe_place(name, "/" if from_unix and "/" in name else "/\\")


def check_expansion(path: Path, packed: int, expanded: int) -> None:
    if expanded > max(MAX_EXPANSION * packed, _ALWAYS_ALLOWED_BYTES):
        raise InputError(
            f"{path} expands to over {MAX_EXPANSION} times its size, which is the limit. If you "
            "trust it, unpack it and give the folder."
        )
