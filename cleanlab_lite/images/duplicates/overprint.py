"""Tell a little text printed over a picture from a real difference between two pictures.

An overprint is thin strokes of one ink, in one of the two pictures. Another subject in a camera's
frame is solid or has many colours, and two pages on one letterhead each have text of their own.
"""

import cv2
import numpy as np

from cleanlab_lite.arrays import Floats, Mask

_MAX_AREA = 0.08
_DOUBTFUL_AREA = 0.0005
"""A smaller difference shows too little to judge, and is taken for an overprint."""

_MAX_MARK_AREA = 0.006
_PAPER_GRAIN = 4
_STROKE = 0.015


def is_overprint(one: Floats, other: Floats, differs: Mask, near: Mask) -> bool:
    """The pictures are (h, w, 3). `near` (h, w) is `differs` and a little around it."""
    if not _DOUBTFUL_AREA < differs.mean() < _MAX_AREA:
        return bool(differs.mean() <= _DOUBTFUL_AREA)
    sigma, one_line = max(_STROKE * max(near.shape), 1), _is_one_line(differs, near)
    x, y, width, height = cv2.boundingRect(near.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    one, other, near = one[box], other[box], near[box]

    def fit_ink(first: Floats, second: Floats) -> tuple[float, float]:
        """The share that one ink leaves unexplained, and how thin its strokes are."""
        inks = (_fit_ink(first, second, near), _fit_ink(second, first, near))
        unexplained, opacity = min(inks, key=lambda ink: ink[0])
        return unexplained, _energy((opacity - blur(opacity, sigma))[near]) / _energy(opacity[near])

    # Each picture may carry its own small marks. On plain paper, those are its content.
    on_paper = np.median(np.abs(one - np.median(one, axis=(0, 1)))) < _PAPER_GRAIN
    if differs.mean() < _MAX_MARK_AREA and not on_paper:
        unexplained, thinness = fit_ink(np.maximum(one, other), np.minimum(one, other))
        if unexplained < 0.05 and thinness > 0.35:
            return True
    first, second = ((each - blur(each, sigma))[near] for each in (one, other))
    # The share of the differing edges that the first picture has: 0.5 if each has its own.
    share = np.sum((first - second) * first) / _energy(first - second)
    one_sided, (unexplained, thinness) = abs(share - 0.5) > 0.35, fit_ink(one, other)
    if one_line:
        return bool(thinness > 0.1 and (one_sided or unexplained < 0.15))
    return bool(thinness > 0.35 and one_sided and unexplained < 0.1)


def blur(values: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(values, (2 * round(2 * sigma) + 1,) * 2, sigma)


def _is_one_line(differs: Mask, near: Mask) -> bool:
    """Whether the differences form one low, wide band with few gaps."""
    (top, left), (bottom, right) = np.percentile(np.argwhere(differs), [2, 98], axis=0).astype(int)
    height, filled = bottom - top + 1, near[:, left : right + 1].any(axis=0)
    return bool(height < 0.2 * len(near) and filled.sum() > 3 * height and filled.mean() > 0.5)


def _fit_ink(printed: Floats, clean: Floats, where: Mask) -> tuple[float, Floats]:
    """Explain `printed` as `clean` under one ink. Returns the share left over, and the opacity."""
    change = printed - clean
    strength = np.abs(change).sum(axis=2) * where
    ink = np.median(printed[strength >= np.percentile(strength[where], 95)], axis=0)
    towards = ink - clean
    opacity = np.clip(np.vecdot(change, towards) / (np.vecdot(towards, towards) + 300), 0, 2)
    left = blur(change - opacity[..., None] * towards, 0.8)
    return _energy(left[where]) / _energy(blur(change, 0.8)[where]), opacity


def _energy(values: Floats) -> float:
    return float(np.square(values).sum()) + 1e-6
