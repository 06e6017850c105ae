"""The rows of a set of masks as images. A row's hash covers its image and its mask."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.annotations import Segmentation
from cleanlab_lite.arrays import Ints, Pixels, first_equal
from cleanlab_lite.formats.detection.crops import region_key
from cleanlab_lite.images import memmap
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import Header, ImageFault
from cleanlab_lite.images.images import Images, WholeImages
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.sources.files import row_stamps
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples
from cleanlab_lite.tasks.masks import values
from cleanlab_lite.tasks.masks.drawing import MaskOverlay
from cleanlab_lite.tasks.masks.values import SIDE, MaskFacts, decode_mask, turn_of

_ROWS_PER_SHARD = 256


@dataclass(frozen=True)
class Decoded:
    """For each row: its mask's facts or why it has none, and its cells' values (n, SIDE, SIDE)."""

    facts: list[MaskFacts | ImageFault]
    cells: Ints


class Pairs(Images):
    def __init__(self, samples: Samples, progress: Progress, use: PixelUse | None = None) -> None:
        assert samples.masks
        self.samples, self.stamps, self._progress = samples, row_stamps(samples), progress
        self.whole = WholeImages(samples, progress, use)
        self.masks = WholeImages(samples.masks, progress)
        both = zip(self.whole.hashes, self.masks.hashes, strict=True)
        self.hashes = [image and region_key(image, mask) for image, mask in both]
        self.first, self.image_numbers = first_equal(self.hashes), self.whole.image_numbers

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        return self.whole.pixels(rows, image_size)

    def identity(self) -> list[object]:
        return [*super().identity(), self.masks.identity()]

    def annotation(self, row: int) -> Segmentation | None:
        return cast(Segmentation | None, self.samples.annotations[row])

    def headers(self, row: int) -> tuple[Header | None, Header | None]:
        """The image's and the mask's."""
        return self.whole.header(row), self.masks.header(row)

    def overlay(self, row: int) -> MaskOverlay:
        where, own = self.masks.samples.location(row), self.annotation(row)
        turn = turn_of(*self.headers(row))
        return MaskOverlay(where, self.masks.hashes[row], own.segments if own else None, turn)

    def decode_masks(self) -> Decoded:
        """Each distinct mask is decoded once, and then cached. A large set's cells are mapped."""
        masks, store = self.masks, CacheStore("masks", values.VERSION)
        found: dict[int, MaskFacts | ImageFault] = {}
        cells = memmap.zeros(len(self.first), SIDE * SIDE).view(np.int32).reshape(-1, SIDE, SIDE)

        def decode(data: bytes) -> tuple[str, Pixels]:
            return sha256(data), values.measure(decode_mask(data))

        store.prepare()
        for rows in executor.passes(np.unique(masks.first[masks.readable_rows()])):
            for places, stored in store.find(masks.digests(rows)):
                for row, record in zip(rows[places].tolist(), stored, strict=True):
                    found[row], cells[row] = values.unpack(record)
            new = [row for row in rows.tolist() if row not in found]
            with self._progress.task("Reading the masks", len(new)) as advance:
                for count, (row, result) in enumerate(each_image(masks.samples, new, decode), 1):
                    if isinstance(result, ImageFault):
                        found[row] = result
                    else:
                        found[row], cells[row] = values.unpack(result[1])
                        store.add(*result)
                    if count % _ROWS_PER_SHARD == 0:
                        store.flush()
                    advance(1)
            store.flush()
        for row in np.flatnonzero(masks.first != np.arange(len(cells))):
            cells[row] = cells[masks.first[row]]
        facts = [masks.fault(row) or found[first] for row, first in enumerate(masks.first.tolist())]
        return Decoded(facts, cells)
