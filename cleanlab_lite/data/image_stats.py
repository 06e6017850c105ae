"""Per-image statistics, from which copies and poor images are found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cleanlab_lite.arrays import Floats
from cleanlab_lite.data.decode import DecodedImage

STATS_VERSION = 4
THUMB_SIDE = 16
_MEASURE_SIDE = 128
_SHARPNESS_SIDE = 320
_BORDER_NOISE = 8

STATS_DTYPE = np.dtype(
    [
        ("area", np.float32),  # pixels in the file
        ("squareness", np.float32),  # the shorter side over the longer
        ("highlight", np.float32),  # 99th percentile of grey, 0 to 255
        ("contrast", np.float32),  # standard deviation of grey
        ("sharpness", np.float32),  # how abrupt the sharpest edges are
        ("thumb", np.uint8, (THUMB_SIDE, THUMB_SIDE, 3)),
        ("trimmed", np.uint8, (THUMB_SIDE, THUMB_SIDE)),  # grey, and without any plain border
    ]
)
ImageStats = NDArray[Any]
"""An array of `STATS_DTYPE` records."""


def measure(picture: DecodedImage) -> ImageStats:
    width, height = picture.image.size
    small = picture.image.resize((min(width, _MEASURE_SIDE), min(height, _MEASURE_SIDE)))
    grey = np.asarray(small.convert("L"), dtype=np.float32)
    contrast = grey.std()
    sharpness = _sharpness(picture.image)
    thumb = np.asarray(small.resize((THUMB_SIDE, THUMB_SIDE), Image.Resampling.BILINEAR))
    area = picture.size[0] * picture.size[1]
    trimmed = Image.fromarray(_trim(grey)).resize(thumb.shape[:2], Image.Resampling.BILINEAR)
    values = (
        area,
        min(picture.size) / max(picture.size),
        np.percentile(grey, 99),
        contrast,
        sharpness,
        thumb,
        np.asarray(trimmed).round(),
    )
    return np.array(values, dtype=STATS_DTYPE)


def _sharpness(image: Image.Image) -> float:
    """How abrupt the sharpest edges are: the Laplacian's peak over the gradient's.

    A smooth subject that is in focus has few edges, but those are abrupt. The size is about the
    largest that networks are trained on.
    """
    size = (min(image.width, _SHARPNESS_SIDE), min(image.height, _SHARPNESS_SIDE))
    grey = np.pad(np.asarray(image.convert("L").resize(size), dtype=np.float32), 1, "edge")
    up, down, left, right = grey[:-2:2, 1:-1], grey[2::2, 1:-1], grey[1:-1:2, :-2], grey[1:-1:2, 2:]
    laplacian = np.abs(up + down + left + right - 4 * grey[1:-1:2, 1:-1])
    gradient = np.sqrt((down - up) ** 2 + (right - left) ** 2) / 2
    return float(np.percentile(laplacian, 99.8) / (np.percentile(gradient, 99.8) + 3))


def _trim(grey: Floats) -> Floats:
    """Cut off the outer rows and columns that have the shade of the first pixel."""
    differs = np.abs(grey - grey[0, 0]) > _BORDER_NOISE
    rows, columns = (np.flatnonzero(differs.mean(axis=axis) > 0.05) for axis in (1, 0))
    if not (len(rows) and len(columns)):
        return grey
    return grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
