"""A frozen backbone's features, computed once for each image's content."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.images import memmap
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines import choose_engine
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.runtime import Runtime

_SHARDS_PER_RUN = 16
_MAX_SHARD_ROWS = 8192


@dataclass
class FeatureExtractor:
    """Extracts features through the cache. `embedded` counts the images that were not cached."""

    backbone: Backbone
    runtime: Runtime
    progress: Progress
    batch_size: int | None = None
    embedded: int = 0
    engine: Engine | None = None
    """Chosen at the first extraction."""
    title: str = "Embedding"

    def extract(self, images: Images, rows: Ints, image_size: int, patches: bool = False) -> Floats:
        """Features (len(rows), d), which are zero for a row that turns out not to decode.

        With `patches`, they are the pooled patch tokens. One pass caches both, where a backbone
        has both, so the second view costs no further pass.

        """
        if self.engine is None:
            self.engine = choose_engine(self.backbone, self.runtime, self.batch_size)
        distinct, spread = np.unique(images.first[rows], return_inverse=True)
        key = (self.backbone.identity, image_size, self.engine.identity)
        stores = [CacheStore("features", *key)]
        stores += [CacheStore("patches", *key)] * self.backbone.has_patch_view
        found = _Found(np.ones(len(distinct), dtype=bool))
        for wanted in executor.passes(np.arange(len(distinct))):
            wanted = wanted[found.missing[wanted]]
            for places, values in stores[patches].find(images.digests(distinct[wanted])):
                found.add(wanted[places], values)
            missing = [
                row for row in distinct[wanted[found.missing[wanted]]] if not images.fault(row)
            ]
            for done, views in self._embed(images, missing, image_size, stores):
                found.add(np.searchsorted(distinct, done), views[patches])
        in_order = np.array_equal(spread, np.arange(len(distinct)))
        return found.values if in_order else memmap.take(found.values, spread)

    def _embed(
        self, images: Images, rows: list[int], size: int, stores: list[CacheStore]
    ) -> Iterator[tuple[Ints, tuple[Floats, ...]]]:
        if not (rows and self.engine):
            return
        stores[0].prepare()
        # Small shards, so that a killed run loses little.
        shard, unsaved = min(len(rows) // _SHARDS_PER_RUN, _MAX_SHARD_ROWS), 0
        with self.progress.task(f"{self.title} at {size} px", len(rows), images.unit) as advance:
            for done, outputs in self.engine.run(images.pixels(np.array(rows), size), size):
                views = self.engine.views(outputs)
                for store, values in zip(stores, views, strict=True):
                    for digest, value in zip(images.digests(done), values, strict=True):
                        store.add(digest, value)
                unsaved += len(done)
                if unsaved >= shard:
                    _flush(stores)
                    unsaved = 0
                self.embedded += len(done)
                advance(len(done))
                yield done, views
        _flush(stores)


@dataclass
class _Found:
    """Features that arrive in pieces. Only the first piece tells their width."""

    missing: Mask
    values: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.values = np.zeros((len(self.missing), 0), np.float32)

    def add(self, places: Ints, values: Floats) -> None:
        if not self.values.shape[1]:
            self.values = memmap.zeros(len(self.missing), values.shape[1])
        self.values[places], self.missing[places] = values, False


def _flush(stores: list[CacheStore]) -> None:
    """The features go last, so that a killed run never leaves them without their patch tokens."""
    for store in reversed(stores):
        store.flush()
