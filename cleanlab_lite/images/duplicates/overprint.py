"""Tell an overprint, such as a caption or a watermark, from a real difference between two images.

An overprint is thin strokes of one colour, in one of the two images. A real difference is solid,
has many colours, or is in both images, like the text of two letters on one letterhead.
"""

import cv2
import numpy as np

from cleanlab_lite.arrays import Floats, Mask

_MAX_AREA = 0.08  # The share of the image that an overprint may cover.
_DOUBTFUL_AREA = 0.0005  # A smaller difference is too small to judge, and counts as an overprint.
_MAX_MARK_AREA = 0.006  # Below this, each image may have a mark of its own.
_PAPER_GRAIN = 4  # A background that varies by fewer grey levels is plain paper.
_STROKE = 0.015  # The width of a stroke, as a share of the longer side.
"""These, and the thresholds in `is_overprint`, are tuned: see the package's docstring."""


def is_overprint(one: Floats, other: Floats, differs: Mask, near: Mask) -> bool:
    """The images are (h, w, 3). `near` (h, w) is `differs` and a little around it."""
    if not _DOUBTFUL_AREA < differs.mean() < _MAX_AREA:
        return bool(differs.mean() <= _DOUBTFUL_AREA)
    sigma, one_line = max(_STROKE * max(near.shape), 1), _is_one_line(differs, near)
    x, y, width, height = cv2.boundingRect(near.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    one, other, near = one[box], other[box], near[box]

    def fit_ink(first: Floats, second: Floats) -> tuple[float, float]:
        """The share of the difference that one colour does not explain, and how thin it is."""
        inks = (_fit_ink(first, second, near), _fit_ink(second, first, near))
        unexplained, opacity = min(inks, key=lambda ink: ink[0])
        return unexplained, _energy((opacity - blur(opacity, sigma))[near]) / _energy(opacity[near])

    # Small marks may be in both images, such as timestamps. On plain paper, they are content.
    on_paper = np.median(np.abs(one - np.median(one, axis=(0, 1)))) < _PAPER_GRAIN
    if differs.mean() < _MAX_MARK_AREA and not on_paper:
        unexplained, thinness = fit_ink(np.maximum(one, other), np.minimum(one, other))
        if unexplained < 0.05 and thinness > 0.35:
            return True
    first, second = ((each - blur(each, sigma))[near] for each in (one, other))
    # The share of the differing edges that the first image has: 0.5 if each has its own.
    share = np.sum((first - second) * first) / _energy(first - second)
    one_sided = abs(share - 0.5) > 0.35
    unexplained, thinness = fit_ink(one, other)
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
    """Fit `printed` as `clean` plus one colour. Returns the residual's share, and the opacity."""
    change = printed - clean
    strength = np.where(where, np.abs(change).sum(axis=2), 0)
    ink = np.median(printed[strength >= np.percentile(strength[where], 95)], axis=0)
    towards = ink - clean
    opacity = np.clip(np.vecdot(change, towards) / (np.vecdot(towards, towards) + 300), 0, 2)
    left = blur(change - opacity[..., None] * towards, 0.8)
    return _energy(left[where]) / _energy(blur(change, 0.8)[where]), opacity


def _energy(values: Floats) -> float:
    return float(np.square(values).sum()) + 1e-6
