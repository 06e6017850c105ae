"""A set's images: their hashes, their statistics, and which cannot be read."""

import heapq
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, Protocol

import numpy as np
from PIL import Image

from cleanlab_lite import executor
from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Ints, Pixels, first_equal
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import MIN_SIDE, Header, ImageFault, square
from cleanlab_lite.images.ingest import Ingestion, PixelUse
from cleanlab_lite.images.known_files import FileFacts
from cleanlab_lite.images.reading import Cut, ImagePass, Need, Network, Outputs, Read
from cleanlab_lite.images.stats import STATS_DTYPE, ImageStats
from cleanlab_lite.images.stream import Content, fetched_ahead, locations_of, read_bytes, sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import plural
from cleanlab_lite.threads import Result, in_threads

REGION_DECODE_SIDE = 1280
"""The side at which an image is decoded to cut out regions. It keeps small ones legible."""

_MIN_FOR_CLUSTER = 1000  # A judgement: fewer images take less time than workers take to start.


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
    """As `row_stamps` gave them, before the files were read."""
    first: Ints
    whole: "WholeImages"
    image_numbers: Ints
    """Each row's image among `whole`."""

    def fault(self, row: int) -> ImageFault | None:
        return self.whole.fault(int(self.image_numbers[row]))

    @abstractmethod
    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        """Yield each of `rows` that decodes, as (image_size, image_size, 3)."""

    def cuts(self, rows: Ints, image_size: int) -> tuple[int, dict[int, list[Cut]]]:
        """The side to decode at, and by its rising number what `pixels` cuts from each image."""
        cut = partial(square, side=image_size)
        return image_size, {row: [(row, cut)] for row in sorted(rows.tolist())}

    def outputs(self, network: Network, rows: Ints, image_size: int) -> Outputs:
        """Those of the network, for each of `rows` that decodes."""
        cluster = executor.cluster()
        if cluster and (len(rows) >= _MIN_FOR_CLUSTER or not network.forward):
            return self.whole.outputs_on(cluster, network, *self.cuts(rows, image_size))
        assert network.forward
        return network.forward(self.pixels(rows, image_size))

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
        """The number of pixels in each row's file, or 0 if it is no image."""
        headers = {row: self.whole.header(int(self.image_numbers[row])) for row in rows}
        return {row: math.prod(each.size) if each else 0 for row, each in headers.items()}

    def identity(self) -> list[object]:
        """All that a scan takes from the files."""
        hashes = self.whole.hashes
        faults = (self.whole.fault(row) for row, digest in enumerate(hashes) if not digest)
        return [hashes, [fault.detail for fault in faults if fault]]

    def digests(self, rows: Ints) -> list[str]:
        return [self.hashes[row] or "" for row in rows]


OverlayOf = Callable[[Images, int], Overlay | None]


class WholeImages(Images):
    """With a `use`, new images are decoded as they are read. Otherwise that waits for a need."""

    def __init__(self, samples: Samples, progress: Progress, use: PixelUse | None = None) -> None:
        self.samples, self.whole, self.image_numbers = samples, self, np.arange(len(samples))
        self._progress, self._ingestion = progress, Ingestion(samples, progress, use)
        self.side, self.stamps = self._ingestion.side, self._ingestion.stamps
        read, undecodable = self._ingestion.run()
        self.files = [each if isinstance(each, FileFacts) else None for each in read]
        self.hashes = [each.digest if each else None for each in self.files]
        self.first = first_equal(self.hashes)
        faults = (
            undecodable.get(each.digest) if isinstance(each, FileFacts) else each for each in read
        )
        self._faults = {row: fault for row, fault in enumerate(faults) if fault}

    def fault(self, row: int) -> ImageFault | None:
        return self._faults.get(int(self.first[row]))

    def header(self, row: int) -> Header | None:
        file = self.files[row]
        return file.header if file else None

    def readable_rows(self) -> Ints:
        return np.flatnonzero(~np.isin(self.first, list(self._faults)))

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        return self.each_decoded(rows, image_size, lambda _, image: square(image, image_size))

    def kept_image(self, row: int) -> Image.Image | None:
        """The image at the least side, if it has been decoded so in this run."""
        key = self.hashes[row], MIN_SIDE
        return self._ingestion.decoded.get(key) if key in self._ingestion.decoded else None

    def each_decoded(
        self, rows: Ints, side: int, convert: Callable[[int, Image.Image], Result]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each of `rows` that decodes, in rising order, with `convert` of it and its image.

        `convert` runs on the threads.
        """
        side, hashes, ingestion = max(side, MIN_SIDE), self.hashes, self._ingestion
        unmeasured = set(rows[self._stats["area"][self.first[rows]] == 0].tolist())
        kept = {row for row in rows.tolist() if (hashes[row], side) in ingestion.decoded}
        kept -= unmeasured

        def work(item: tuple[int, Content]) -> tuple[int, Any, ImageStats | None]:
            row, location = item
            if row in kept:
                return row, convert(row, ingestion.decoded.get((hashes[row], side))), None
            try:
                digest = sha256(data := read_bytes(location))
                image, stats = ingestion.decode(data, digest, side, row in unmeasured)
            except ImageFault as fault:
                return row, fault.detached(), None
            self._require_hash(row, digest)
            return row, convert(row, image), stats

        if unmeasured:
            ingestion.store.prepare()
        stored = fetched_ahead(locations_of(self.samples, set(rows.tolist()) - kept))
        items = heapq.merge(((row, None) for row in sorted(kept)), stored, key=itemgetter(0))
        for row, result, stats in in_threads(work, items):
            if isinstance(result, ImageFault):
                self._faults[int(self.first[row])] = result
                continue
            if stats is not None:
                self._stats[self.first[row]] = stats
                ingestion.add_stats(hashes[row] or "", stats)
            yield row, result
        ingestion.store.flush()

    def outputs_on(
        self, cluster: executor.Cluster, network: Network, side: int, cuts: dict[int, list[Cut]]
    ) -> Outputs:
        def note(read: Read) -> None:
            if read.facts:
                self._require_hash(read.row, read.facts.digest)
            if read.fault:
                self._faults[int(self.first[read.row])] = read.fault

        each = ImagePass(max(side, MIN_SIDE), lambda row, _: Need(False, cuts[row]), note)
        return each.run_on(cluster, locations_of(self.samples, cuts), len(cuts), network)

    def _require_hash(self, row: int, digest: str) -> None:
        if digest != self.hashes[row]:
            raise InputError(
                f"{self.samples.ids[row]} changed during the run. Run again once nothing else "
                "writes to the data. If this repeats, run `ilfb cache --clear`."
            )

    def stats(self) -> ImageStats:
        self._measure(self._unmeasured(self._stats))
        return self._stats[self.first]

    def decoded(self) -> "WholeImages":
        """Decode every image, so that all faults are known, and require most to be readable."""
        for rows in executor.passes(np.unique(self.first)):
            self._measure(np.intersect1d(rows, self._unmeasured(self._load_stats(self._stats))))
        self.require_mostly_readable()
        return self

    @cached_property
    def _stats(self) -> ImageStats:
        """By each hash's first row."""
        return self._load_stats(np.zeros(len(self.first), STATS_DTYPE))

    def _unmeasured(self, stats: ImageStats) -> Ints:
        rows = np.unique(self.first[self.readable_rows()])
        return rows[stats["area"][rows] == 0]

    def _load_stats(self, stats: ImageStats) -> ImageStats:
        rows = self._unmeasured(stats)
        for found, values in self._ingestion.store.find(self.digests(rows)):
            stats[rows[found]] = values.view(STATS_DTYPE)[:, 0]
        return stats

    def _measure(self, rows: Ints) -> None:
        if len(rows):
            with self._progress.task("Measuring", len(rows)) as advance:
                for _ in self.each_decoded(rows, self.side, lambda *_: None):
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
