"""The rows of a detection set as images: each box, cut out with a little of its surroundings."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from PIL import Image

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Ints, Pixels, first_equal
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.drawing import BoxOverlay
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.detection.placement import Placed, place_boxes, window
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.images import REGION_DECODE_SIDE, Images, WholeImages
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.reading import Cut
from cleanlab_lite.images.sources.files import row_stamps
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples


def region_key(digest: str, region: object) -> str:
    """A row's hash covers its image and its place, so that two boxes are not duplicates."""
    if isinstance(region, tuple):
        region = " ".join(f"{each:.5f}" for each in region)
    return sha256(f"{digest} {region}".encode()) if region else digest


def box_key(digest: str, placed: Placed) -> str:
    """A box that cannot be cropped is known by its corners and the kind of its fault."""
    fault = f"{placed.corners} {placed.broken.partition(':')[0]}" if placed.broken else None
    return region_key(
        f"{digest} proposed" if placed.is_proposed else digest, placed.shares or fault
    )


class Regions(Images):
    """Row r is the part `shares[r]` of the image `numbers[r]`. None means the whole image."""

    unit = "crops"

    def __init__(self, whole: WholeImages, numbers: Ints, shares: Sequence[Corners | None]) -> None:
        self.whole, self.image_numbers, self.shares = whole, numbers, shares
        regions = zip((whole.hashes[number] for number in numbers), shares, strict=True)
        self.hashes = [region_key(digest, own) if digest else None for digest, own in regions]
        self.first = first_equal(self.hashes)

    def cuts(self, rows: Ints, image_size: int) -> tuple[int, dict[int, list[Cut]]]:
        ordered = sorted(rows.tolist(), key=self.image_numbers.__getitem__)
        return REGION_DECODE_SIDE, {
            int(number): [(row, partial(_crop, self.shares[row], image_size)) for row in own]
            for number, own in groupby(ordered, self.image_numbers.__getitem__)
        }

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        """Each image is decoded once, however many of its regions are wanted."""
        side, cuts = self.cuts(rows, image_size)
        for number, image in self.whole.each_decoded(np.array([*cuts], int), side, lambda _, x: x):
            yield from ((row, cut(image)) for row, cut in cuts[number])


def _crop(shares: Corners | None, side: int, image: Image.Image) -> Pixels:
    box = tuple(window(shares, image.size)) if shares else None
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, box))


class Boxes(Regions):
    """The rows of a detection set. `placed` has an item for each."""

    def __init__(
        self,
        samples: Samples,
        progress: Progress,
        decodes: bool = False,
        whole: WholeImages | None = None,
    ) -> None:
        """`whole` are the images, if they have been read already."""
        layout = samples.layout
        assert samples.whole and isinstance(layout, DetectionLayout)
        self.samples, self.layout, self.stamps = samples, layout, row_stamps(samples)
        use = PixelUse(REGION_DECODE_SIDE) if decodes else None
        whole = whole or WholeImages(samples.whole, progress, use)
        self.headers = [*map(whole.header, range(len(layout.images)))]
        self.placed: list[Placed] = []
        for image, header in zip(layout.images, self.headers, strict=True):
            self.placed += place_boxes(image, header, layout.relative)
        numbers = np.array([number for number, _ in layout.rows])
        super().__init__(whole, numbers, [each.shares for each in self.placed])
        for row, each in enumerate(self.placed):
            if digest := whole.hashes[numbers[row]]:
                self.hashes[row] = box_key(digest, each)
        self.first = first_equal(self.hashes)

    def fault(self, row: int) -> ImageFault | None:
        placed = self.placed[row]
        has_no_crop = placed.broken and not placed.shares
        return super().fault(row) or (ImageFault(placed.broken or "") if has_no_crop else None)

    def identity(self) -> list[object]:
        own = self.whole.samples
        return [*super().identity(), self.placed, self.layout.rows, own.ids, own.splits, own.groups]

    def require_mostly_placed(self) -> None:
        """Stop if most boxes are broken. They are misread, and an export would drop them."""
        boxes = [row for row, box in enumerate(self.samples.annotations) if box]
        broken = [row for row in boxes if self.placed[row].broken and not self.placed[row].shares]
        broken = [row for row in broken if not self.placed[row].is_repeat]
        if 2 * len(broken) > len(boxes):
            unit = "shares of the image, from 0 to 1" if self.layout.relative else "pixels"
            raise InputError(
                f"{len(broken):,} of {len(boxes):,} boxes are broken. For example "
                f"{self.samples.ids[broken[0]]} {self.placed[broken[0]].broken}. Check that "
                f"their numbers are {unit}, and in this format's order."
            )

    def box_rows(self) -> Ints:
        """The readable rows that are boxes. An image with no boxes has a row that is not."""
        return np.array([row for row in self.readable_rows() if self.shares[row]], dtype=int)

    def rows_of(self, number: int) -> range:
        """The rows of one image."""
        return range(*np.searchsorted(self.image_numbers, [number, number + 1]))

    def overlay(self, row: int) -> BoxOverlay:
        number, k = self.layout.rows[row]
        outlines = [(self.placed[r].outline, self.samples.labels[r]) for r in self.rows_of(number)]
        return BoxOverlay(outlines, k)

    def remarks(self) -> dict[int, str]:
        empty = (row for row, box in enumerate(self.samples.annotations) if box is None)
        return dict.fromkeys(empty, "an image with no boxes")
