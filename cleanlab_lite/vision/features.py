"""A frozen backbone's features, computed once for each image's content."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images import memmap
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.reading import Outputs
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines import choose_engine
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.runtime import Runtime

_SHARD_SHARE, _MAX_SHARD_ROWS = 0.25, 8192
"""A shard is at most this share of the work before it, so that a killed run loses little."""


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

    def while_reading(self, image_size: int) -> PixelUse:
        """Embeds and caches a set's new images as they are read. `extract` then finds them."""
        return _WhileReading(self, image_size)

    def extract(self, images: Images, rows: Ints, image_size: int, patches: bool = False) -> Floats:
        """Features (len(rows), d), which are zero for a row that turns out not to decode.

        With `patches`, they are the pooled patch tokens. One pass of the backbone caches both.
        """
        distinct, inverse = np.unique(images.first[rows], return_inverse=True)
        stores, view = self.stores(image_size), 1 if patches else 0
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
            if not uncached:
                continue
            network, title = self.chosen_engine().network(image_size), self.title_at(image_size)
            outputs = images.outputs(network, np.array(uncached), image_size)
            with self.progress.task(title, len(uncached), images.unit) as advance:
                for done, views in self.cache(outputs, images.hashes.__getitem__, image_size):
                    fill(np.searchsorted(distinct, done), views[view])
                    advance(len(done))
        in_order = np.array_equal(inverse, np.arange(len(distinct)))
        return features if in_order else memmap.take(features, inverse)

    def in_full_precision(self) -> "FeatureExtractor":
        """Its features are those that a saved model computes."""
        return replace(self, runtime=self.runtime.in_full_precision(), engine=None)

    def title_at(self, size: int) -> str:
        return f"{self.title} at {size} px"

    def chosen_engine(self) -> Engine:
        if self.engine is None:
            self.engine = choose_engine(self.backbone, self.runtime, self.batch_size)
        return self.engine

    def stores(self, size: int) -> list[CacheStore]:
        """The cache of the features, and that of the patch tokens if the backbone has them."""
        key = self.backbone.identity, size, self.chosen_engine().identity
        if self.backbone.has_patch_view:
            return [CacheStore("features", *key), CacheStore("patches", *key)]
        return [CacheStore("features", *key)]

    def cache(
        self, outputs: Outputs, hash_of: Callable[[int], str | None], size: int
    ) -> Iterator[tuple[Ints, tuple[Floats, ...]]]:
        """Yield batches of rows with their views, and cache those by the rows' hashes."""
        stores, count, saved = self.stores(size), 0, 0
        stores[0].prepare()
        for done, batch in outputs:
            views = self.chosen_engine().views(batch)
            for store, values in zip(stores, views, strict=True):
                for row, value in zip(done, values, strict=True):
                    store.add(hash_of(row) or "", value)
            count += len(done)
            if count - saved >= min(saved * _SHARD_SHARE, _MAX_SHARD_ROWS):
                _flush(stores)
                saved = count
            self.embedded += len(done)
            yield done, views
        _flush(stores)


class _WhileReading(PixelUse):
    def __init__(self, extractor: FeatureExtractor, side: int) -> None:
        super().__init__(side)
        self._extractor, self._cached, self.title = extractor, set[str](), extractor.title_at(side)
        # All ranks choose the engine together, even those with no new file.
        self.network = extractor.chosen_engine().network(side)

    def wants(self, digest: str) -> bool:
        return digest not in self._cached

    def take(self, outputs: Outputs, hash_of: Callable[[int], str | None]) -> None:
        self._cached = self._extractor.stores(self.side)[0].hashes()
        deque(self._extractor.cache(outputs, hash_of, self.side), maxlen=0)
        self._cached = set()


def _flush(stores: list[CacheStore]) -> None:
    """The features go last, so that a killed run never leaves them without their patch tokens."""
    for store in reversed(stores):
        store.flush()
