"""A set's images: their hashes, their statistics, and which cannot be read."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.decode import DecodedImage, ImageFault, decode
from cleanlab_lite.data.image_stats import STATS_DTYPE, STATS_VERSION, ImageStats, measure
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stamps import row_stamps
from cleanlab_lite.data.stream import each_image, sha256
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress

_STATS_PER_SHARD = 16_384


class PictureSet(ABC):
    """A picture for each row. Rows with one hash share all work: `first[row]` is the earliest."""

    unit = "images"
    """What its rows are called in progress messages."""

    samples: Samples
    hashes: list[str | None]
    stamps: list[str | None]
    """As `stamps.row_stamps` gave them before the files were read."""
    first: Ints

    @abstractmethod
    def fault(self, row: int) -> ImageFault | None: ...

    @abstractmethod
    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        """Yield each of `rows` that decodes, as (image_size, image_size, 3)."""

    @abstractmethod
    def stats(self) -> ImageStats:
        """One record for each row, all zero where its file has a fault."""

    @abstractmethod
    def decoded(self) -> "PictureSet":
        """Decode every image, so that all faults are known, and require most to be readable."""

    @abstractmethod
    def share_faults(self) -> None:
        """Learn of the faults that other ranks have met."""

    @abstractmethod
    def require_mostly_readable(self) -> None:
        """Stop if over half of the images are unreadable: a report on the rest would mislead."""

    def readable_rows(self) -> Ints:
        """The rows with no known fault. This is final once every image has been decoded."""
        return np.flatnonzero([not self.fault(row) for row in range(len(self.first))])

    def digests(self, rows: Ints) -> list[str]:
        return [self.hashes[row] or "" for row in rows]

    def _link_equal_rows(self) -> None:
        seen: dict[str, int] = {}
        self.first = np.array(
            [seen.setdefault(h, r) if h else r for r, h in enumerate(self.hashes)]
        )


class Images(PictureSet):
    """Hashes every image at once, and computes an image's statistics when it is first decoded."""

    def __init__(self, samples: Samples, progress: Progress) -> None:
        self.samples = samples
        self.stamps = row_stamps(samples)
        self.hashes = [None] * len(samples)
        self._progress = progress
        self._faults: dict[int, ImageFault] = {}
        self._stats = np.zeros(len(samples), STATS_DTYPE)
        self._store = CacheStore("traits", STATS_VERSION)
        own = range(len(samples))[ranks.local_slice()]
        with progress.task("Reading", len(own)) as advance:
            for row, digest in each_image(samples, own, sha256):
                if isinstance(digest, ImageFault):
                    self._faults[row] = digest
                else:
                    self.hashes[row] = digest
                advance(1)
        for rank, hashes in enumerate(ranks.all_gather(self.hashes[ranks.local_slice()])):
            self.hashes[rank :: ranks.world_size()] = hashes
        self.share_faults()
        self._link_equal_rows()
        self._load_stats()

    def fault(self, row: int) -> ImageFault | None:
        return self._faults.get(int(self.first[row]))

    def readable_rows(self) -> Ints:
        return np.flatnonzero(~np.isin(self.first, list(self._faults)))

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        return self.each_decoded(rows, image_size, lambda picture: picture.square(image_size))

    def each_decoded(
        self, rows: Ints, side: int, convert: Callable[[DecodedImage], Any] = lambda each: each
    ) -> Iterator[tuple[int, Any]]:
        """Yield each of `rows` that decodes, in rising order. `convert` runs on the threads."""
        unmeasured = set(self.digests(rows[self._stats["area"][self.first[rows]] == 0]))

        def work(data: bytes) -> tuple[str, Any, ImageStats | None]:
            picture, digest = decode(data, side), sha256(data)
            return digest, convert(picture), measure(picture) if digest in unmeasured else None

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

    def decoded(self) -> "Images":
        """The ranks share the work, and pass the statistics through the cache."""
        self._measure((rows := self._unmeasured())[rows % ranks.world_size() == ranks.rank()])
        self.share_faults()
        self._load_stats()
        self._measure(self._unmeasured())
        self.require_mostly_readable()
        return self

    def share_faults(self) -> None:
        for faults in ranks.all_gather({r: (f.detail, f.status) for r, f in self._faults.items()}):
            self._faults |= {row: ImageFault(*fault) for row, fault in faults.items()}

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

    def require_mostly_readable(self) -> None:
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
