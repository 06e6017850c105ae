"""Read the PNG, PPM and JPEG 2000 files that Pillow would cut down to their highest 8 bits."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.ImageFile import ImageFile as PillowFile

from cleanlab_lite.images.rasters.raster import Frame, ImageFile, Raster

_JP2, _CODESTREAM = b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"
_SIZ = struct.Struct(">8x4I16xHB")  # A codestream's far corner, origin, bands and first depth.


def read_deep(image: PillowFile, data: bytes) -> Raster | None:
    """None unless `image`, which Pillow opened from `data`, is a PNG or PPM of 16 bits."""
    if image.format == "PNG" and data[24] == 16:
        import imagecodecs

        return _as_raster(imagecodecs.png_decode(data), may_have_alpha=True)
    if image.format == "PPM" and data[:2] == b"P6":
        _, _, start, arguments = image.tile[0]
        if isinstance(arguments, tuple) and arguments[-1] == 65535:  # Pillow scales by other tops.
            values = np.frombuffer(data, ">u2", 3 * image.width * image.height, start)
            return _as_raster(values.reshape(image.height, -1, 3), may_have_alpha=False)
    return None


def open_jpeg_2000(data: bytes) -> ImageFile | None:
    """None unless it is JPEG 2000 with more than 8 bits or 4 bands."""
    if not data.startswith((_JP2, _CODESTREAM)):
        return None
    start = data.index(_CODESTREAM, max(data.find(b"jp2c"), 0) if data.startswith(_JP2) else 0)
    right, bottom, left, top, bands, depth = _SIZ.unpack_from(data, start)
    if depth < 8 and bands <= 4:  # It is the number of bits less one, plus 128 if they are signed.
        return None

    def frames() -> Iterator[Frame]:
        import imagecodecs

        values = imagecodecs.jpeg2k_decode(data, planar=False)
        yield _as_raster(values, may_have_alpha=b"cdef" in data[:start])

    size = (right - left, bottom - top)
    return ImageFile("JPEG2000", size, 1, 4 * bands * size[0] * size[1], False, frames)


def _as_raster(values: NDArray[Any], may_have_alpha: bool) -> Raster:
    values = np.atleast_3d(values)
    bands = values.shape[2]
    alpha = bands - 1 if may_have_alpha and bands in (2, 4) else None
    return Raster(values, (0, 1, 2) if bands in (3, 4) else (), alpha)
