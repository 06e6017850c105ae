"""A frozen backbone's features, computed once for each image's content."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import memmap
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.inference import run_network, shared_by_ranks
from cleanlab_lite.vision.patch_tokens import WithPatchTokens, split_views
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

    def extract(self, images: Images, rows: Ints, image_size: int, patches: bool = False) -> Floats:
        """Features (len(rows), d), which are zero for a row that turns out not to decode.

        With `patches`, they are the pooled patch tokens. One pass caches both, where a backbone
        has both, so the second view costs no further pass.
        """
        return shared_by_ranks(
            images, rows, lambda own: self._extract(images, own, image_size, patches)
        )

    def _extract(self, images: Images, distinct: Ints, image_size: int, patches: bool) -> Floats:
        key, both = (
            (self.backbone.identity, image_size, self.runtime.dtype),
            self.backbone.has_patch_view,
        )
        stores = [CacheStore("features", *key)] + [CacheStore("patches", *key)] * both
        features = np.zeros((len(distinct), 0), np.float32)
        todo = np.ones(len(distinct), dtype=bool)

        def fill(places: Ints, values: Floats) -> None:
            nonlocal features
            if not features.shape[1]:  # Only the network's own output tells its width.
                features = memmap.zeros(len(distinct), values.shape[1])
            features[places], todo[places] = values, False

        def build() -> nn.Module:
            model = self.backbone.build(image_size)
            return WithPatchTokens(model) if both else model

        for places, values in stores[patches].find(images.digests(distinct)):
            fill(places, values)
        missing = distinct[todo]
        if not len(missing):
            return features
        stores[0].prepare()
        # Small shards, so that a killed run loses little.
        shard, unsaved = min(len(missing) // _SHARDS_PER_RUN, _LARGEST_SHARD), 0
        pixels = images.pixels(missing, image_size)
        with self.progress.task(f"Embedding at {image_size} px", len(missing)) as advance:
            for done, outputs in run_network(
                build, self.backbone, pixels, self.runtime, self.batch_size
            ):
                views = split_views(outputs) if both else (outputs,)
                fill(np.searchsorted(distinct, done), views[patches])
                for store, values in zip(stores, views, strict=True):
                    for digest, value in zip(images.digests(done), values, strict=True):
                        store.add(digest, value)
                unsaved += len(done)
                if unsaved >= shard:
                    _flush(stores)
                    unsaved = 0
                self.embedded += len(done)
                advance(len(done))
        _flush(stores)
        return features


def _flush(stores: list[CacheStore]) -> None:
    """The features go last, so that a killed run never leaves them without their patch tokens."""
    for store in reversed(stores):
        store.flush()
