"""Refine a rough warp, and lay one image over the other. `alignment` says what a warp is."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cleanlab_lite.arrays import Floats, Mask, Pixels, l2_normalize

_ALIGNMENT_SIDES = (40, 128, 320)  # Judgements: larger sizes align more exactly, but take longer.
_MIN_FIT = 0.85  # The correlation that an alignment must reach. Tuned: see the package's docstring.


def is_whole(warp: Floats) -> bool:
    """Whether it is at most a mirror or a quarter turn."""
    return np.array_equal(warp, warp.round())


def exact_warp(outer: Pixels, inner: Pixels, rough: Floats) -> Floats:
    """The refined warp of two images that match. A whole one stays if it is nearly right."""
    refined = refine(outer, inner, rough)
    if refined is None:
        return rough
    half_pixel = 1 / min(max(inner.shape), _ALIGNMENT_SIDES[-1])
    return rough if is_whole(rough) and np.abs(refined - rough).max() < half_pixel else refined


def _common_scale(
    outer: Pixels, inner: Pixels, warp: Floats, side: int
) -> tuple[Pixels, Pixels, Floats]:
    """Shrink both to the resolution of the coarser, and give `warp` in their pixels."""
    outer_size, inner_size = (np.array(each.shape[1::-1], float) for each in (outer, inner))
    size = np.minimum(inner_size, np.linalg.norm(warp[:, :2] * outer_size[:, None], axis=0))
    size = np.maximum(np.rint(size * min(1, side / size.max())), 1)
    spanned = np.linalg.norm(np.linalg.inv(warp[:, :2]) * size[:, None], axis=0)
    spanned = np.maximum(np.rint(np.minimum(spanned, outer_size)), 1)
    outer, inner = (
        cv2.resize(each, (int(width), int(height)), interpolation=cv2.INTER_AREA)
        for each, (width, height) in ((outer, spanned), (inner, size))
    )
    return outer, inner, _in_pixels(outer, inner, warp)


def _in_pixels(outer: Pixels, inner: Pixels, warp: Floats) -> Floats:
    return (_to_pixels(outer) @ _square(warp) @ np.linalg.inv(_to_pixels(inner)))[:2]


def _to_pixels(image: Pixels) -> Floats:
    """The matrix (3, 3) from coordinates in -1 to 1 to the image's pixels."""
    height, width = image.shape[:2]
    return _square(np.array([[width, 0, width - 1], [0, height, height - 1]]) / 2)


def _square(warp: Floats) -> Floats:
    return np.vstack([warp, [0, 0, 1]])


def refine(outer: Pixels, inner: Pixels, warp: Floats) -> Floats | None:
    """Improve `warp` by maximising the correlation, from coarse to fine. None if that fails."""
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (outer, inner)]
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 3e-4)
    for side in _ALIGNMENT_SIDES:
        one, other, in_pixels = _common_scale(greys[0], greys[1], warp, side)
        # The margin may be a rotation's blank corners, which would pull the fit.
        height, width = other.shape
        x, y = width // 10, height // 10
        centre, offset = other[y : height - y, x : width - x], _square(np.c_[np.eye(2), [x, y]])
        start = (in_pixels @ offset).astype(np.float32)
        try:
            fit, found = cv2.findTransformECC(centre, one, start, cv2.MOTION_AFFINE, stop, None, 3)
        except cv2.error:  # It did not converge.
            return None
        whole = _square(found) @ np.linalg.inv(offset)
        warp = (np.linalg.inv(_to_pixels(one)) @ whole @ _to_pixels(other))[:2]
        scales = np.linalg.svd(np.nan_to_num(warp[:, :2]), compute_uv=False)
        if not (fit > _MIN_FIT and 0.4 < scales.min() <= scales.max() < 1.6):
            return None
        if max(other.shape) < side:
            break
    return warp


def shear(outer: Pixels, inner: Pixels, warp: Floats) -> float:
    """How far `warp` is from a rotation and a stretch, which is all that an edit can apply."""
    linear = _in_pixels(outer, inner, warp)[:, :2]
    return min(abs(float(np.dot(*l2_normalize(axes)))) for axes in (linear, linear.T))


def overlay(
    outer: NDArray[Any], inner: NDArray[Any], warp: Floats, side: int, margin: float
) -> tuple[Floats, Floats, Mask]:
    """Both images on the inner one's grid, and where they overlap, less a `margin` of it."""
    outer, inner, in_pixels = _common_scale(outer, inner, warp, side)
    size, flags = inner.shape[1::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(outer, in_pixels, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.full(outer.shape[:2], 255, np.uint8), in_pixels, size, flags=flags)
    width = 2 * int(np.ceil(margin * max(size))) + 1
    overlap = cv2.erode(covered, np.ones((width, width)), borderValue=(0,)) > 200
    return moved.astype(np.float32), inner.astype(np.float32), overlap
