"""What is computed from an image, stored by the hash of its bytes.

A store is a folder of shards. Each is written whole, never changed, and named by the hash of its
own content. So runs share a store without locks, and a damaged shard is noticed when it is read.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from cleanlab_lite.arrays import Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import DECODER_VERSION
from cleanlab_lite.storage import DOWNLOADS, cache_folder, ensure_cache, file_sha256, replacing

Kind = Literal[
    "features", "patches", "texts", "predictions", "traits", "thumbnails", "pairs", "results",
    "files", "masks", "tokens",
]  # fmt: skip
"""The cache's subfolders. `traits` holds the image statistics, `pairs` their comparisons, `files`
the hashes of the files that have been read, and `tokens` the features of every patch."""

_ENGINES, SCANS = "ilfb-engines", "ilfb-scans"

_KNOWN_STARTS: dict[tuple[str, int], Ints] = {}
"""Of each shard's keys, by its name and its inode, which changes if a damaged one is written again.
A much used cache has thousands of shards, and a run asks it many times."""


def fingerprint(*parts: object) -> str:
    """A short hash of a list of settings."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def engine_file(suffix: str, *key_parts: object) -> Path:
    """Where a converted network, or the result of trying it, is kept."""
    ensure_cache(cache_folder() / _ENGINES)
    return cache_folder() / _ENGINES / f"{fingerprint(*key_parts)}{suffix}"


def cached_files() -> list[Path]:
    """The cache's own files. ILFB_CACHE may name a folder that holds others."""
    patterns = [f"{DOWNLOADS}/**/*", f"{_ENGINES}/*", f"{SCANS}/*"]
    patterns += [f"{kind}/**/*.shard" for kind in get_args(Kind)]
    return [path for each in patterns for path in cache_folder().glob(each) if path.is_file()]


class CacheStore:
    """Caches one array for each image. `key_parts` is whatever else the arrays depend on."""

    def __init__(self, kind: Kind, *key_parts: object) -> None:
        self._folder = cache_folder() / kind / fingerprint(DECODER_VERSION, *key_parts)
        self._new: dict[str, NDArray[Any]] = {}

    def find(self, hashes: Sequence[str]) -> Iterator[tuple[Ints, NDArray[Any]]]:
        """Yield positions in `hashes`, which has no repeats, with their values, shard by shard."""
        wanted = {bytes.fromhex(digest): position for position, digest in enumerate(hashes)}
        starts = np.sort(np.frombuffer(b"".join(wanted), np.uint64)[::4])
        for path in self._likely_shards(starts):
            if not wanted:
                return
            try:
                with safetensors.safe_open(path, "numpy") as shard:
                    every = shard.get_tensor("keys")
                    likely = _among(_starts(every), starts).tolist()
                    keys = {row: every[row].tobytes() for row in likely}
                    hits = [row for row, key in keys.items() if key in wanted]
                    if not hits:
                        continue
                    if file_sha256(path) != path.stem:
                        raise safetensors.SafetensorError("checksum")
                    values = shard.get_tensor("values")[hits]
            except (IndexError, OSError, ValueError, safetensors.SafetensorError):
                with suppress(OSError):  # The fault may be the machine's, as with EMFILE.
                    if file_sha256(path) != path.stem:
                        path.unlink()
                continue
            yield np.array([wanted.pop(keys[row]) for row in hits]), values

    def _likely_shards(self, starts: Ints) -> list[Path]:
        """Those that have a key with one of these sorted `starts`, or that cannot be read."""
        files = []
        with suppress(OSError):
            entries = (each for each in os.scandir(self._folder) if each.name.endswith(".shard"))
            files = sorted((each.name, each.inode()) for each in entries)
        if not (files and len(starts)):
            return []
        for name, inode in (each for each in files if each not in _KNOWN_STARTS):
            with (
                suppress(IndexError, OSError, ValueError, safetensors.SafetensorError),
                safetensors.safe_open(self._folder / name, "numpy") as shard,
            ):
                _KNOWN_STARTS[name, inode] = _starts(shard.get_tensor("keys")).copy()
        keys = [_KNOWN_STARTS.get(each, starts[:1]) for each in files]
        numbers = np.repeat(np.arange(len(files)), [*map(len, keys)])
        found = np.unique(numbers[_among(np.concatenate(keys), starts)])
        return [self._folder / files[number][0] for number in found]

    def hashes(self) -> set[str]:
        """All that the store lists. A damaged shard may fail to give some of them."""
        hashes: set[str] = set()
        for path in self._folder.glob("*.shard"):
            with (
                suppress(OSError, safetensors.SafetensorError),
                safetensors.safe_open(path, "numpy") as shard,
            ):
                hashes.update(key.tobytes().hex() for key in shard.get_tensor("keys"))
        return hashes

    def everything(self) -> dict[str, NDArray[Any]]:
        """All that the store holds, by hash. This suits a store of few, small values."""
        return self.lookup(list(self.hashes()))

    def lookup(self, hashes: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The values of those `hashes` that are stored."""
        return {
            hashes[place]: value
            for places, values in self.find(hashes)
            for place, value in zip(places, values, strict=True)
        }

    def prepare(self) -> None:
        ensure_cache(self._folder)

    def add(self, digest: str, value: NDArray[Any]) -> None:
        self._new[digest] = value

    def flush(self) -> None:
        """Write all that was added since the last flush as one shard."""
        if not self._new:
            return
        new, self._new = self._new, {}
        keys = np.frombuffer(bytes.fromhex("".join(new)), dtype=np.uint8).reshape(-1, 32)
        content = safetensors.numpy.save({"keys": keys, "values": np.stack(list(new.values()))})
        with replacing(self._folder / f"{hashlib.sha256(content).hexdigest()}.shard") as path:
            path.write_bytes(content)

    def flush_if_possible(self) -> None:
        """For values that only save time, in a command that may have no cache to write to."""
        with suppress(InputError, OSError):
            self.flush()


def _starts(keys: NDArray[np.uint8]) -> Ints:
    """The first 8 bytes of each key, as a number."""
    return keys.view(np.uint64)[:, 0]


def _among(values: Ints, rising: Ints) -> Ints:
    """The positions of those `values` that are in `rising`, which is sorted and not empty."""
    return np.flatnonzero(rising[np.searchsorted(rising, values) % len(rising)] == values)


def array_digest(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256(str([(each.shape, each.dtype) for each in arrays]).encode())
    for each in arrays:
        digest.update(np.ascontiguousarray(each).data)
    return digest.hexdigest()


def memoized(compute: Callable[[], NDArray[Any]], digest: str, *key_parts: object) -> NDArray[Any]:
    """Cache an array that depends on a whole set. `digest` and `key_parts` cover all its inputs."""
    store = CacheStore("results", digest, *key_parts)
    found = store.lookup([digest]).get(digest)
    if found is not None:
        return found
    result = compute()
    store.add(digest, result)
    store.flush_if_possible()
    return result
