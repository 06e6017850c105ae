"""Decode a mask into its values, and measure what tells a broken one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cleanlab_lite.arrays import Ints
from cleanlab_lite.formats.masks.class_list import pack
from cleanlab_lite.images.decode import Header, ImageFault, decoding, open_image, room_for

VERSION = 1
"""Part of the cache's key. Raise it when the same file gives other facts."""

SIDE = 96
"""A mask is scored at this many cells a side. A region of 1% has 92 of them."""

GREY = pack(1, 1, 1)
_MAX_VALUES = 256
_MAX_BLUR, _MAX_STRAYS = 0.2, 4
"""Street scenes have a blur of up to 0.09, and from 0.24 once they are smeared."""

_MAX_MEASURED = 1024  # Rows and columns in which edges are counted. More only take longer.
_TABLE = np.dtype([("value", "<i4"), ("colour", "<i4"), ("pixels", "<i8"), ("solid", "?")])
_RECORD = np.dtype(
    [
        ("has_numbers", "?"),
        ("blur", "<f4"),
        ("table", _TABLE, _MAX_VALUES),
        ("cells", "<i4", (SIDE, SIDE)),
    ]
)


@dataclass(frozen=True)
class Values:
    """A mask's `pixels` (height, width) are numbers if it `has_numbers`, and else colours."""

    pixels: Ints
    has_numbers: bool
    palette: Ints | None = None

    def colours(self, values: Ints) -> Ints:
        if self.palette is not None:
            return self.palette[values]
        is_grey = (values >= 0) & (values < 256)
        return np.where(is_grey, values * GREY, -1) if self.has_numbers else values

    def resized(self, width: int, height: int) -> Ints:
        """By the nearest pixel, so that no new value arises."""
        down, across = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip((height, width), self.pixels.shape, strict=True)
        )
        return self.pixels[np.ix_(down, across)]


@dataclass(frozen=True)
class MaskFacts:
    """`table` has the commonest values in rising order, each with its colour and its pixels.

    A value is `solid` if it fills an area, and is not only a line between others. `blur` is the
    share of the edges that lead through such a line, as smooth resizing and JPEG leave them.
    """

    has_numbers: bool
    blur: float
    table: NDArray[Any]

    @property
    def is_smeared(self) -> bool:
        """A mask of two values gains few slopes from a light JPEG, but many stray values."""
        solid = int(self.table["solid"].sum())
        return self.blur > _MAX_BLUR or len(self.table) - solid > max(solid, _MAX_STRAYS)


def decode_mask(data: bytes) -> Values:
    """A mask that only has grey has numbers. Where it is transparent, it has 0."""
    with decoding(data):
        file = open_image(data)
        with room_for(file):
            frame = next(file.frames())
    if isinstance(frame, Image.Image) and frame.mode in ("P", "PA"):
        colours = np.reshape(frame.getpalette() or [], (-1, 3))[:256]
        palette = np.pad(_packed(colours), (0, 256 - len(colours)))
        return Values(np.asarray(frame.getchannel(0)), True, palette)
    if isinstance(frame, Image.Image):
        is_plain = frame.mode in ("L", "LA", "RGB", "RGBA")
        bands = np.atleast_3d(np.asarray(frame if is_plain else frame.convert("RGB")))
    else:
        bands = frame.values
    if bands.dtype.kind == "f" and not np.array_equal(bands, np.rint(bands)):
        raise ImageFault("its values are not whole numbers")
    if bands.shape[2] > 4:
        raise ImageFault(f"it has {bands.shape[2]} bands, where a mask has one value or one colour")
    if bands.shape[2] in (2, 4):
        bands, alpha = bands[..., :-1], bands[..., -1:]
        is_drawn_in_alpha = alpha.min() < alpha.max() and not bands.any()
        bands = alpha if is_drawn_in_alpha else bands * (alpha > 0)
    if (bands == bands[..., :1]).all():
        return Values(bands[..., 0].astype(np.int32), True)
    return Values(_packed(bands), False)


def _packed(colours: NDArray[Any]) -> Ints:
    """One number for each colour of an array (..., 3)."""
    return np.asarray(pack(*np.moveaxis(colours.astype(np.int32), -1, 0)))


def turn_of(image: Header | None, mask: Header | None) -> int:
    """The EXIF orientation to apply to a mask. Only its size can show that it needs one."""
    is_as_stored = image and mask and image.upright_size != mask.upright_size == image.size
    return image.orientation if image and is_as_stored else 1


def turned(cells: Ints, orientation: int) -> Ints:
    quarter_turns = {5: cells.T, 6: np.rot90(cells, -1), 7: cells[::-1, ::-1].T, 8: np.rot90(cells)}
    return quarter_turns.get(orientation, cells)


def measure(values: Values) -> NDArray[np.uint8]:
    """The facts and the cells, as a record of one size for the cache."""
    record, pixels = np.zeros((), _RECORD), values.pixels.astype(np.int32, copy=False)
    # Counting runs is far quicker than sorting the pixels.
    flat = pixels.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    found, of_run = np.unique(flat[starts], return_inverse=True)
    counts = np.bincount(of_run, np.diff(starts, append=len(flat)))
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_VALUES])
    table = record["table"][: len(kept)]
    table["value"], table["colour"] = found[kept], values.colours(found[kept])
    table["pixels"], table["solid"] = counts[kept], np.isin(found[kept], _inner_values(pixels))
    record["has_numbers"], record["blur"] = values.has_numbers, _blur(values)
    record["cells"] = values.resized(SIDE, SIDE)
    return record.reshape(1).view(np.uint8)


def unpack(stored: NDArray[np.uint8]) -> tuple[MaskFacts, Ints]:
    """The facts, and the values of the cells (SIDE, SIDE)."""
    record = stored.view(_RECORD)[0]
    table = record["table"][record["table"]["pixels"] > 0]
    return MaskFacts(bool(record["has_numbers"]), float(record["blur"]), table), record["cells"]


def _inner_values(pixels: Ints) -> Ints:
    """Those of pixels that equal their four neighbours, once for each run of such pixels."""
    middle = pixels[1:-1, 1:-1]
    around = pixels[:-2, 1:-1], pixels[2:, 1:-1], pixels[1:-1, :-2], pixels[1:-1, 2:]
    is_inner = np.logical_and.reduce([middle == each for each in around])
    return middle[is_inner & np.diff(is_inner, prepend=False)]


def _blur(values: Values) -> float:
    """The share of the changes of value, along rows and columns, that go on in one direction."""
    changes = slopes = 0
    for lines in (values.pixels, values.pixels.T):
        lines = lines[:: len(lines) // _MAX_MEASURED + 1].astype(np.int32)
        if not values.has_numbers:
            lines = (lines & 255) + (lines >> 8 & 255) + (lines >> 16)
        steps = np.sign(np.diff(lines, axis=1))
        changes += int(np.count_nonzero(steps))
        slopes += int(np.count_nonzero(steps[:, 1:] * steps[:, :-1] > 0))
    return slopes / max(changes, 1)
