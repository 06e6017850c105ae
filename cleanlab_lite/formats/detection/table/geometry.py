"""Tell what a table's four numbers mean, where the names of its columns leave that open."""

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.formats.detection.placement import SLACK
from cleanlab_lite.formats.detection.reader import MAX_SHARE
from cleanlab_lite.formats.detection.table.columns import CENTRE, CORNERS, SIZE

_AREA_TOLERANCE = 0.02  # The share by which a box may differ from the area that its table gives.
_MIN_LEAD = 0.05  # A judgement: a few broken boxes must not decide how all are read.


def as_corners(values: Floats, reading: str) -> Floats:
    """(n, 4) from (n, 4)."""
    first, second = values[:, :2], values[:, 2:]
    ends = {
        CORNERS: (first, second),
        SIZE: (first, first + second),
        CENTRE: (first - second / 2, first + second / 2),
    }
    return np.hstack(ends[reading])


def as_values(corners: Floats, reading: str) -> Floats:
    """(4,), the inverse of `as_corners`."""
    start, end = corners[:2], corners[2:]
    pairs = {
        CORNERS: (start, end),
        SIZE: (start, end - start),
        CENTRE: ((start + end) / 2, end - start),
    }
    return np.hstack(pairs[reading])


def fitting_readings(
    values: Floats, sizes: Floats, areas: Floats, readings: tuple[str, ...]
) -> list[str]:
    """Those under which the boxes (n, 4) fit best, the likeliest first.

    A box fits if it has an area, lies in its image, and has the area that the table gives.
    `sizes` (n, 2) and `areas` (n,) are NaN where they are unknown. Shares of an image are
    usually centres, as in YOLO, and pixels never are unless nothing else fits.
    """
    if len(readings) == 1 or not len(values):
        return [readings[0]]
    is_relative = values.max() <= MAX_SHARE
    limits = np.ones_like(sizes) if is_relative else sizes

    def misfits(reading: str) -> float:
        corners = as_corners(values, reading)
        sides = corners[:, 2:] - corners[:, :2]
        is_outside = (corners[:, :2] < -SLACK * limits) | (corners[:, 2:] > (1 + SLACK) * limits)
        # The area may be that of a mask, so only a match is evidence.
        matches = np.isclose(sides.prod(axis=1), areas, rtol=_AREA_TOLERANCE)
        return float((is_outside | (sides <= 0)).any(axis=1).mean() - matches.mean())

    scores = {reading: misfits(reading) for reading in readings}
    best = [each for each in readings if scores[each] <= min(scores.values()) + _MIN_LEAD]
    if is_relative:
        return sorted(best, key=lambda reading: reading != CENTRE)
    return [reading for reading in best if reading != CENTRE] or best
