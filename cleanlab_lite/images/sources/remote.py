"""Object storage. Files are downloaded into the cache once, and then read as local ones."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.archives import safe_place
from cleanlab_lite.images.stream import in_threads
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import DOWNLOADS, cache_folder, ensure_cache, replacing

Value = TypeVar("Value")
Info = dict[str, Any]

_THREADS = 32
_RETRY_WAITS = (0.5, 2, 6)
_EXTRAS = {"s3": "s3", "gs": "gcs"}
_VERSION_KEYS = ("size", "ETag", "etag", "md5Hash", "blob_id", "LastModified", "updated", "mtime")


def local_path(address: str) -> Path:
    scheme, _, rest = address.partition("://")
    return cache_folder().absolute().joinpath(DOWNLOADS, scheme, *safe_place(rest))


def origin_of(path: Path) -> str | None:
    """The address of which `path` is the local copy, if it is one."""
    downloads = cache_folder().absolute() / DOWNLOADS
    scheme, *rest = path.relative_to(downloads).parts if downloads in path.parents else [""]
    return f"{scheme}://{'/'.join(rest)}" if scheme else None


def download(address: str, progress: Progress) -> Path:
    """Bring a file, or all the files below a prefix, up to date. Returns the local copy."""
    store, target = _Store(address), local_path(address)
    found = store.attempt(address, lambda: store.fs.find(address, detail=True))
    infos = [info for name, info in found.items() if not name.endswith("/")]
    if not infos:
        raise InputError(f"There is nothing at {address}. Check the address.")
    current = set(store.update(infos, progress))
    for path in target.rglob("*"):
        if path not in current and path.is_file() and ".ilfb-" not in str(path.relative_to(target)):
            path.unlink(missing_ok=True)
    return target


def download_matches(patterns: list[str], progress: Progress) -> list[Path]:
    store = _Store(patterns[0])

    def matches(pattern: str) -> list[Info]:
        return list(store.attempt(pattern, lambda: store.fs.glob(pattern, detail=True)).values())

    found = (info for each in in_threads(matches, patterns, _THREADS, _THREADS) for info in each)
    return store.update([info for info in found if info["type"] == "file"], progress)


def download_each(addresses: Iterable[str], progress: Progress) -> None:
    """Bring single files up to date. One listing of each folder tells which have changed."""
    wanted = {local_path(address): address for address in addresses}
    for scheme in {address.partition(":")[0] for address in wanted.values()}:
        own = {path: each for path, each in wanted.items() if each.startswith(f"{scheme}:")}
        store = _Store(next(iter(own.values())))
        folders = {address.rpartition("/")[0] for address in own.values()}
        listed = (
            i for each in in_threads(store.listing, folders, _THREADS, _THREADS) for i in each
        )
        current = store.update([info for info in listed if store.path_of(info) in own], progress)
        for path in own.keys() - set(current):
            if path.is_file():
                path.unlink()


class _Store:
    def __init__(self, address: str) -> None:
        import fsspec

        self._scheme = address.partition(":")[0]
        try:
            self.fs = fsspec.filesystem(self._scheme, skip_instance_cache=True)
        except ImportError:
            extra = _EXTRAS.get(self._scheme)
            raise InputError(
                f"To read {address}, install ilfb with its extra: cleanlab-lite[{extra}]."
            ) from None

    def path_of(self, info: Info) -> Path:
        return local_path(f"{self._scheme}://{info['name']}")

    def listing(self, folder: str) -> list[Info]:
        def files() -> list[Info]:
            try:
                return [info for info in self.fs.ls(folder, detail=True) if info["type"] == "file"]
            except FileNotFoundError:
                return []

        return self.attempt(folder, files)

    def update(self, infos: list[Info], progress: Progress) -> list[Path]:
        """Download those that are new or changed, and return the local paths of all."""
        paths = [*map(self.path_of, infos)]
        stale = [i for i, p in zip(infos, paths, strict=True) if _stored_version(p) != _version(i)]
        if stale:
            ensure_cache(cache_folder() / DOWNLOADS)
            with progress.task("Downloading", len(stale), "files") as advance:
                for _ in in_threads(self._fetch, stale, _THREADS, 8 * _THREADS):
                    advance(1)
        return paths

    def _fetch(self, info: Info) -> None:
        with replacing(self.path_of(info)) as new:

            def get() -> None:
                self.fs.get_file(info["name"], str(new))
                if new.stat().st_size != info["size"]:
                    raise ConnectionError("it came with another size than was listed")

            self.attempt(f"{self._scheme}://{info['name']}", get)
            os.utime(new, (_version(info)[0],) * 2)

    def attempt(self, address: str, work: Callable[[], Value]) -> Value:
        """Retry what may pass. Each store's client raises errors of its own kinds."""
        waits = iter(_RETRY_WAITS)
        while True:
            try:
                return work()
            except Exception as error:
                cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
                if isinstance(error, PermissionError) or "credential" in cause.lower():
                    advice = "Set up your credentials for this store, and check their rights."
                elif isinstance(error, FileNotFoundError):
                    advice = "Check the address, and your credentials if it is private."
                elif wait := next(waits, None):
                    time.sleep(wait)
                    continue
                else:
                    advice = "Check the network, and run again: what was downloaded is kept."
                raise InputError(f"Cannot read {address} ({cause}). {advice}") from None


def _version(info: Info) -> tuple[int, int]:
    """A hash of the remote version, which the copy has as its modification time, and the size."""
    digest = hashlib.sha256(str([info.get(key) for key in _VERSION_KEYS]).encode()).digest()
    return int.from_bytes(digest[:4]) >> 2 << 1, info["size"]


def _stored_version(path: Path) -> tuple[int, int] | None:
    found = path.stat() if path.is_file() else None
    return found and (int(found.st_mtime), found.st_size)
