"""An image file's frames, and the frame that holds measurements in place of 8-bit colours."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cleanlab_lite.arrays import Floats, Pixels, blocks
from cleanlab_lite.images.rasters.scaling import Window, find_window

_SAMPLE_SIDE = 1024  # A judgement: the scale is found from at most this many rows and columns.
BLOCK_ROWS = 256  # Floats take much memory, so they are made for only this many rows at a time.
_HUGE = 1e30  # No measurement is this large. GDAL's usual no-data for floats is -3.4e38.
_OTHER_UNIT = 16  # A judgement: bands whose windows differ by this factor are in other units.

# For each orientation of TIFF and EXIF: whether to transpose, then the steps down and across.
_TURNS = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1)}
_TURNS |= {5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}


@dataclass(frozen=True)
class Raster:
    """`values` (height, width, bands) are as the file has them. Bands are counted from 0."""

    values: NDArray[Any]
    colours: tuple[int, ...] = ()
    """The bands that the file declares to be red, green and blue."""
    alpha: int | None = None
    nodata: float | None = None
    is_inverted: bool = False
    is_premultiplied: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.values.shape[1], self.values.shape[0]

    @property
    def shown(self) -> tuple[int, ...]:
        """As in QGIS, the declared colours, or else the first three bands."""
        others = (band for band in range(self.values.shape[2]) if band != self.alpha)
        return self.colours or tuple(others)[:3]

    @property
    def has_other_bands(self) -> bool:
        """Whether it is more than grey or a declared colour, with or without alpha."""
        return self.values.shape[2] > max(len(self.colours), 1) + (self.alpha is not None)

    def upright(self, orientation: int) -> "Raster":
        transposed, down, across = _TURNS.get(orientation, (0, 1, 1))
        values = self.values.swapaxes(0, 1) if transposed else self.values
        return replace(self, values=values[::down, ::across])

    def measured(self, part: NDArray[Any]) -> Floats:
        """A `part` of `values` as floats, which are NaN where it has no data."""
        with np.errstate(all="ignore"):
            floats = (np.abs(part) if part.dtype.kind == "c" else part).astype(np.float64)
            floats[~(np.abs(floats) < _HUGE)] = np.nan
            if self.nodata is not None:
                floats[part == self.nodata] = np.nan
        return floats

    def to_image(self) -> Image.Image:
        """An 8-bit image, which is black where there is no data. A missing blue is black too."""
        bands = [self.values[..., band] for band in self.shown]
        if self.values.dtype != np.uint8:
            bands = list(map(self._scaled, bands, self._windows()))
        else:  # At 8 bits, a bright colour has 255 in some bands, so all must lack data.
            has_data = self.nodata is None or np.any(np.not_equal(bands, self.nodata), axis=0)
            bands = [(~band if self.is_inverted else band) * has_data for band in bands]
        if len(bands) == 2:
            bands.append(np.zeros_like(bands[0]))
        mode = "L" if len(bands) == 1 else "RGB"
        if self.alpha is None:
            return Image.merge(mode, [*map(Image.fromarray, bands)])
        alpha = self.values[..., self.alpha]
        if alpha.dtype != np.uint8:  # Opaque may be 1, 255 or 65535.
            opaque = np.nan_to_num(alpha).max() or 1
            alpha = np.rint(np.clip(np.nan_to_num(alpha) / opaque, 0, 1) * 255).astype(np.uint8)
        channels = [*map(Image.fromarray, [*bands, alpha])]
        image = Image.merge(mode + ("a" if self.is_premultiplied else "A"), channels)
        return image.convert(f"{mode}A")

    def _windows(self) -> list[Window]:
        """One window for all the shown bands, which keeps their hue, unless their units differ."""
        across, down = (math.ceil(side / _SAMPLE_SIDE) for side in self.size)
        part, is_whole = self.values[::down, ::across], self.values.dtype.kind in "biu"
        sample = self.measured(part[..., self.shown])
        if self.alpha is not None:
            sample[part[..., self.alpha] == 0] = np.nan
        joint, count = find_window(sample, is_whole), len(self.shown)
        if count > 1 and not self.colours:
            own = [find_window(sample[..., [band]], is_whole) for band in range(count)]
            if _OTHER_UNIT * min(each.width for each in own) < joint.width:
                return own
        return [joint] * count

    def _scaled(self, band: NDArray[Any], window: Window) -> Pixels:
        scaled = np.empty(band.shape, np.uint8)
        for rows in blocks(len(band), BLOCK_ROWS):
            shares = ((self.measured(band[rows]) - window.low) / window.width).clip(0, 1)
            scaled[rows] = np.rint(255 * np.nan_to_num(1 - shares if self.is_inverted else shares))
        return scaled


Frame = Image.Image | Raster


@dataclass(frozen=True)
class ImageFile:
    """A file whose header has been read. `size` is as stored, before `orientation` turns it."""

    format: str
    size: tuple[int, int]
    orientation: int
    memory: int
    """The bytes that decoding a frame takes."""
    has_more_frames: bool
    frames: Callable[[], Iterator[Frame]]
    """Decodes each frame in turn, upright."""
    quantization: float = 0
    """For a JPEG, the mean step of its first table, which rises with the compression."""
