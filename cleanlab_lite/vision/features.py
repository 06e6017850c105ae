"""A frozen backbone's features, computed once for each image's content."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import memmap
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.inference import run_network, shared_by_ranks
from cleanlab_lite.vision.runtime import Runtime

_SHARDS_PER_RUN = 16
_LARGEST_SHARD = 8192


@dataclass
class FeatureExtractor:
    """Extracts features through the cache. `embedded` counts the images that were not cached."""

    backbone: Backbone
    runtime: Runtime
    progress: Progress
    batch_size: int | None = None
    embedded: int = 0

    def extract(self, images: Images, rows: Ints, image_size: int) -> Floats:
        """Features (len(rows), d), which are zero for a row that turns out not to decode."""
        return shared_by_ranks(images, rows, lambda own: self._extract(images, own, image_size))

    def _extract(self, images: Images, distinct: Ints, image_size: int) -> Floats:
        store = CacheStore("features", self.backbone.identity, image_size, self.runtime.dtype)
        features = np.zeros((len(distinct), 0), np.float32)
        todo = np.ones(len(distinct), dtype=bool)

        def fill(places: Ints, values: Floats) -> None:
            nonlocal features
            if not features.shape[1]:  # Only the network's own output tells its width.
                features = memmap.zeros(len(distinct), values.shape[1])
            features[places], todo[places] = values, False

        for places, values in store.find(images.digests(distinct)):
            fill(places, values)
        missing = distinct[todo]
        if not len(missing):
            return features
        store.prepare()
        # Small shards, so that a killed run loses little.
        shard, unsaved = min(len(missing) // _SHARDS_PER_RUN, _LARGEST_SHARD), 0
        with self.progress.task(f"Embedding at {image_size} px", len(missing)) as advance:
            for done, values in run_network(
                lambda: self.backbone.build(image_size),
                self.backbone,
                images.pixels(missing, image_size),
                self.runtime,
                self.batch_size,
            ):
                fill(np.searchsorted(distinct, done), values)
                for digest, value in zip(images.digests(done), values, strict=True):
                    store.add(digest, value)
                unsaved += len(done)
                if unsaved >= shard:
                    store.flush()
                    unsaved = 0
                self.embedded += len(done)
                advance(len(done))
        store.flush()
        return features
