"""Check two files whose images match against the rest of what they hold.

That is their later frames, the bands and bits that are not shown, their alpha, and their full size.
"""

import io
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import combinations, zip_longest

import cv2
import numpy as np
from PIL import Image
from PIL.MpoImagePlugin import MpoImageFile

from cleanlab_lite.arrays import Floats, Pixels, blocks
from cleanlab_lite.images.decode import decoding, open_image, room_for, thin_out, to_rgb
from cleanlab_lite.images.duplicates.comparison import MARGIN, MAX_SIDE, agreement
from cleanlab_lite.images.duplicates.groups import Match
from cleanlab_lite.images.duplicates.warps import is_whole, overlay
from cleanlab_lite.images.rasters.raster import BLOCK_ROWS, Frame, ImageFile, Raster
from cleanlab_lite.images.stream import sha256

_LOSSY = {"JPEG", "MPO", "WEBP", "AVIF", "HEIF"}
_MP_ENTRIES = 0xB002  # The tag that lists the images of an MPO, in CIPA DC-007.
_ROUNDING = 1e-6  # As a share of a value. It allows for float64 that was saved as float32.
_RESAMPLED_SIDE = 128  # A judgement: at this size, it hardly matters how an image was resampled.
_MAX_ERROR, _MAX_BIAS = 0.25, 0.02
"""What resampling may do to a band, as shares of its standard deviation. Judgements."""

_FEW_COLOURS, _CLOSE_LEVELS = 32, 16
"""A mask has few colours, and they may be too close for `compare` to tell apart. Judgements."""


def check_contents(outer: bytes, inner: bytes, match: Match, find: Callable[[], Floats]) -> Match:
    """Lower `match` to what the whole files bear out. `find` gives the exact warp."""
    warp = cache(find)
    with decoding(outer):
        files = [open_image(data) for data in (outer, inner)]
        is_lossless = not any(file.format in _LOSSY for file in files)
        is_film = any(file.has_more_frames for file in files)
        # Between films, only a change to a lossy format explains a difference, however faint.
        must_be_equal = is_film and (is_lossless or files[0].format == files[1].format)
        with room_for(*files):
            for one, other in zip_longest(*(file.frames() for file in files)):
                if one is None or other is None:
                    return Match.NONE
                match = _check_frames(one, other, match, warp, is_lossless, is_film)
                if not match:
                    return match
                if match == Match.SAME and must_be_equal and _whole(one) != _whole(other):
                    match = Match.EDITED
            if match == Match.SAME:
                first, second = map(_other_views, files, (outer, inner))
                return Match.SAME if first == second else Match.EDITED
    return match


def _whole(frame: Frame) -> bytes:
    return (frame.to_image() if isinstance(frame, Raster) else frame).convert("RGBA").tobytes()


def _other_views(file: ImageFile, data: bytes) -> list[str]:
    """Hashes of an MPO's later images, but for previews and maps, which are smaller or grey."""
    views: list[str] = []
    if file.format != "MPO":
        return views
    # An editor may have cut the later images off, and left their index.
    with Image.open(io.BytesIO(data)) as image, suppress(OSError, SyntaxError, ValueError):
        assert isinstance(image, MpoImageFile) and image.mpinfo
        mode, area = image.mode, math.prod(image.size)
        for at, entry in enumerate(image.mpinfo[_MP_ENTRIES][1:], start=1):
            image.seek(at)
            is_declared = entry["Attribute"]["MPType"].startswith("Multi-Frame")
            if is_declared or (image.mode == mode and math.prod(image.size) >= area):
                views.append(sha256(image.tobytes()))
    return views


def _check_frames(
    one: Frame,
    other: Frame,
    match: Match,
    warp: Callable[[], Floats],
    is_lossless: bool,
    is_film: bool,
) -> Match:
    if isinstance(one, Raster) and isinstance(other, Raster):
        return match if _values_agree(one, other, warp()) else Match.NONE
    if is_film and agreement(_pixels(one), _pixels(other), warp()) < match:
        return Match.NONE
    if isinstance(one, Raster) or isinstance(other, Raster):
        [raster] = (each for each in (one, other) if isinstance(each, Raster))
        return min(match, _match_with_8_bits(raster))
    if is_lossless and not _masks_agree(one, other, warp):
        return Match.NONE
    have_alpha = one.has_transparency_data and other.has_transparency_data
    if have_alpha and not _alphas_agree(one, other, match, warp, is_lossless):
        return Match.NONE
    if match == Match.SAME and one.size == other.size and max(one.size) > 2 * MAX_SIDE:
        return _match_at_full_size(one, other)
    return match


def _pixels(frame: Frame) -> Pixels:
    return np.asarray(to_rgb(frame))


def _match_with_8_bits(raster: Raster) -> Match:
    """The closest that a plain image can be to `raster`. One that has lost levels is an edit."""
    if raster.has_other_bands:
        return Match.NONE
    levels = np.unique(thin_out(raster).values[..., raster.shown])
    return Match.SAME if len(levels) <= 256 else Match.EDITED


def _values_agree(one: Raster, other: Raster, warp: Floats) -> bool:
    """On one grid, all values must be equal. After resampling, they must be close in each band."""
    if one.values.shape[2] != other.values.shape[2]:
        return False
    if is_whole(warp):
        turned = one.values if warp[0, 0] else one.values.swapaxes(0, 1)
        across, down = warp[:, :2].sum(axis=0).astype(int).tolist()
        if turned.shape == other.values.shape:
            parts = (
                (one.measured(turned[::down, ::across][rows]), other.measured(other.values[rows]))
                for rows in blocks(len(turned), BLOCK_ROWS)
            )
            return all(np.allclose(*both, _ROUNDING, 0, equal_nan=True) for both in parts)
    for band in range(one.values.shape[2]):
        outer, inner = (each.measured(thin_out(each).values[..., band]) for each in (one, other))
        first, second, overlap = overlay(outer, inner, warp, _RESAMPLED_SIDE, MARGIN)
        known = overlap & ~np.isnan(first + second)
        if known.any():
            errors, spread = (first - second)[known], first[known].std()
            slack = 10 * _ROUNDING * np.abs(first[known]).max()
            if errors.std() > _MAX_ERROR * spread + slack:
                return False
            if abs(errors.mean()) > _MAX_BIAS * spread + slack:
                return False
    return True


def _masks_agree(one: Image.Image, other: Image.Image, warp: Callable[[], Floats]) -> bool:
    """If both have a few colours, and some of those look alike, then the colours are labels."""
    if not (one.getcolors(256) and other.getcolors(256)):
        return True
    both = [each if each.mode in ("L", "RGB") else each.convert("RGB") for each in (one, other)]
    counts = [thin_out(each).convert("RGB").getcolors(_FEW_COLOURS) for each in both]
    if not all(counts):
        return True
    colours = {colour for each in counts for _, colour in each or ()}
    if all(np.abs(np.subtract(*two)).max() > _CLOSE_LEVELS for two in combinations(colours, 2)):
        return True
    if both[0].mode != both[1].mode:
        both = [each.convert("RGB") for each in both]
    first, second = (Raster(np.atleast_3d(np.asarray(each))) for each in both)
    return _values_agree(first, second, warp())


def _alphas_agree(
    one: Image.Image,
    other: Image.Image,
    match: Match,
    warp: Callable[[], Floats],
    is_lossless: bool,
) -> bool:
    """Compare the alphas, and the colours beneath them unless an encoder has discarded those."""
    both = [thin_out(each).convert("RGBA") for each in (one, other)]
    first, second = (each.getchannel("A") for each in both)
    if agreement(_pixels(first), _pixels(second), warp()) < match:
        return False
    if not is_lossless:
        return True
    arrays = [np.asarray(each) for each in both]
    hidden = (each[each[..., 3] == 0] for each in arrays)
    if all((each != each[:1]).any() for each in hidden):
        outer, inner = (np.ascontiguousarray(each[..., :3]) for each in arrays)
        if agreement(outer, inner, warp()) < match:
            return False
    return _masks_agree(first, second, warp)


def _match_at_full_size(one: Image.Image, other: Image.Image) -> Match:
    """Compare two large images, pixel for pixel, around the place where they differ most."""
    worst, place = 0.0, (0, 0)
    for top in range(0, one.height, BLOCK_ROWS):
        box = (0, top, one.width, min(top + BLOCK_ROWS, one.height))
        first, second = (np.asarray(each.crop(box).convert("L")) for each in (one, other))
        _, most, _, (x, y) = cv2.minMaxLoc(cv2.blur(cv2.absdiff(first, second), (3, 3)))
        worst, place = max((worst, place), (most, (x, top + y)))
    if not worst:
        return Match.SAME
    size = np.minimum(one.size, MAX_SIDE)
    corner = np.clip(np.array(place) - size // 2, 0, one.size - size)
    outer, inner = (_pixels(each.crop((*corner, *corner + size))) for each in (one, other))
    return agreement(outer, inner, np.eye(2, 3))
