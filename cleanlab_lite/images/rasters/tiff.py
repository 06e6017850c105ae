"""Read a TIFF's pages and bands as its tags, and those of GDAL, ImageJ and OME, describe them."""

import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from cleanlab_lite.images.rasters.raster import Frame, ImageFile, Raster

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GDAL_COLOUR = re.compile(r'<Item name="COLORINTERP" sample="(\d+)"[^>]*>(\w+)<')
_MIN_OPAQUE = 0.05  # A judgement: of the pixels that a real alpha shows, this share is opaque.
_MAX_RIM = 0.05  # A judgement: it half shows no more pixels than it hides, plus this share of all.


class _Part(NamedTuple):
    """Frames that are decoded together. `read` gives (frames, height, width, bands)."""

    page: Any
    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]


def open_tiff(data: bytes) -> ImageFile | None:
    """None for the rare kinds that only Pillow converts, such as Lab."""
    tiff = TiffFile(io.BytesIO(data), _multifile=False)  # OME's metadata can name other files.
    if not len(tiff.pages):
        raise ValueError("the TIFF has no page: it may be truncated")
    if not _is_read(tiff.pages.first):
        return None
    parts = _pages(tiff)
    with suppress(Exception):  # tifffile raises many kinds of error on a description of other data.
        parts = _arrays(tiff, parts) or parts

    def frames() -> Iterator[Frame]:
        for page, _, read in parts:
            if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
                raise ValueError("the file is truncated")
            yield from (_as_frame(values, page) for values in read())

    page, (count, height, width, _), _ = parts[0]
    memory = max(
        max(math.prod(each.shape), math.prod(each.page.chunks)) * each.page.dtype.itemsize
        for each in parts
    )
    more = count > 1 or len(parts) > 1
    return ImageFile("TIFF", (width, height), _orientation(page), memory, more, frames)


def _is_read(page: Any) -> bool:
    is_jpeg = page.compression == COMPRESSION.JPEG
    is_planar_colour = page.planarconfig == 2 and page.photometric not in _GREYS
    if page.compression == COMPRESSION.OJPEG or (is_jpeg and is_planar_colour):
        return False
    if page.photometric == PHOTOMETRIC.YCBCR:
        return is_jpeg  # Its decoder gives RGB.
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return page.bitspersample == 8 and page.samplesperpixel == 4 and not is_jpeg
    return page.photometric in (*_GREYS, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)


def _pages(tiff: Any) -> list[_Part]:
    """A part for each page, without the overviews and GDAL's masks."""

    def read(page: Any) -> NDArray[Any]:
        values = np.moveaxis(page.asarray(squeeze=False, maxworkers=1), 0, 3)
        return values.reshape(*values.shape[:3], -1)

    pages = [page.aspage() for page in tiff.pages]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    shapes = ((*page.shaped[1:4], page.samplesperpixel) for page in pages)
    return [_Part(p, shape, partial(read, p)) for p, shape in zip(pages, shapes, strict=True)]


def _arrays(tiff: Any, pages: list[_Part]) -> list[_Part]:
    """A part for each array that the metadata describes, or none if each page is a frame.

    An editor may have kept the description of the file that it opened, so that must fit `pages`.
    """
    described = tiff.is_imagej or tiff.is_ome or tiff.is_shaped or tiff.is_lsm
    series = [each for each in tiff.series if not each.keyframe.is_reduced] if described else []
    if not any("C" in _axes(each) or each.is_truncated for each in series):
        return []
    # A "truncated" array has the tags of its first page alone, and the other pages follow it.
    tagged = sum(each.keyframe.size if each.is_truncated else each.size for each in series)
    ends = (each.dataoffset + each.nbytes for each in series if each.is_truncated)
    if (
        tagged != sum(each.page.size for each in pages)
        or max(ends, default=0) > tiff.filehandle.size
    ):
        return []

    def part(array: Any) -> _Part:
        axes = _axes(array)
        place = [{"Y": 1, "X": 2, "C": 3, "S": 3}.get(axis, 0) for axis in axes]
        sizes = list(zip(place, array.shape, strict=True))
        shape = tuple(math.prod(size for at, size in sizes if at == n) for n in range(4))
        order = np.argsort(place, kind="stable")
        return _Part(
            array.keyframe,
            shape,
            lambda: array.asarray(maxworkers=1).transpose(order).reshape(shape),
        )

    return [*map(part, series)]


def _axes(array: Any) -> str:
    """tifffile, and so scikit-image, saves (height, width, bands) as a page for each row.

    It names no axes, so a last axis is taken for bands if it is the shortest, or follows a square.
    """
    if array.kind == "shaped" and re.fullmatch("Q+YX", array.axes):
        height, width, last = array.shape[-3:]
        if last < min(height, width) or height == width != last:
            return f"{array.axes[:-3]}YXC"
    return array.axes


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _as_frame(values: NDArray[Any], page: Any) -> Frame:
    """An image if the values are plain 8-bit colours, and otherwise a raster."""
    raster = Raster(values).upright(_orientation(page))
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return Image.frombytes("CMYK", raster.size, raster.values.tobytes())
    if page.photometric == PHOTOMETRIC.PALETTE:
        indices, colours = raster.values[..., 0].astype(np.uint16), page.colormap.T
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        colours[np.arange(len(colours)) == _nodata(page)] = 0
        return Image.fromarray(colours[indices])
    if isinstance(page.bitspersample, int) and page.bitspersample < 8:
        step = 255 // (2**page.bitspersample - 1)
        raster = Raster(raster.values * np.uint8(step))
    raster = _with_tags(raster, page)
    is_plain = raster.values.dtype == np.uint8 and not (raster.has_other_bands or raster.nodata)
    return raster.to_image() if is_plain else raster


def _with_tags(raster: Raster, page: Any) -> Raster:
    bands, extras = raster.values.shape[2], page.extrasamples
    items = _GDAL_COLOUR.findall(str(page.tags.valueof("GDAL_METADATA", "")))
    named = {name.lower(): int(band) for band, name in items if int(band) < bands}
    colours = tuple(named[name] for name in ("red", "green", "blue") if name in named)
    if len(colours) < 3:
        colours = () if page.photometric in _GREYS or bands < 3 else (0, 1, 2)
    alphas = (bands - len(extras) + at for at, kind in enumerate(extras) if kind in _ALPHAS)
    alpha = next(alphas, named.get("alpha"))
    return replace(
        raster,
        colours=colours,
        alpha=alpha if alpha and _is_alpha(raster.values[..., alpha]) else None,
        nodata=_nodata(page),
        # A page without this tag is read by tifffile as white at zero, and by GDAL as black.
        is_inverted=page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE,
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in extras,
    )


def _nodata(page: Any) -> float | None:
    with suppress(ValueError):
        return float(str(page.tags.valueof("GDAL_NODATA")))
    return None


def _is_alpha(band: NDArray[Any]) -> bool:
    """GDAL and tifffile tag any fourth band as alpha by default, even the near-infrared."""
    band = np.nan_to_num(band)
    top, visible = band.max(), np.count_nonzero(band)
    if top <= 0 or (top < 255 and band.dtype.kind != "f"):  # Such as 0 and 1 for clouds.
        return False
    opaque, hidden = np.count_nonzero(band == top), band.size - visible
    return bool(
        opaque >= _MIN_OPAQUE * visible and visible - opaque <= hidden + _MAX_RIM * band.size
    )
