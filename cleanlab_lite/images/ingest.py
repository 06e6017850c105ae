"""The one pass over a set's bytes: locations in; hashes, statistics and pixels out.

A file that has not changed since it was last seen is not read. The executor shares out the rest.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from cleanlab_lite import executor
from cleanlab_lite.arrays import Pixels
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import MIN_SIDE, ImageFault, decode, square
from cleanlab_lite.images.decoded_copies import DecodedCopies
from cleanlab_lite.images.known_files import FileFacts, KnownFiles
from cleanlab_lite.images.stats import STATS_VERSION, ImageStats, measure
from cleanlab_lite.images.stream import in_threads, locations_of, read_bytes
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Location, Samples

_ROWS_PER_SHARD = 16_384


class PixelUse:
    """Says that a set's images will be decoded at `side`, so that the pass does so as it reads.

    A subclass takes the images that it `wants` straight from the pass.
    """

    title = "Reading"

    def __init__(self, side: int = 0) -> None:
        self.side = side

    def wants(self, digest: str) -> bool:
        """Called on the threads, during `take`."""
        return False

    def take(self, squares: Iterator[tuple[str, Pixels]]) -> None:
        """Use up `squares`, which are hashes with pixels (side, side, 3)."""
        deque(squares, maxlen=0)


class _Read(NamedTuple):
    row: int
    location: Location
    facts: FileFacts | None = None
    fault: ImageFault | None = None
    stats: ImageStats | None = None
    pixels: Pixels | None = None


class Ingestion:
    """`copies` has the images decoded so far, by hash and side, and `store` their statistics."""

    def __init__(self, samples: Samples, progress: Progress, use: PixelUse | None) -> None:
        self._samples, self._progress, self._use = samples, progress, use
        self._known = KnownFiles(samples)
        self.stamps, self.side = self._known.stamps, max(use.side if use else 0, MIN_SIDE)
        self.copies, self.store = DecodedCopies(), CacheStore("traits", STATS_VERSION)
        self._measured: set[str] = set()
        self._takers: dict[str, int] = {}
        self._added = 0

    def run(self) -> tuple[list[FileFacts | ImageFault], dict[str, ImageFault]]:
        """Each row's facts or why it has no bytes, and by hash the images that did not decode."""
        recalled, use = self._known.recall(), self._use or PixelUse()
        own = executor.share(np.arange(len(self._samples))).tolist()
        found: dict[int, FileFacts | ImageFault] = {r: recalled[r] for r in own if r in recalled}
        undecodable: dict[str, ImageFault] = {}

        def squares(rows: list[int]) -> Iterator[tuple[str, Pixels]]:
            with self._progress.task(use.title, len(rows)) as advance:
                for each in in_threads(self._read, locations_of(self._samples, rows)):
                    advance(1)
                    if each.facts is None:
                        assert each.fault
                        found[each.row] = each.fault
                        continue
                    found[each.row], digest = each.facts, each.facts.digest
                    self._known.remember(each.row, each.location, each.facts)
                    if each.fault:
                        undecodable[digest] = each.fault
                    if each.stats is not None:
                        self.add_stats(digest, each.stats)
                    if each.pixels is not None:
                        yield digest, each.pixels

        if new := [row for row in own if row not in recalled]:
            if self._use:
                self.store.prepare()
                self._measured = self.store.hashes()
            use.take(squares(new))
            self.store.flush()
            self._known.flush()
            self._measured, self._takers = set(), {}
        found = executor.merge(found)
        return [found[row] for row in range(len(self._samples))], executor.merge(undecodable)

    def decode(
        self, data: bytes, digest: str, side: int, measures: bool
    ) -> tuple[Image.Image, ImageStats | None]:
        """Threads may call this."""
        decoded = decode(data, side)
        self.copies.add((digest, side), image := decoded.reduced(side))
        return image, measure(decoded) if measures else None

    def add_stats(self, digest: str, stats: ImageStats) -> None:
        self.store.add(digest, stats.reshape(1).view(np.uint8))
        self._added += 1
        if self._added % _ROWS_PER_SHARD == 0:  # A killed run then loses little.
            self.store.flush()
            self._known.flush()

    def _read(self, item: tuple[int, Location]) -> _Read:
        (row, location), use, facts = item, self._use, None
        try:
            facts = FileFacts.of(data := read_bytes(location))
            if use is None:
                return _Read(row, location, facts)
            is_new, is_wanted = facts.digest not in self._measured, use.wants(facts.digest)
            # With no room to keep it, an image that is wanted only later would be decoded twice.
            is_due = is_wanted or (is_new and self.copies.has_room)
            if not is_due or self._takers.setdefault(facts.digest, row) != row:
                return _Read(row, location, facts)
            image, stats = self.decode(data, facts.digest, self.side, is_new)
            pixels = square(image, use.side) if is_wanted else None
            return _Read(row, location, facts, None, stats, pixels)
        except ImageFault as fault:
            return _Read(row, location, facts, fault.detached())
