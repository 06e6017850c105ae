"""A frozen backbone's features for every patch of an image, through the cache."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, l2_normalize
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.vision.engines import choose_engine
from cleanlab_lite.vision.features import FeatureExtractor

_SHARD_BYTES = 1 << 24
_LEVELS = 127


class PatchTokens:
    """An image's tokens take some 200 kB even as bytes, so only a few are in memory at a time."""

    def __init__(self, extractor: FeatureExtractor, images: WholeImages, size: int) -> None:
        engine = choose_engine(extractor.backbone, extractor.runtime, extractor.batch_size)
        self._extractor, self._images, self._size = extractor, images, size
        self._engine = replace(engine, dense=True)
        self._store = CacheStore("tokens", extractor.backbone.identity, size, engine.identity)

    def prepare(self, rows: Ints) -> None:
        """Cache those of `rows` that are new."""
        self._store.prepare()
        for share in executor.passes(np.unique(self._images.first[rows])):
            known, hashes = self._store.hashes(), self._images.hashes
            for _ in self._embed([row for row in share.tolist() if hashes[row] not in known]):
                pass

    def each(self, rows: Ints) -> Iterator[tuple[int, Floats]]:
        """Yield each place in `rows`, in any order, with unit vectors (height, width, d)."""
        places = dict[int, list[int]]()
        for place, first in enumerate(self._images.first[rows].tolist()):
            places.setdefault(first, []).append(place)
        distinct = np.array([*places], int)

        def stored() -> Iterator[tuple[int, Ints]]:
            for found, values in self._store.find(self._images.digests(distinct)):
                yield from zip(distinct[found].tolist(), values, strict=True)
            yield from self._embed([*places])  # Those whose shard was damaged.

        for row, tokens in stored():
            unit = l2_normalize(tokens.reshape(-1, tokens.shape[2]).astype(np.float32))
            for place in places.pop(row):
                yield place, unit.reshape(tokens.shape)

    def _embed(self, rows: list[int]) -> Iterator[tuple[int, Ints]]:
        if not rows:
            return
        extractor, images, held = self._extractor, self._images, 0
        batches = images.outputs(self._engine.network(self._size), np.array(rows), self._size)
        with extractor.progress.task(f"Embedding patches at {self._size} px", len(rows)) as advance:
            for done, outputs in batches:
                # Only a token's direction is used, so each gets a scale of its own.
                peaks = np.abs(outputs).max(axis=3, keepdims=True) + 1e-12
                tokens = np.rint(outputs * (_LEVELS / peaks)).astype(np.int8)
                for row, own in zip(done.tolist(), tokens, strict=True):
                    self._store.add(images.hashes[row] or "", own)
                    yield row, own
                if (held := held + tokens.nbytes) > _SHARD_BYTES:
                    self._store.flush()
                    held = 0
                advance(len(done))
        self._store.flush()
