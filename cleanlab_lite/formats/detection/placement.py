"""Place an image's boxes on its pixels, and find those that are broken."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from PIL import Image, ImageDraw

from cleanlab_lite.annotations import Box, Corners
from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.formats.detection.layout import AnnotatedImage
from cleanlab_lite.images.decode import Header

# These limits are chosen by judgement.
MARGIN = 0.12
"""Added on each side, as a share of the box. Raise DECODER_VERSION if it changes."""
SAME_BOX = 0.9
"""The intersection over union from which two boxes are one."""

REPEATS = "drawn twice: repeats box"
"""Stored in `detail`, where it tells a box that is sound in itself from the other broken ones."""

SLACK = 0.02
"""The share of its image by which a box may stick out, since labelling tools round."""
_CENTRE_SLACK = 0.01
"""How far outside its image the centre of a YOLO box may lie. The limit is Ultralytics'."""
_RASTER_SIDE = 128
"""Polygons are compared at this many pixels a side."""
# For each EXIF orientation: whether to swap the axes, and then to mirror x and y.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1)}
_TURNS |= {8: (1, 0, 1)}


@dataclass
class Placed:
    """`corners` are in pixels. `shares` are those of the upright image, if it can be cropped."""

    corners: Corners | None = None
    shares: Corners | None = None
    outline: Corners | None = None
    """As `shares`, for drawing. A broken box has it too, moved into the image if need be."""
    broken: str | None = None
    oddities: list[str] = field(default_factory=list)
    unscored: str | None = None
    """Why it is not scored."""
    conflicts_with: int | None = None
    """A box at the same place that has another class."""
    is_proposed: bool = False

    @property
    def is_repeat(self) -> bool:
        return REPEATS in (self.broken or "")


def place_boxes(image: AnnotatedImage, header: Header | None, relative: bool) -> list[Placed]:
    """One item for each of the image's rows. No `header` means no image."""
    proposed = [Placed(box.corners, is_proposed=True) for box in image.proposed]
    for each in proposed:
        if header and each.corners:
            each.shares = each.outline = as_shares(each.corners, header.upright_size)
    return _place_own(image, header, relative) + proposed


def as_shares(corners: Sequence[float], size: Sequence[int]) -> Corners:
    return _upright(np.divide(corners, [*size, *size]), 1)


def _place_own(image: AnnotatedImage, header: Header | None, relative: bool) -> list[Placed]:
    placed = [Placed(None if relative else box.corners, broken=box.problem) for box in image.boxes]
    whole = placed or [Placed(broken=image.problem)]
    if header is None:
        return whole
    size, orientation, known = header.upright_size, 1, True
    if (declared := image.declared_size) and declared != size:
        sizes = "declared as {:g} x {:g}, but the image is {} x {}".format(*declared, *size)
        if declared == header.size:
            size = header.size
            orientation = header.orientation
            sizes = f"{sizes} after its EXIF turn"
        else:
            known = min(declared) <= 0  # Labelling tools write 0 where they do not know.
        for each in whole:
            each.oddities.append(sizes)
    limits = np.tile(size if known or not declared else np.maximum(size, declared), 2)
    for box, each in zip(image.boxes, placed, strict=False):
        if box.corners:
            pixels = np.multiply(box.corners, size * 2 if relative else 1.0)
            each.corners = tuple(pixels.tolist())
            each.outline = _upright(pixels / limits, orientation)
            _check_extent(each, pixels, limits, relative)
        elif not box.problem:
            each.shares, each.unscored = (0, 0, 1, 1), "it has no box"
        if not known or box.is_crowd:
            each.unscored = "a crowd" if known else "the declared size leaves its place in doubt"
    _find_repeats(image, placed)
    return whole


def overlaps(one: Floats, other: Floats) -> Floats:
    """The areas (m, n) that boxes (m, 4) and (n, 4) have in common."""
    sides = np.minimum(one[:, None, 2:], other[:, 2:]) - np.maximum(one[:, None, :2], other[:, :2])
    return sides.clip(0).prod(axis=2)


def ious(one: Floats, other: Floats) -> Floats:
    """The intersections over the unions (m, n)."""
    common = overlaps(one, other)
    return common / np.maximum(areas(one)[:, None] + areas(other) - common, 1e-12)


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def _upright(shares: Floats, orientation: int) -> Corners:
    swap, *mirrored = _TURNS.get(orientation, (0, 0, 0))
    points = shares.clip(0, 1).reshape(2, 2)[:, :: -1 if swap else 1]
    return tuple(np.sort(np.abs(mirrored - points), axis=0).ravel().tolist())


def _check_extent(placed: Placed, pixels: Floats, limits: Floats, relative: bool) -> None:
    """A box may lie mostly outside, since some sets mark the whole of an object that is cut off."""
    inside, centre = pixels.clip(0, limits), (pixels / limits).reshape(2, 2).mean(axis=0)
    if not areas(pixels):
        placed.broken = placed.broken or "has no area"
        return
    if not areas(inside) or (relative and np.abs(centre - 0.5).max() > 0.5 + _CENTRE_SLACK):
        where = "mostly outside" if areas(inside) else "outside"
        placed.broken = placed.broken or f"lies {where} the image"
        return
    if areas(inside) < areas(pixels) / 2:
        placed.oddities.append("lies mostly outside the image")
    elif (np.abs(pixels - inside) > np.maximum(SLACK * limits, 2)).any():
        placed.oddities.append("reaches outside the image")
    placed.shares = placed.outline


def _find_repeats(image: AnnotatedImage, placed: list[Placed]) -> None:
    usable = [
        k for k, each in enumerate(placed) if each.shares and each.corners and not each.broken
    ]
    for first, k in _at_one_place(np.array([placed[k].corners for k in usable]).reshape(-1, 4)):
        first, k = usable[first], usable[k]
        one, other = image.boxes[first], image.boxes[k]
        if placed[first].broken or placed[k].broken or not _same_shape(one, other):
            continue
        if one.label == other.label:
            placed[k].broken, placed[k].shares = f"{REPEATS} {first}", None
            placed[first].oddities.append(f"drawn twice: box {k} repeats it")
            continue
        for own, rival in ((first, k), (k, first)):
            placed[own].conflicts_with = rival
            placed[own].oddities.append(
                f"one box with two classes: box {rival} says {image.boxes[rival].label}"
            )


def _at_one_place(boxes: Floats) -> list[tuple[int, int]]:
    """The pairs of `boxes` (n, 4) that overlap by over SAME_BOX, in the order of the later one.

    Their left edges are close, so only such boxes are compared.
    """
    order = np.argsort(boxes[:, 0], kind="stable")
    boxes, pairs = boxes[order], []
    reach = boxes[:, 0] + (1 - SAME_BOX) * (boxes[:, 2] - boxes[:, 0])
    ends, at = np.searchsorted(boxes[:, 0], reach, side="right"), np.arange(len(boxes))
    for step in count(1):
        if not len(at := at[at + step < ends[at]]):
            break
        one, other = boxes[at], boxes[at + step]
        common = areas(np.c_[np.maximum(one, other)[:, :2], np.minimum(one, other)[:, 2:]])
        same = at[common > SAME_BOX * (areas(one) + areas(other) - common)]
        pairs += np.sort(np.c_[order[same], order[same + step]]).tolist()
    return [(first, k) for first, k in sorted(pairs, key=lambda pair: pair[::-1])]


def _same_shape(one: Box, other: Box) -> bool:
    """Two objects can have one box: rotated ones that cross, or an instance and its crowd."""
    if (one.is_crowd, one.extras) != (other.is_crowd, other.extras):
        return False
    if one.outline == other.outline:
        return True
    assert one.corners
    first, second = _filled(one, one.corners), _filled(other, one.corners)
    return bool(np.sum(first & second) > SAME_BOX * np.sum(first | second))


def _filled(box: Box, view: Corners) -> Mask:
    """Mark what the polygons of `box` cover of `view`. A box with none covers it all."""
    canvas = Image.new("1", (_RASTER_SIDE, _RASTER_SIDE), not box.outline)
    for polygon in box.outline:
        points = np.frombuffer(polygon, np.float32).reshape(-1, 2) - view[:2]
        shares = (points / np.subtract(view[2:], view[:2])).clip(-1, 2)
        ImageDraw.Draw(canvas).polygon((shares * _RASTER_SIDE).ravel().tolist(), fill=1)
    return np.asarray(canvas)


def window(shares: Corners, size: tuple[int, int], margin: float = MARGIN) -> Floats:
    """A box with its margin, in pixels, cut off at the image's edges."""
    pixels = np.multiply(shares, size * 2)
    pad = margin * np.maximum(pixels[2:] - pixels[:2], 4)
    return np.clip(pixels + np.r_[-pad, pad], 0, size * 2)
