"""The rows of a detection set as images: each box, cut out with a little of its surroundings."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from PIL import Image

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.data.boxes.annotations import Corners, DetectionLayout
from cleanlab_lite.data.boxes.placement import Placed, place_boxes
from cleanlab_lite.data.decode import DecodedImage, ImageFault, read_header
from cleanlab_lite.data.image_stats import ImageStats
from cleanlab_lite.data.images import Images, PictureSet
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stamps import row_stamps
from cleanlab_lite.data.stream import each_image, sha256
from cleanlab_lite.progress import Progress

MARGIN = 0.12
"""Added on each side, as a share of the box. Raise DECODER_VERSION if it changes."""

DECODE_SIDE = 1280


def open_images(samples: Samples, progress: Progress) -> PictureSet:
    if isinstance(samples.layout, DetectionLayout):
        return Boxes(samples, samples.layout, progress)
    return Images(samples, progress)


def region_key(digest: str, region: object) -> str:
    """A row's hash covers its picture and its place, so that two boxes are not copies."""
    if isinstance(region, tuple):
        region = " ".join(f"{each:.5f}" for each in region)
    return sha256(f"{digest} {region}".encode()) if region else digest


def box_key(digest: str, placed: Placed) -> str:
    void = placed.broken and f"{placed.corners} {placed.broken.partition(':')[0]}"
    return region_key(digest, placed.shares or void)


def window(shares: Corners, size: tuple[int, int], margin: float = MARGIN) -> Floats:
    """A box with its margin, in pixels, cut off at the picture's edges."""
    pixels = np.multiply(shares, size * 2)
    pad = margin * np.maximum(pixels[2:] - pixels[:2], 4)
    return np.clip(pixels + np.r_[-pad, pad], 0, size * 2)


class Regions(PictureSet):
    """Row r is the part `shares[r]` of the picture `picture[r]`, or with None all of it."""

    unit = "crops"

    def __init__(self, pictures: Images, picture: Ints, shares: Sequence[Corners | None]) -> None:
        self.pictures, self.picture, self.shares = pictures, picture, shares
        digests = [pictures.hashes[number] for number in picture]
        self.hashes = [d and region_key(d, each) for d, each in zip(digests, shares, strict=True)]
        self._link_equal_rows()

    def fault(self, row: int) -> ImageFault | None:
        return self.pictures.fault(int(self.picture[row]))

    def pixels(self, rows: Ints, image_size: int) -> Iterator[tuple[int, Pixels]]:
        """Each picture is decoded once, however many of its regions are wanted."""
        ordered = sorted(rows.tolist(), key=self.picture.__getitem__)
        wanted = {int(n): list(own) for n, own in groupby(ordered, self.picture.__getitem__)}

        def cut(picture: DecodedImage, row: int) -> tuple[int, Pixels]:
            shares, size = self.shares[row], (image_size, image_size)
            box = shares and tuple(window(shares, picture.image.size))
            return row, np.asarray(picture.image.resize(size, Image.Resampling.BICUBIC, box))

        for number, picture in self.pictures.each_decoded(np.array([*wanted], int), DECODE_SIDE):
            yield from (cut(picture, row) for row in wanted[number])

    def stats(self) -> ImageStats:
        return self.pictures.stats()[self.picture]

    def decoded(self) -> "Regions":
        self.pictures.decoded()
        return self

    def share_faults(self) -> None:
        self.pictures.share_faults()

    def require_mostly_readable(self) -> None:
        self.pictures.require_mostly_readable()


class Boxes(Regions):
    """The rows of a detection set. `placed` has an item for each."""

    def __init__(self, samples: Samples, layout: DetectionLayout, progress: Progress) -> None:
        self.samples, self.layout, self.stamps = samples, layout, row_stamps(samples)
        assert samples.pictures
        pictures = Images(samples.pictures, progress)
        found = dict(each_image(pictures.samples, pictures.readable_rows(), read_header))
        headers = (found.get(number) for number in range(len(layout.pictures)))
        self.headers = [None if isinstance(each, ImageFault) else each for each in headers]
        self.placed: list[Placed] = []
        for picture, header in zip(layout.pictures, self.headers, strict=True):
            self.placed += place_boxes(picture, header, layout.format == "yolo")
        numbers = np.array([number for number, _ in layout.rows])
        super().__init__(pictures, numbers, [each.shares for each in self.placed])
        for row, each in enumerate(self.placed):
            if digest := pictures.hashes[numbers[row]]:
                self.hashes[row] = box_key(digest, each)
        self._link_equal_rows()

    def fault(self, row: int) -> ImageFault | None:
        broken = ImageFault(self.placed[row].broken or "") if self._is_void(row) else None
        return super().fault(row) or broken

    def box_rows(self) -> Ints:
        """The readable rows, but for those of pictures that have no boxes."""
        return np.array([row for row in self.readable_rows() if self.shares[row]], dtype=int)

    def outlines(self, number: int) -> list[tuple[Corners | None, str | None]]:
        rows = range(*np.searchsorted(self.picture, [number, number + 1]))
        return [(self.shares[row], self.samples.labels[row]) for row in rows]

    def _is_void(self, row: int) -> bool:
        return bool(self.placed[row].broken) and not self.placed[row].shares
