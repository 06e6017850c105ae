"""Object storage. Files are downloaded into the cache once, and then read as local ones."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.archives import safe_place
from cleanlab_lite.images.stream import in_threads
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import DOWNLOADS, cache_folder, ensure_cache, replacing

Info = dict[str, Any]

_THREADS = 32  # Chosen by judgement: the threads mostly wait for the network.
_EXTRAS = {"s3": "s3", "gs": "gcs"}
# s3fs resumes a download that breaks off only if it reads the file as one stream.
_OPTIONS = {"s3": {"max_concurrency": 1}}
_VERSION_KEYS = ("size", "ETag", "etag", "md5Hash", "blob_id", "LastModified", "updated", "mtime")


def local_path(address: str) -> Path:
    scheme, _, rest = address.partition("://")
    return cache_folder().absolute().joinpath(DOWNLOADS, scheme, *safe_place(rest))


def origin_of(path: Path) -> str | None:
    """The address of which `path` is the local copy, if it is one."""
    downloads = cache_folder().absolute() / DOWNLOADS
    if downloads not in path.parents:
        return None
    scheme, *rest = path.relative_to(downloads).parts
    return f"{scheme}://{'/'.join(rest)}"


def download(address: str, progress: Progress) -> Path:
    """Bring a file, or all the files below a prefix, up to date. Returns the local copy."""
    store, target = _Store(address), local_path(address)
    with _explaining_errors(address):
        found = store.fs.find(address, detail=True)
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
    found = chain.from_iterable(in_threads(store.matches, patterns, _THREADS, _THREADS))
    return store.update([info for info in found if info["type"] == "file"], progress)


def download_each(addresses: Iterable[str], progress: Progress) -> None:
    """Bring single files up to date. One listing of each folder tells which have changed."""
    wanted = {local_path(address): address for address in addresses}
    for scheme in {address.partition(":")[0] for address in wanted.values()}:
        own = {path: each for path, each in wanted.items() if each.startswith(f"{scheme}:")}
        store = _Store(next(iter(own.values())))
        folders = {address.rpartition("/")[0] for address in own.values()}
        listed = chain.from_iterable(in_threads(store.listing, folders, _THREADS, _THREADS))
        current = store.update([info for info in listed if store.path_of(info) in own], progress)
        for path in own.keys() - set(current):
            if path.is_file():
                path.unlink()


class _Store:
    def __init__(self, address: str) -> None:
        import fsspec

        self._scheme = address.partition(":")[0]
        options = _OPTIONS.get(self._scheme, {})
        try:
            self.fs = fsspec.filesystem(self._scheme, skip_instance_cache=True, **options)
        except ImportError:
            extra = _EXTRAS.get(self._scheme)
            raise InputError(
                f"To read {address}, install ilfb with its extra: cleanlab-lite[{extra}]."
            ) from None

    def path_of(self, info: Info) -> Path:
        return local_path(f"{self._scheme}://{info['name']}")

    def matches(self, pattern: str) -> list[Info]:
        with _explaining_errors(pattern):
            return list(self.fs.glob(pattern, detail=True).values())

    def listing(self, folder: str) -> list[Info]:
        with _explaining_errors(folder), suppress(FileNotFoundError):
            return [info for info in self.fs.ls(folder, detail=True) if info["type"] == "file"]
        return []

    def update(self, infos: list[Info], progress: Progress) -> list[Path]:
        """Download those that are new or changed, and return the local paths of all."""
        paths = [self.path_of(info) for info in infos]
        stale = [i for i, p in zip(infos, paths, strict=True) if not _is_current(p, i)]
        if stale:
            ensure_cache(cache_folder() / DOWNLOADS)
            with progress.task("Downloading", len(stale), "files") as advance:
                for _ in in_threads(self._fetch, stale, _THREADS, 8 * _THREADS):
                    advance(1)
        return paths

    def _fetch(self, info: Info) -> None:
        address = f"{self._scheme}://{info['name']}"
        with replacing(local_path(address)) as new:
            with _explaining_errors(address):
                self.fs.get_file(info["name"], str(new))
                if new.stat().st_size != info["size"]:
                    raise ConnectionError("it came with another size than was listed")
            os.utime(new, (_stamp(info), _stamp(info)))


@contextmanager
def _explaining_errors(address: str) -> Iterator[None]:
    """Add advice to a store's error. Its client has already retried what is worth retrying."""
    try:
        yield
    except Exception as error:  # Each client has its own kinds of error.
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        if isinstance(error, PermissionError) or "credential" in cause.lower():
            advice = "Set up your credentials for this store, and check their rights."
        elif isinstance(error, FileNotFoundError):
            advice = "Check the address, and your credentials if it is private."
        else:
            advice = "Check the network, and run again: what was downloaded is kept."
        raise InputError(f"Cannot read {address} ({cause}). {advice}") from None


def _stamp(info: Info) -> int:
    """A hash of the remote file's version, which its download keeps as its modification time."""
    digest = hashlib.sha256(str([info.get(key) for key in _VERSION_KEYS]).encode()).digest()
    return int.from_bytes(digest[:4]) // 4 * 2  # Even, and below 2**31, to suit more file systems.


def _is_current(path: Path, info: Info) -> bool:
    if not path.is_file():
        return False
    found = path.stat()
    return int(found.st_mtime) == _stamp(info) and found.st_size == info["size"]
