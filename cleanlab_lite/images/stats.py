"""Per-image statistics, from which duplicates and poor images are found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cleanlab_lite.arrays import Pixels
from cleanlab_lite.images.decode import DecodedImage

STATS_VERSION = 7  # Part of the cache's keys. Raise it when a statistic changes.
THUMB_SIDE = 16  # A judgement: enough to align two images roughly, in 1 kB for each.
GREY_SPREAD = 2  # Between the channels, in levels. A grey JPEG's rounding gives up to this.
_MEASURE_SIDE = 128  # A judgement: brightness and contrast need little detail.
_SHARPNESS_SIDE = 320  # About the largest size that networks are trained on.
_BORDER_NOISE = 8  # In grey levels. A judgement: a plain border still has compression noise.

STATS_DTYPE = np.dtype(
    [
        ("area", np.float32),  # pixels in the file
        ("squareness", np.float32),  # the shorter side over the longer
        ("highlight", np.float32),  # 99th percentile of grey, 0 to 255
        ("contrast", np.float32),  # standard deviation of grey
        ("sharpness", np.float32),  # how abrupt the sharpest edges are
        ("thumb", np.uint8, (THUMB_SIDE, THUMB_SIDE, 3)),
        ("trimmed", np.uint8, (THUMB_SIDE, THUMB_SIDE)),  # grey, and without any plain border
        ("has_more_frames", np.uint32),
        ("bands", np.uint16),  # as in DecodedImage
        ("shown", np.uint16, 3),  # the numbers of the bands that are shown, from 1, and then zeros
        ("format", "S8"),  # Pillow's name for it
        ("quantization", np.float32),  # as in DecodedImage
        ("shadow", np.float32),  # 1st percentile of grey
    ]
)
ImageStats = NDArray[Any]
"""An array of `STATS_DTYPE` records."""


def measure(decoded: DecodedImage) -> ImageStats:
    import cv2  # Imported late, since a rescan and an export measure nothing.

    size = _at_most(decoded.image, _MEASURE_SIDE)
    small = _reduced(decoded.image, 2 * _MEASURE_SIDE)
    if size != decoded.image.size:  # Area averaging is much quicker if it exactly halves the size.
        small = cv2.resize(small, (2 * size[0], 2 * size[1]))
        small = cv2.resize(small, size, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    values = (
        decoded.size[0] * decoded.size[1],
        min(decoded.size) / max(decoded.size),
        _quantile(grey.astype(np.int16), 0.99),
        cv2.meanStdDev(grey)[1].item(),
        _sharpness(decoded.image),
        _thumb(small),
        _thumb(_trim(grey)),
        decoded.has_more_frames,
        decoded.bands,
        [*(band + 1 for band in decoded.shown), 0, 0, 0][:3],
        decoded.format,
        decoded.quantization,
        _quantile(grey.astype(np.int16), 0.01),
    )
    return np.array(values, dtype=STATS_DTYPE)


def _at_most(image: Image.Image, side: int) -> tuple[int, int]:
    return min(image.width, side), min(image.height, side)


def _reduced(image: Image.Image, side: int) -> NDArray[Any]:
    """Shrink by whole factors, to less than twice `side`."""
    return np.asarray(image.reduce((max(image.width // side, 1), max(image.height // side, 1))))


def _thumb(pixels: NDArray[Any]) -> Pixels:
    return np.asarray(Image.fromarray(pixels).resize((THUMB_SIDE,) * 2, Image.Resampling.BILINEAR))


def _quantile(values: NDArray[Any], share: float) -> float:
    place = round(share * (values.size - 1))
    return float(np.partition(values.ravel(), place)[place])


def _sharpness(image: Image.Image) -> float:
    """How abrupt the sharpest edges are: the Laplacian's peak over the gradient's.

    A smooth subject that is in focus has few edges, but those are abrupt.
    """
    import cv2

    grey, edge = _reduced(image.convert("L"), _SHARPNESS_SIDE), cv2.BORDER_REPLICATE
    grey = cv2.resize(grey, _at_most(image, _SHARPNESS_SIDE), interpolation=cv2.INTER_CUBIC)
    laplacian = np.abs(cv2.Laplacian(grey, cv2.CV_16S, borderType=edge)[::2])
    across, down = (
        cv2.Sobel(grey, cv2.CV_16S, *order, ksize=1, borderType=edge)[::2].astype(np.int32)
        for order in ((1, 0), (0, 1))
    )
    gradient = _quantile(across * across + down * down, 0.998) ** 0.5 / 2
    return _quantile(laplacian, 0.998) / (gradient + 3)


def _trim(grey: NDArray[Any]) -> NDArray[Any]:
    """Cut off the outer rows and columns that have the shade of the first pixel."""
    differs = np.abs(grey.astype(np.int16) - grey[0, 0]) > _BORDER_NOISE
    rows, columns = (
        np.flatnonzero(differs.sum(axis, np.int16) > 0.05 * differs.shape[axis]) for axis in (1, 0)
    )
    if not (len(rows) and len(columns)):
        return grey
    return grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
