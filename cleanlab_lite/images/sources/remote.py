"""Object storage: list objects, read them, and keep in the cache what is made of one."""

import errno
import glob
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

from cleanlab_lite.errors import InputError, StoreError
from cleanlab_lite.images.sources.members import safe_place
from cleanlab_lite.storage import DOWNLOADS, cache_folder, ensure_cache, needing_room, replacing

CONNECTIONS = 32  # Chosen by judgement: they mostly wait for the network.
SHARDS_AT_ONCE = 8
_BLOCK_BYTES = 8 << 20  # A judgement: each request waits for about as long as 3 MB take.
_EXTRAS = {"s3": "s3", "gs": "gcs"}
_VERSION_KEYS = ("ETag", "etag", "md5Hash", "blob_id", "LastModified", "updated", "mtime")
_connecting = Lock()


class Object(NamedTuple):
    """`version` is its ETag, or whatever else its store changes at each write."""

    address: str
    size: int
    version: str

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        """A failure is a StoreError. It stops the run, and is never taken for a bad image."""
        end = self.size if size is None else min(start + size, self.size)
        if end <= start:
            return b""
        part = {} if end - start == self.size else {"start": start, "end": end}
        with _store(self.address) as store:
            data = store.cat_file(self.address, **part)
        if len(data) != end - start:
            raise StoreError(
                f"{self.address} changed during the run. Run again once nothing else writes to it."
            )
        return data

    def open(self, in_order: bool = True) -> IO[bytes]:
        """With `in_order`, each request reads far ahead."""
        return io.BufferedReader(_Ranges(self), _BLOCK_BYTES if in_order else 1)

    def kept(self, suffix: str, write: Callable[[IO[bytes]], object]) -> Path:
        """A file in the cache, which `write` fills once for each version of the object."""
        scheme, _, rest = self.address.partition("://")
        path = cache_folder().absolute().joinpath(DOWNLOADS, scheme, *safe_place(rest + suffix))
        # The file's time stands for the version. It is even and below 2**31, to suit any disk.
        stamp = int.from_bytes(hashlib.sha256(repr(self).encode()).digest()[:4]) // 4 * 2
        if not (path.is_file() and int(path.stat().st_mtime) == stamp):
            ensure_cache(cache_folder() / DOWNLOADS)
            with needing_room(f"{self.address} needs room"), replacing(path) as new:
                with new.open("wb") as file:
                    write(file)
                os.utime(new, (stamp, stamp))
        return path

    def copy(self) -> Path:
        starts = range(0, self.size, _BLOCK_BYTES)
        return self.kept(
            "", lambda file: file.writelines(self.read(x, _BLOCK_BYTES) for x in starts)
        )


class _Ranges(io.RawIOBase):
    """fsspec's files would ask for the size again, and their errors would pass for damage."""

    def __init__(self, source: Object) -> None:
        self._source, self._at = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._source.size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(self._at, len(buffer))
        buffer[: len(data)], self._at = data, self._at + len(data)
        return len(data)

    def readall(self) -> bytes:
        data, self._at = self._source.read(self._at), max(self._source.size, self._at)
        return data


def below(address: str) -> list[Object]:
    """The object at `address`, or all those below that prefix."""
    with _store(address) as store:
        return _objects(address, store.find(address, detail=True).values())


def in_folders(pattern: str) -> list[Object]:
    """The objects in each folder that matches."""
    if not glob.has_magic(pattern):  # `in_folder` gives an object itself, if it is no folder.
        return [each for each in in_folder(pattern) if each.address != pattern]
    with _store(pattern) as store:
        return _objects(pattern, store.glob(f"{pattern}/*", detail=True).values())


def in_folder(address: str) -> list[Object]:
    with _store(address) as store, suppress(FileNotFoundError):
        return _objects(address, store.ls(address, detail=True))
    return []


def names_in(address: str) -> list[str]:
    """Of its folders too. Empty if the user may list only a part of the bucket."""
    with _store(address) as store, suppress(FileNotFoundError, PermissionError):
        return [name.rstrip("/").rpartition("/")[2] for name in store.ls(address, detail=False)]
    return []


def reconnect() -> None:
    """The next request takes today's settings and credentials, and no listing from before."""
    _connect.cache_clear()


def _objects(address: str, infos: Any) -> list[Object]:
    scheme = address.partition(":")[0]
    return [
        Object(
            f"{scheme}://{info['name']}",
            info["size"],
            str(next(filter(None, map(info.get, _VERSION_KEYS)), "")),
        )
        for info in infos
        if info["type"] == "file" and not info["name"].endswith("/")
    ]


@cache
def _connect(scheme: str, _process: int) -> Any:
    """A forked process needs a client of its own."""
    import fsspec

    options: dict[str, Any] = {"skip_instance_cache": True, "use_listings_cache": False}
    if scheme == "s3":  # With more concurrency, s3fs asks for each object's size first.
        given = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        pool = {"max_pool_connections": CONNECTIONS} | given
        options |= {"max_concurrency": 1, "config_kwargs": pool}
    try:
        return fsspec.filesystem(scheme, **options)
    except ImportError:
        raise InputError(
            f"To read {scheme}:// addresses, install ilfb with its extra: "
            f"cleanlab-lite[{_EXTRAS.get(scheme)}]."
        ) from None


@contextmanager
def _store(address: str) -> Iterator[Any]:
    """Its errors get advice. The client has already retried what is worth retrying."""
    with _connecting:
        store = _connect(address.partition(":")[0], os.getpid())
    try:
        yield store
    except Exception as error:  # Each client has its own kinds of error.
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        if isinstance(error, PermissionError) or "credential" in cause.lower():
            advice = "Set up your credentials for this store, and check their rights."
        elif isinstance(error, FileNotFoundError):
            advice = "Check the address, and your credentials if it is private."
        else:
            advice = "Check the network, and run again. A scan goes on from where it stopped."
        raise StoreError(f"Cannot read {address} ({cause}). {advice}") from None
