"""Decide whether two images are duplicates: align them exactly, and compare them everywhere."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cleanlab_lite.arrays import Floats, Mask, Pixels
from cleanlab_lite.images.duplicates.alignment import LUMA
from cleanlab_lite.images.duplicates.groups import Match
from cleanlab_lite.images.duplicates.overprint import blur, is_overprint
from cleanlab_lite.images.duplicates.warps import is_whole, overlay, refine, shear

_FIRST_SIDE, MAX_SIDE = 128, 768  # Images are compared at both sizes. Most pairs fail at the first.
"""Judgements: larger sizes show smaller differences, but take longer."""

_MAX_SHEAR = 0.02
MARGIN = 0.03  # This rim is ignored after an alignment, since padding bleeds into it.
_MIN_OVERLAP = 0.6
_MIN_CORRELATION = 0.85  # Of the fine detail.
_ALIGNED_CORRELATION = 0.985  # Above this, a finer alignment would not change the result.
_AMPLE_DETAIL = 4000  # In pixels. Images with less detail must agree more closely.
_MAX_CODEC_ERROR, _MIN_CODEC_CORRELATION = 2.5, 0.995  # What re-encoding may change.
"""Whether two images show the same thing. All are tuned: see the package's docstring."""

_MAX_TONE_SHIFT = 4.0  # In grey levels. A larger shift is a change of brightness.
_MAX_GREY_SPREAD = 1.0  # An image whose channels differ by less is grey.
_CHANNELS = ((1, 0), (2, 10), (2, 10))  # Blur and slack for Y, Cr and Cb. Codecs distort colour.
_NOISE_SIGMAS = 5
_MIN_TOLERANCE, _MAX_TOLERANCE = 7.0, 16.0
_EDGE_TOLERANCE, _RINGING_TOLERANCE = 0.2, 0.08  # Shares of the contrast, at and near an edge.
_MAX_STRAY_PIXELS = 4
"""Which pixels differ. These are tuned too."""


def compare(outer: Pixels, inner: Pixels, warp: Floats) -> Match:
    """Compare two RGB images, given the rough `warp` that `alignment.align` found."""
    if is_whole(warp):
        moved = not np.array_equal(warp, np.eye(2, 3))
        match, correlation = _compare_aligned(outer, inner, warp, 0, moved)
        if match or correlation > _ALIGNED_CORRELATION:
            return match
    refined = refine(outer, inner, warp)
    if refined is None or shear(outer, inner, refined) > _MAX_SHEAR:
        return Match.NONE
    return _compare_aligned(outer, inner, refined, MARGIN, moved=True)[0]


def agreement(outer: Pixels, inner: Pixels, warp: Floats) -> Match:
    """How closely two RGB images agree under an exact `warp`, however little detail they have."""
    margin = 0 if is_whole(warp) else MARGIN
    return _Difference.of(*overlay(outer, inner, warp, MAX_SIDE, margin)).match()


def _compare_aligned(
    outer: Pixels, inner: Pixels, warp: Floats, margin: float, moved: bool
) -> tuple[Match, float]:
    """The match, and the correlation of the fine detail outside the regions that differ."""
    one, other, overlap = overlay(outer, inner, warp, _FIRST_SIDE, margin)
    if overlap.mean() < _MIN_OVERLAP:
        return Match.NONE, 0
    difference = _Difference.of(one, other, overlap)
    detail = difference.shared_detail()
    match = difference.match() if detail.correlation > _MIN_CORRELATION else Match.NONE
    if match and max(overlap.shape) == _FIRST_SIDE:
        match = min(match, agreement(outer, inner, warp))
    if match == Match.SAME and not moved and detail.proves_same:
        return match, detail.correlation
    return Match.EDITED if match and detail.proves_edit else Match.NONE, detail.correlation


@dataclass(frozen=True)
class _Difference:
    """Two overlaid images (h, w, 3) whose tones are matched, and where they differ (h, w)."""

    one: Floats
    other: Floats
    overlap: Mask
    differs: Mask
    retouched: bool  # Whether one was brighter than the other, or had lost its colour.

    @classmethod
    def of(cls, one: Floats, other: Floats, overlap: Mask) -> "_Difference":
        step = 1 + max(overlap.shape) // 64
        samples = [each[::step, ::step][overlap[::step, ::step]] for each in (one, other)]
        greys = [np.ptp(each, axis=1).mean() < _MAX_GREY_SPREAD for each in samples]
        shifts = (samples[1] - samples[0]) @ LUMA
        # The largest shifts are clipped, since they may come from an overprint.
        shift = shifts.clip(*np.percentile(shifts, [7, 93])).mean()
        toned = abs(shift) > _MAX_TONE_SHIFT
        if toned and shift > 0:
            one = _brighten(one, samples[0].ravel(), samples[1].ravel())
        elif toned:
            other = _brighten(other, samples[1].ravel(), samples[0].ravel())
        other = cv2.copyTo(one, (~overlap).view(np.uint8), other.copy())
        made_grey = greys[0] != greys[1] and not toned
        first, second = (cv2.split(cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb)) for p in (one, other))
        differs = np.zeros_like(overlap)
        channels = _CHANNELS[:1] if made_grey else _CHANNELS
        for at, (sigma, slack) in enumerate(channels):
            differs |= _beyond_noise(blur(first[at], sigma), blur(second[at], sigma), slack)
        return cls(one, other, overlap, differs & overlap, bool(toned or made_grey))

    @cached_property
    def near(self) -> Mask:
        """Where they differ, and a little around."""
        return cv2.dilate(self.differs.view(np.uint8), np.ones((7, 7))).view(bool)

    def shared_detail(self) -> "_Detail":
        lumas = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (self.one, self.other))
        one, other = ((blur(y, 1) - blur(y, 2.5))[self.overlap & ~self.near] for y in lumas)
        correlation = one @ other / np.sqrt((one @ one) * (other @ other) + 1e-6)
        error = np.sqrt(np.square(one - other).sum() / max(len(one), 1))
        area = np.sum(np.minimum(np.abs(one), np.abs(other)) > 1.5)
        return _Detail(float(correlation), float(error), int(area))

    def match(self) -> Match:
        if self.differs.sum() > _MAX_STRAY_PIXELS:
            printed = is_overprint(self.one, self.other, self.differs, self.near)
            return Match.EDITED if printed else Match.NONE
        return Match.EDITED if self.retouched else Match.SAME


@dataclass(frozen=True)
class _Detail:
    """How well two images' band-passed luma agrees, outside the regions where they differ.

    `error` is in levels, and `area` counts the pixels at which both have any detail. With a small
    area, distinct images such as two digits or two plain shirts can agree closely by chance.
    """

    correlation: float
    error: float
    area: int

    @property
    def proves_same(self) -> bool:
        close = self.error < _MAX_CODEC_ERROR or self.correlation > _MIN_CODEC_CORRELATION
        return close or self.area > _AMPLE_DETAIL / 2

    @property
    def proves_edit(self) -> bool:
        return 1 - self.correlation < (1 - _MIN_CORRELATION) * (self.area / _AMPLE_DETAIL) ** 2


def _brighten(image: Floats, dark: Floats, bright: Floats) -> Floats:
    """Apply the parabola that best maps the levels `dark` to `bright`, in all channels."""
    powers = np.vander(dark / 255, 3).astype(float)
    used = np.ones(len(dark), dtype=bool)
    for _ in range(6):
        # The ridge draws the curve towards no change, where the levels are too few to fix it.
        x = powers[used]
        change = np.linalg.solve(x.T @ x + 0.01 * np.eye(3), x.T @ (bright - dark)[used])
        levels = dark + powers @ change
        errors = np.abs(np.clip(levels, 0, 255) - bright)
        # A level that is clipped to white shows only that the curve is at least that high.
        used = (levels < 258) & (errors <= 2 + 4 * errors[used].sum() / max(used.sum(), 1))
    square, linear, constant = (change / [255**2, 255, 1]).tolist()
    return np.clip((square * image + linear + 1) * image + constant, 0, 255)


def _beyond_noise(one: Floats, other: Floats, slack: float) -> Mask:
    """Mark where two channels differ by more than noise and compression artefacts explain."""
    error = np.abs(one - other)
    noise = 1.48 * float(np.median(error[::3, ::3]))  # A standard deviation, from the median.
    edges = [cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((5, 5))) for each in (one, other)]
    tolerance = slack + min(max(_NOISE_SIGMAS * noise, _MIN_TOLERANCE), _MAX_TOLERANCE)
    shared = np.minimum(*edges)
    ringing = _RINGING_TOLERANCE * cv2.dilate(shared, np.ones((13, 13)))
    return error > tolerance + _EDGE_TOLERANCE * shared + ringing
