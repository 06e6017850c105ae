"""The images behind a set's rows: which can be read, their hashes, and their traits."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.data.cache import Store
from cleanlab_lite.data.decode import ImageFault, decode
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stream import each_image, sha256
from cleanlab_lite.data.traits import TRAITS, TRAITS_VERSION, Traits, measure
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress

_TRAITS_A_SHARD = 16_384

Findings = tuple[Ints, Traits, dict[int, tuple[str, str]]]


class Images:
    """Hashes every image when made. Whoever first asks for an image's pixels measures it too.

    Rows with the same bytes share all work: `first[row]` is the earliest of them.
    """

    def __init__(self, samples: Samples, progress: Progress) -> None:
        self.samples = samples
        self.hashes: list[str | None] = [None] * len(samples)
        self.first: Ints = np.arange(len(samples))
        self._progress = progress
        self._faults: dict[int, ImageFault] = {}
        self._traits = np.zeros(len(samples), TRAITS)
        self._store = Store("traits", TRAITS_VERSION)
        first_with: dict[str, int] = {}
        with progress.task("Reading", len(samples)) as advance:
            for row, digest in each_image(samples, range(len(samples)), sha256):
                if isinstance(digest, ImageFault):
                    self._faults[row] = digest
                else:
                    self.hashes[row] = digest
                    self.first[row] = first_with.setdefault(digest, row)
                advance(1)
        rows = np.array(list(first_with.values()), dtype=int)
        for found, values in self._store.find(list(first_with)):
            self._traits[rows[found]] = values.view(TRAITS)[:, 0]

    def fault(self, row: int) -> ImageFault | None:
        return self._faults.get(int(self.first[row]))

    def sound(self) -> Ints:
        """The rows with no fault so far. After `traits` or a pass over all rows, that is final."""
        return np.flatnonzero(~np.isin(self.first, list(self._faults)))

    def digests(self, rows: Ints) -> list[str]:
        return [self.hashes[row] or "" for row in rows]

    def pixels(self, rows: Ints, side: int) -> Iterator[tuple[int, Pixels]]:
        """Yield each of `rows` that decodes, in rising order, as (side, side, 3)."""
        unmeasured = set(self.digests(rows[self._traits["area"][self.first[rows]] == 0]))

        def work(data: bytes) -> tuple[str, Pixels, Traits | None]:
            picture, digest = decode(data, side), sha256(data)
            return digest, picture.square(side), measure(picture) if digest in unmeasured else None

        if unmeasured:
            self._store.prepare()
        for count, (row, result) in enumerate(each_image(self.samples, rows, work), start=1):
            if isinstance(result, ImageFault):
                self._faults[int(self.first[row])] = result
                continue
            digest, square, traits = result
            if digest != self.hashes[row]:
                raise InputError(
                    f"{self.samples.ids[row]} changed during the run. "
                    "Run again once nothing else writes to the data."
                )
            if traits is not None:
                self._traits[self.first[row]] = traits
                self._store.add(digest, traits.reshape(1).view(np.uint8))
            if count % _TRAITS_A_SHARD == 0:
                self._store.flush()
            yield row, square
        self._store.flush()

    def traits(self) -> Traits:
        """One record for each row, all zero where there is a fault."""
        rows = np.unique(self.first[self.sound()])
        rows = rows[self._traits["area"][rows] == 0]
        if len(rows):
            with self._progress.task("Measuring", len(rows)) as advance:
                for _ in self.pixels(rows, 1):
                    advance(1)
        return self._traits[self.first]

    def findings(self, rows: Ints) -> Findings:
        """What has been learnt of `rows` by decoding them, for another process to `adopt`."""
        faults = {row: (f.detail, f.status) for row, f in self._faults.items()}
        return rows, self._traits[rows], faults

    def adopt(self, findings: Findings) -> None:
        rows, traits, faults = findings
        measured = traits["area"] > 0
        self._traits[rows[measured]] = traits[measured]
        self._faults |= {row: ImageFault(*fault) for row, fault in faults.items()}

    def require_mostly_sound(self) -> None:
        """Refuse to go on if most rows are at fault, since a report on the rest would mislead."""
        faults = [(row, fault) for row in range(len(self.first)) if (fault := self.fault(row))]
        if 2 * len(faults) <= len(self.first):
            return
        status = Counter(fault.status for _, fault in faults).most_common(1)[0][0]
        row, fault = next(pair for pair in faults if pair[1].status == status)
        way_out = (
            "A manifest's paths are relative to its own folder, or to --image-root."
            if status == "missing"
            else "Check that the data was downloaded and unpacked whole."
        )
        raise InputError(
            f"{len(faults):,} of {len(self.first):,} images cannot be read. "
            f"For example {self.samples.ids[row]}: {fault.detail}. {way_out}"
        )
