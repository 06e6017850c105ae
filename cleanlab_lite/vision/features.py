"""A frozen backbone's features, computed once for each image's content."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images import memmap
from cleanlab_lite.images.cache import CacheStore, Kind
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines import choose_engine
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.runtime import Runtime

_SHARDS_PER_RUN = 16
_MAX_SHARD_ROWS = 8192  # Shards are small, so that a killed run loses little.


@dataclass
class FeatureExtractor:
    """Extracts features through the cache. `embedded` counts the images that were not cached."""

    backbone: Backbone
    runtime: Runtime
    progress: Progress
    batch_size: int | None = None
    embedded: int = 0
    engine: Engine | None = None  # Chosen at the first extraction.
    title: str = "Embedding"

    def extract(self, images: Images, rows: Ints, image_size: int, patches: bool = False) -> Floats:
        """Features (len(rows), d), which are zero for a row that turns out not to decode.

        With `patches`, they are the pooled patch tokens. One pass of the backbone caches both.
        """
        if self.engine is None:
            self.engine = choose_engine(self.backbone, self.runtime, self.batch_size)
        distinct, inverse = np.unique(images.first[rows], return_inverse=True)
        key = (self.backbone.identity, image_size, self.engine.identity)
        kinds: list[Kind] = (
            ["features", "patches"] if self.backbone.has_patch_view else ["features"]
        )
        stores, view = [CacheStore(kind, *key) for kind in kinds], 1 if patches else 0
        features: Floats = np.zeros((len(distinct), 0), np.float32)
        missing = np.ones(len(distinct), dtype=bool)

        def fill(places: Ints, values: Floats) -> None:
            nonlocal features
            if not features.shape[1]:  # The width is known only when the first values arrive.
                features = memmap.zeros(len(distinct), values.shape[1])
            features[places], missing[places] = values, False

        for wanted in executor.passes(np.arange(len(distinct))):
            wanted = wanted[missing[wanted]]
            for places, values in stores[view].find(images.digests(distinct[wanted])):
                fill(wanted[places], values)
            uncached = [row for row in distinct[wanted[missing[wanted]]] if not images.fault(row)]
            for done, views in self._embed(images, uncached, image_size, stores):
                fill(np.searchsorted(distinct, done), views[view])
        in_order = np.array_equal(inverse, np.arange(len(distinct)))
        return features if in_order else memmap.take(features, inverse)

    def _embed(
        self, images: Images, rows: list[int], size: int, stores: list[CacheStore]
    ) -> Iterator[tuple[Ints, tuple[Floats, ...]]]:
        if not (rows and self.engine):
            return
        stores[0].prepare()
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


def _flush(stores: list[CacheStore]) -> None:
    """The features go last, so that a killed run never leaves them without their patch tokens."""
    for store in reversed(stores):
        store.flush()
