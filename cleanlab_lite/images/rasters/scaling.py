"""Choose which values of a deep image are shown as black and as white.

A file seldom says what range it uses. An image that fills much of a usual range is shown on that
range, as it would be at 8 bits. Any other is stretched, as QGIS and ImageJ do, unless it is noise.
"""

from typing import NamedTuple

import numpy as np

from cleanlab_lite.arrays import Floats

_RANGES = (1, 255, 1023, 4095, 16383, 65535)  # 0 to 1, and 8, 10, 12, 14 and 16 bits.
_STEPS = (4, 16, 64, 256, 257)  # These widen 8 bits to 10, 12, 14 or 16.
_MIN_LEVELS = 16  # A judgement: fewer steps than this may be the labels of a mask.
_SENSOR_RANGE = 4095  # Noise in whole numbers is shown on at least this range, which is common.
_CUT = (2, 98)  # In percent. QGIS's default "cumulative count cut".
_MIN_FILL = 0.5  # A judgement: an image is stretched until it fills this share of the greys.
_MIN_CORRELATION = 0.25  # Between neighbouring pixels. A judgement: noise has 0, and photos 0.9.


class Window(NamedTuple):
    """`low` is shown as black, and `low + width` as white."""

    low: float
    width: float


def find_window(sample: Floats, is_whole: bool) -> Window:
    """`sample` (h, w, bands) is NaN where it has no data. `is_whole` says that it was integers."""
    sample = _without_fill(sample)
    if np.isnan(sample).all():
        return Window(0, 1)
    valid = sample[~np.isnan(sample)]
    if is_whole and (step := _step_of_8_bits(valid)):
        return Window(0, 255 * step)
    low, high = np.percentile(valid, _CUT).tolist()
    is_noise = not _has_structure(sample.clip(low, high))
    if is_noise:  # The subject may be so small that it was cut, like stars or a few cells.
        least, most = _range_without_specks(sample, low)
        if most - least > 2 * (high - low):
            low, high, is_noise = least, most, False
    bottom, spread = min(low, 0), high - low
    needed = max(high - bottom, _SENSOR_RANGE if is_noise and is_whole else 0)
    usual = next((each for each in _RANGES if needed <= each), needed)
    width = spread / _MIN_FILL
    if is_noise or width >= usual:
        return Window(bottom, usual)
    # The greys that are left over go below and above the image in the shares that they had.
    return Window(low - (low - bottom) * (width - spread) / (usual - spread), width)


def _step_of_8_bits(values: Floats) -> int | None:
    """The factor by which these whole numbers were widened from 8 bits, if they were."""
    if values.min() < 0 or values.max() > _RANGES[-1]:
        return None
    step = int(np.gcd.reduce(values.astype(np.uint16)))
    return step if step in _STEPS and _MIN_LEVELS * step <= values.max() <= 255 * step else None


def _without_fill(sample: Floats) -> Floats:
    """Blank the lowest or highest value if it lies far from the others: an undeclared no-data."""
    valid = sample[~np.isnan(sample)]
    ends = (valid.min(initial=np.inf), valid.max(initial=-np.inf))
    rest = valid[(valid != ends[0]) & (valid != ends[1])]
    low, high = np.percentile(rest, _CUT) if len(rest) else (0, 0)
    far = [end for end in ends if low < high and not 2 * low - high <= end <= 2 * high - low]
    return np.where(np.isin(sample, far), np.nan, sample)


def _has_structure(sample: Floats) -> bool:
    """Whether neighbouring pixels are alike, in any band."""
    for band in np.moveaxis(sample, 2, 0):
        steps = np.concatenate([np.diff(band, axis=axis).ravel() for axis in (0, 1)])
        steps = steps[~np.isnan(steps)]
        varies = len(steps) and np.nanmax(band) > np.nanmin(band)
        if varies and np.square(steps).mean() < 2 * (1 - _MIN_CORRELATION) * np.nanvar(band):
            return True
    return False


def _range_without_specks(sample: Floats, ground: float) -> tuple[float, float]:
    """The lowest and highest values that fill a block of 2 by 2 pixels, as no hot pixel does."""
    filled = np.pad(np.nan_to_num(sample, nan=ground), ((0, 1), (0, 1), (0, 0)), "reflect")
    corners = [filled[1:, 1:], filled[1:, :-1], filled[:-1, 1:], filled[:-1, :-1]]
    return float(np.maximum.reduce(corners).min()), float(np.minimum.reduce(corners).max())
