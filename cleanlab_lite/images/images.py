"""A set's images: their hashes, their statistics, and which cannot be read."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from PIL import Image

from cleanlab_lite import executor
from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Ints, Pixels, first_equal
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import DecodedImage, ImageFault, decode
from cleanlab_lite.images.sources.files import row_stamps
from cleanlab_lite.images.stats import STATS_DTYPE, STATS_VERSION, ImageStats, measure
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import plural

REGION_DECODE_SIDE = 1280
"""The side at which an image is decoded to cut out regions. It keeps small ones legible."""

_STATS_PER_SHARD = 16_384


class Overlay(Protocol):
    """What is drawn over an image to show one of its rows."""

    @property
    def key(self) -> str:
        """Differs whenever the drawing does."""

    @property
    def outlines(self) -> Sequence[tuple[Corners | None, str | None]]:
        """Each row of the image: where it lies, in shares of the upright image, and its label."""

    def draw(self, image: Image.Image, side: int) -> Image.Image:
        """The row and its surroundings, at `side` pixels."""


class Images(ABC):
    """An image, or a region of one, for each row.

    Rows with one hash share all work, and `first[row]` is the earliest of them.
    """

    unit = "images"
    """What its rows are called in progress messages."""

    samples: Samples
    hashes: list[str | None]
    stamps: list[str | None]
    """As `row_stamps` gave them before the files were read."""
    first: Ints
    whole: "WholeImages"
    image_numbers: Ints
    """Each row's image among `whole`."""

    def fault(self, row: int) -> ImageFault | None:
        return self.whole.fault(int(self.image_numbers[row]))

    @abstractmethod
    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        """Yield each of `rows` that decodes, as (image_size, image_size, 3)."""

    def stats(self) -> ImageStats:
        """One record for each row, all zero where its file has a fault."""
        return self.whole.stats()[self.image_numbers]

    def overlay(self, row: int) -> Overlay | None:
        return None

    def remarks(self) -> dict[int, str]:
        """What the report says of some rows that have no fault."""
        return {}

    def readable_rows(self) -> Ints:
        """The rows with no known fault. This is final once every image has been decoded."""
        return np.flatnonzero([not self.fault(row) for row in range(len(self.first))])

    def areas(self, rows: list[int]) -> dict[int, int]:
        """The number of pixels in each row's file, or 0 if it does not decode."""
        firsts = {int(self.first[row]) for row in rows}
        found = each_image(self.samples, firsts, lambda data: math.prod(decode(data).size))
        area = {row: 0 if isinstance(pixels, ImageFault) else pixels for row, pixels in found}
        return {row: area[self.first[row]] for row in rows}

    def digests(self, rows: Ints) -> list[str]:
        return [self.hashes[row] or "" for row in rows]


class WholeImages(Images):
    """Hashes every image at once, and computes an image's statistics when it is first decoded."""

    def __init__(self, samples: Samples, progress: Progress) -> None:
        self.samples, self.whole, self.image_numbers = samples, self, np.arange(len(samples))
        self.stamps = row_stamps(samples)
        self._progress = progress
        self._stats = np.zeros(len(samples), STATS_DTYPE)
        self._store = CacheStore("traits", STATS_VERSION)
        own, read = executor.share(np.arange(len(samples))), dict[int, str | ImageFault]()
        with progress.task("Reading", len(own)) as advance:
            for row, digest in each_image(samples, own, sha256):
                read[row] = digest
                advance(1)
        read = executor.merge(read)
        self._faults = {row: each for row, each in read.items() if isinstance(each, ImageFault)}
        self.hashes = [
            None if row in self._faults else str(read[row]) for row in range(len(samples))
        ]
        self.first = first_equal(self.hashes)
        self._load_stats()

    def fault(self, row: int) -> ImageFault | None:
        return self._faults.get(int(self.first[row]))

    def readable_rows(self) -> Ints:
        return np.flatnonzero(~np.isin(self.first, list(self._faults)))

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        return self.each_decoded(rows, image_size, lambda image: image.square(image_size))

    def each_decoded(
        self, rows: Ints, side: int, convert: Callable[[DecodedImage], Any] = lambda each: each
    ) -> Iterator[tuple[int, Any]]:
        """Yield each of `rows` that decodes, in rising order. `convert` runs on the threads."""
        unmeasured = set(self.digests(rows[self._stats["area"][self.first[rows]] == 0]))

        def work(data: bytes) -> tuple[str, Any, ImageStats | None]:
            image, digest = decode(data, side), sha256(data)
            return digest, convert(image), measure(image) if digest in unmeasured else None

        if unmeasured:
            self._store.prepare()
        for count, (row, result) in enumerate(each_image(self.samples, rows, work), start=1):
            if isinstance(result, ImageFault):
                self._faults[int(self.first[row])] = result
                continue
            digest, square, stats = result
            if digest != self.hashes[row]:
                raise InputError(
                    f"{self.samples.ids[row]} changed during the run. "
                    "Run again once nothing else writes to the data."
                )
            if stats is not None:
                self._stats[self.first[row]] = stats
                self._store.add(digest, stats.reshape(1).view(np.uint8))
            if count % _STATS_PER_SHARD == 0:
                self._store.flush()
            yield row, square
        self._store.flush()

    def stats(self) -> ImageStats:
        self._measure(self._unmeasured())
        return self._stats[self.first]

    def decoded(self) -> "WholeImages":
        """Decode every image, so that all faults are known, and require most to be readable."""
        for rows in executor.passes(np.unique(self.first)):
            self._load_stats()
            self._measure(np.intersect1d(rows, self._unmeasured()))
        self.require_mostly_readable()
        return self

    def _unmeasured(self) -> Ints:
        rows = np.unique(self.first[self.readable_rows()])
        return rows[self._stats["area"][rows] == 0]

    def _load_stats(self) -> None:
        rows = self._unmeasured()
        for found, values in self._store.find(self.digests(rows)):
            self._stats[rows[found]] = values.view(STATS_DTYPE)[:, 0]

    def _measure(self, rows: Ints) -> None:
        if len(rows):
            with self._progress.task("Measuring", len(rows)) as advance:
                for _ in self.pixels(rows, 1):
                    advance(1)

    def warnings(self) -> list[str]:
        """Say what was looked at, of the files that hold more than one plain image."""
        stats, found = self._stats, []
        rows = self.first[stats["bands"][self.first] > 0]
        choices = Counter(map(tuple, np.c_[stats["bands"][rows], stats["shown"][rows]].tolist()))
        for (bands, *shown), count in choices.most_common():
            used = [str(band) for band in shown if band]
            colours = ("grey", "red and green", "red, green and blue")[len(used) - 1]
            which = f"bands {', '.join(used[:-1])} and " if used[1:] else "band "
            found.append(
                f"Of {plural(count, 'image')} with {bands} bands, the model and the page see "
                f"{which}{used[-1]}, as {colours}."
            )
        if count := int(stats["has_more_frames"][self.first].sum()):
            found.append(
                f"Of {plural(count, 'image')} with several frames or pages, the model and the page "
                "see one: the first, unless that is blank or a title."
            )
        return found

    def require_mostly_readable(self) -> None:
        """Stop if over half of the images are unreadable: a report on the rest would mislead."""
        faults = [(row, fault) for row in range(len(self.first)) if (fault := self.fault(row))]
        if 2 * len(faults) <= len(self.first):
            return
        status = Counter(fault.status for _, fault in faults).most_common(1)[0][0]
        row, fault = next(pair for pair in faults if pair[1].status == status)
        advice = (
            "A manifest's paths are relative to its own folder, or to --image-root."
            if status == "missing"
            else "Check that the data was downloaded and unpacked whole."
        )
        raise InputError(
            f"{len(faults):,} of {len(self.first):,} images cannot be read. "
            f"For example {self.samples.ids[row]}: {fault.detail}. {advice}"
        )
