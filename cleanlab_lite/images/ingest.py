"""Make the first pass over a set, and keep what it finds.

A file that has not changed since it was last seen is not read. The executor shares out the rest.
"""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from cleanlab_lite import executor
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import MIN_SIDE, ImageFault, decode, square
from cleanlab_lite.images.decoded_images import DecodedImages
from cleanlab_lite.images.known_files import FileFacts, KnownFiles
from cleanlab_lite.images.reading import ImagePass, Need, Network, Outputs, Read
from cleanlab_lite.images.stats import STATS_VERSION, ImageStats, measure
from cleanlab_lite.images.stream import in_bucket, locations_of
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples

_SHARD_SHARE, _MIN_SHARD_SECONDS, _MAX_SHARD_ROWS = 0.25, 2, 16_384
"""A killed run loses at most this share of its time, yet a quick one writes few files."""


class PixelUse:
    """Says that a set's images will be decoded at `side`, so that the pass does so as it reads.

    A subclass has a `network`, which the pass runs on the images that it `wants`.
    """

    title = "Reading"
    network: Network | None = None

    def __init__(self, side: int = 0) -> None:
        self.side = side

    def wants(self, digest: str) -> bool:
        """Called on the threads, during `take`."""
        return False

    def take(self, outputs: Outputs, hash_of: Callable[[int], str | None]) -> None:
        deque(outputs, maxlen=0)


class Ingestion:
    """`decoded` has the images decoded so far, by hash and side, and `store` their statistics."""

    def __init__(self, samples: Samples, progress: Progress, use: PixelUse | None) -> None:
        self._samples, self._progress, self._use = samples, progress, use
        self._known = KnownFiles(samples)
        self.stamps, self.side = self._known.stamps, max(use.side if use else 0, MIN_SIDE)
        self.decoded = DecodedImages(in_memory=bool(samples and in_bucket(samples.location(0))))
        self.store = CacheStore("traits", STATS_VERSION)
        self._measured: set[str] = set()
        self._takers: dict[str, int] = {}
        self._unsaved, self._started = 0, time.monotonic()
        self._saved_at = self._started

    def run(self) -> tuple[list[FileFacts | ImageFault], dict[str, ImageFault]]:
        """Each row's facts or why it has no bytes, and by hash the images that did not decode."""
        recalled = self._known.recall()
        own = executor.share(np.arange(len(self._samples))).tolist()
        found: dict[int, FileFacts | ImageFault] = {r: recalled[r] for r in own if r in recalled}
        undecodable: dict[str, ImageFault] = {}
        if new := [row for row in own if row not in recalled]:
            self._read(new, found, undecodable)
        found = executor.merge(found)
        return [found[row] for row in range(len(self._samples))], executor.merge(undecodable)

    def decode(
        self, data: bytes, digest: str, side: int, measures: bool
    ) -> tuple[Image.Image, ImageStats | None]:
        """Threads may call this."""
        decoded = decode(data, side)
        self.decoded.add((digest, side), image := decoded.reduced(side))
        return image, measure(decoded) if measures else None

    def add_stats(self, digest: str, stats: ImageStats) -> None:
        self.store.add(digest, stats.reshape(1).view(np.uint8))
        self._count_unsaved()

    def _count_unsaved(self) -> None:
        self._unsaved += 1
        wait = max(_SHARD_SHARE * (self._saved_at - self._started), _MIN_SHARD_SECONDS)
        if self._unsaved >= _MAX_SHARD_ROWS or time.monotonic() > self._saved_at + wait:
            self._flush()

    def _flush(self) -> None:
        self.store.flush()
        self._known.flush()
        self._unsaved, self._saved_at = 0, time.monotonic()

    def _read(
        self,
        rows: list[int],
        found: dict[int, FileFacts | ImageFault],
        undecodable: dict[str, ImageFault],
    ) -> None:
        use, cluster = self._use or PixelUse(), None
        if self._use:
            cluster = executor.cluster()
            self.store.prepare()
            self._measured = self.store.hashes()

        def note(read: Read) -> None:
            advance(1)
            if read.facts is None:
                assert read.fault
                found[read.row] = read.fault
                return
            found[read.row] = read.facts
            self._known.remember(read.row, read.facts)
            if read.fault:
                undecodable[read.facts.digest] = read.fault
            if read.stats is not None:
                self.add_stats(read.facts.digest, read.stats)
            else:
                self._count_unsaved()

        def keep(digest: str, image: Image.Image) -> None:
            self.decoded.add((digest, self.side), image)

        items = self._known.checked(locations_of(self._samples, rows))
        each = ImagePass(self.side, self._need, note, keep)
        with self._progress.task(use.title, len(rows)) as advance:
            if cluster:
                outputs = each.run_on(cluster, items, len(rows), use.network)
            else:
                outputs = each.run(items, use.network and use.network.forward)
            use.take(outputs, lambda row: getattr(found[row], "digest", None))
        self._flush()
        self._measured, self._takers = set(), {}

    def _need(self, row: int, digest: str) -> Need | None:
        """On a cluster, `digest` is empty, since the file has not been read yet."""
        if (use := self._use) is None:
            return None
        is_new, is_wanted = digest not in self._measured, use.wants(digest)
        # With no room to keep it, an image that is wanted only later would be decoded twice.
        if not (is_wanted or (is_new and self.decoded.has_room)):
            return None
        if digest and self._takers.setdefault(digest, row) != row:
            return None  # Another row with these bytes is decoded.
        return Need(is_new, [(row, partial(square, side=use.side))] if is_wanted else [])
