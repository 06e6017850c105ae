"""Show a mask over its image, beside what the model sees, with the doubtful region outlined."""

import colorsys
import io
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from cleanlab_lite.arrays import Ints, Mask, Pixels
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.stream import read_bytes, sha256
from cleanlab_lite.samples import Location
from cleanlab_lite.tasks.masks.legend import IGNORED, UNKNOWN, Legend, Segments
from cleanlab_lite.tasks.masks.values import decode_mask, measure, turned, unpack

UNKNOWN_COLOUR = (255, 0, 255)
_OPACITY = 130
_GAP = 0.01  # Of the width, between the two halves.
_GOLDEN = 0.618034


def colour_of(number: int) -> tuple[int, ...]:
    """Each class's hue lies far from those of the classes before it. None is UNKNOWN_COLOUR."""
    hue, tone = (0.8 - 0.85 * ((0.3 + number * _GOLDEN) % 1)) % 1, number % 3
    colour = colorsys.hsv_to_rgb(hue, (1, 0.55, 1)[tone], (1, 1, 0.6)[tone])
    return tuple(round(255 * each) for each in colour)


def as_png(cells: Ints | Mask) -> bytes:
    values = cells if cells.dtype == bool else cells.astype(np.min_scalar_type(cells.max()))
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, "PNG")
    return buffer.getvalue()


def from_png(content: bytes) -> Ints:
    return np.asarray(Image.open(io.BytesIO(content), formats=["PNG"])).astype(int)


@dataclass(frozen=True)
class MaskOverlay:
    """`mask` has the hash `digest`. The last three fields are a scan's, and its PNGs."""

    mask: Location
    digest: str | None
    segments: Segments
    orientation: int
    legend: Legend | None = None
    predicted: bytes | None = None
    region: bytes | None = None

    outlines = ()

    @property
    def key(self) -> str:
        parts = (
            self.digest,
            self.segments,
            self.orientation,
            self.legend,
            self.predicted,
            self.region,
        )
        return sha256(ascii(parts).encode())

    def draw(self, image: Image.Image, side: int) -> Image.Image:
        gap = round(_GAP * side)
        scale = min((side - gap) / 2 / image.width, side / 2 / image.height)
        size = max(int(image.width * scale), 1), max(int(image.height * scale), 1)
        small = image.resize(size, Image.Resampling.BICUBIC)
        # Without its own colours, the image cannot be mistaken for a class.
        grey = small.convert("L").convert("RGB")
        halves = [_painted(grey, self._classes(size)), small]
        if self.predicted:
            seen = Image.fromarray(from_png(self.predicted).astype(np.int32))
            halves[1] = _painted(grey, np.asarray(seen.resize(size, Image.Resampling.NEAREST)))
        both = Image.new("RGB", (2 * size[0] + gap, size[1]), "white")
        for at, half in enumerate(halves):
            if self.region:
                _outline(half, from_png(self.region), side)
            both.paste(half, (at * (size[0] + gap), 0))
        return both

    def _classes(self, size: tuple[int, int]) -> Ints:
        with suppress(ImageFault):
            values = decode_mask(read_bytes(self.mask))
            shown = values.resized(*(size if self.orientation == 1 else size[::-1]))
            if self.legend:
                classes = self.legend.read(unpack(measure(values))[0], shown, self.segments)
                return turned(classes, self.orientation)
        return np.full(size[::-1], IGNORED)


def _painted(image: Image.Image, classes: Ints) -> Image.Image:
    """Negative numbers index the last two colours."""
    colours: Pixels = np.zeros((max(classes.max(), 0) + 3, 4), np.uint8)
    colours[:-2] = [(*colour_of(number), _OPACITY) for number in range(len(colours) - 2)]
    colours[UNKNOWN] = (*UNKNOWN_COLOUR, 255)
    paint = Image.fromarray(colours[classes])
    return Image.alpha_composite(image.convert("RGBA"), paint).convert("RGB")


def _outline(image: Image.Image, cells: Ints, side: int) -> None:
    """A white line between black ones, which shows on any colour."""
    region = Image.fromarray((255 * cells).astype(np.uint8))
    smooth = np.asarray(region.resize(image.size, Image.Resampling.BILINEAR)) > 127
    draw, width = ImageDraw.Draw(image), 2 + side // 800
    contours, _ = cv2.findContours(smooth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for colour, own in (("black", width + 2), ("white", width)):
        for points in contours:
            draw.line([*points.ravel().tolist(), *points[0, 0].tolist()], colour, own, "curve")
