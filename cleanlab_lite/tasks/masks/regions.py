"""Compare a mask with what a model sees, region by region, and plant faults in a mask.

A mask is an array (SIDE, SIDE) of class numbers, in which a negative one is not scored.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.tasks.masks.values import SIDE

SIZEABLE = 0.01
"""The share of its image from which a wrong region is a fault."""

_MIN_CELLS = 20  # Of a disagreement. A fifth of a sizeable region, since a model sees only part.
_MAX_DISTANCE = 6
"""In cells. A model draws borders loosely, so a cell counts by its squared distance from the class
that the model sees there, up to this. That raised the AP on the streets from 0.89 to 0.95."""

_AREA_POWER = 0.3  # The patches of one object err together, so its area counts for little.
_MAX_REGIONS = 4
_FEW_CELLS = 0.002 * SIDE**2


@dataclass(frozen=True)
class Region:
    """Connected `cells` that are mostly labelled `label`, where the model sees `suggested`."""

    cells: Mask
    label: int
    suggested: int
    strength: float


@cache
def interpolation(count: int) -> Floats:
    """The weights (SIDE, count) that spread a line of patches over a line of cells."""
    places = (np.arange(SIDE) + 0.5) * count / SIDE - 0.5
    weights = [np.interp(places, np.arange(count), each) for each in np.eye(count)]
    return np.array(weights, np.float32).T


def patch_classes(mask: Ints, grid: tuple[int, ...], min_share: float) -> Ints:
    """For each patch of the `grid`, the class that has over `min_share` of it, or else -1."""
    found = np.full(grid, -1)
    for number in np.unique(mask[mask >= 0]):
        own = (mask == number).astype(np.float32)
        found[cv2.resize(own, grid[::-1], interpolation=cv2.INTER_AREA) > min_share] = number
    return found


class Prediction:
    """What a model sees in the cells, from its log-probabilities (rows, columns, K) for patches."""

    def __init__(self, log_probs: Floats) -> None:
        down, across = map(interpolation, log_probs.shape[:2])
        self.log_probs = down @ np.moveaxis(log_probs, 2, 0) @ across.T
        self.classes = self.log_probs.argmax(axis=0)

    @cached_property
    def _best(self) -> Floats:
        return self.log_probs.max(axis=0)

    def disagreements(self, mask: Ints) -> list[Region]:
        """The strongest few."""
        own = np.take_along_axis(self.log_probs, np.maximum(mask, 0)[None], 0)[0]
        differs, regions = (mask >= 0) & (mask != self.classes), []
        margins = self._best - own
        for number in np.flatnonzero(np.bincount(self.classes[differs]) >= _MIN_CELLS).tolist():
            parts, sizes = _components(differs & (self.classes == number))
            if not len(large := np.flatnonzero(sizes >= _MIN_CELLS)):
                continue
            distances = cv2.distanceTransform((mask != number).view(np.uint8), cv2.DIST_L2, 3)
            weighted = margins * np.minimum(distances, _MAX_DISTANCE) ** 2
            for cells in (parts == each for each in large):
                strength = np.log(weighted[cells].mean() * cells.sum() ** _AREA_POWER + 1e-6)
                label = int(np.bincount(mask[cells]).argmax())
                regions.append(Region(cells, label, number, float(strength)))
        return sorted(regions, key=lambda each: -each.strength)[:_MAX_REGIONS]

    def misfit(self, mask: Ints) -> list[float]:
        """Two signs that a mask is another image's, which no wrong class or lost region gives.

        One is how far its borders lie from any that the model sees. The other is how many cells
        differ, if each region may have any class, and the class that is missed most does not count.
        A mask with no border has neither.
        """
        if not len(distances := self._to_border[_borders(mask)]):
            return []
        missed = np.zeros(len(self.log_probs), int)
        for number in np.unique(mask[mask >= 0]):
            parts, sizes = _components(mask == number)
            pairs = (parts * len(missed) + self.classes).ravel()
            counts = np.bincount(pairs, minlength=len(sizes) * len(missed))
            seen = counts.reshape(len(sizes), -1)[1:]
            seen[np.arange(len(seen)), seen.argmax(axis=1)] = 0
            missed += seen.sum(axis=0)
        distance = distances.sum() / (len(distances) + _FEW_CELLS)
        return [math.log(distance + 0.5), math.log(missed.sum() - missed.max() + _FEW_CELLS)]

    @cached_property
    def _to_border(self) -> Floats:
        inside = ~_borders(self.classes)
        return np.minimum(
            cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3), _MAX_DISTANCE
        )

    def confusion(self, mask: Ints) -> tuple[Ints, Floats]:
        """The classes of the mask, and for each the mean probabilities (K,) of its cells."""
        numbers = np.unique(mask[mask >= 0])
        probs = [np.exp(self.log_probs[:, mask == each]).mean(axis=1) for each in numbers]
        return numbers, np.reshape(probs, (len(numbers), len(self.log_probs)))


def completed(region: Region, mask: Ints) -> Mask:
    """The mask's own region, if most of it is in doubt. Otherwise the part that is."""
    parts, sizes = _components(mask == region.label)
    inside = np.bincount(parts[region.cells], minlength=len(sizes))
    doubted = np.flatnonzero((2 * inside > sizes) & (sizes > 0))
    return region.cells | np.isin(parts, doubted)


def sizeable_regions(mask: Ints) -> list[Mask]:
    """Those that a fault can be planted in. One of over half of the image is its background."""
    regions = []
    for number in np.unique(mask[mask >= 0]):
        parts, sizes = _components(mask == number)
        shares = sizes / mask.size
        regions += [parts == each for each in np.flatnonzero((shares >= SIZEABLE) & (shares < 0.5))]
    return regions


def with_fault(mask: Ints, region: Mask, classes: Ints | None, rng: np.random.Generator) -> Ints:
    """Give the region another of the `classes`. With none, it joins a neighbour."""
    if classes is None:
        ring = cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        classes = mask[ring & (mask >= 0)]
    others = classes[classes != mask[region][0]]
    return np.where(region, rng.choice(others), mask) if len(others) else mask


def _borders(mask: Ints) -> Mask:
    """The cells whose neighbour below or to the right has another class."""
    found = np.zeros(mask.shape, bool)
    for own, cells in ((found, mask), (found.T, mask.T)):
        own[:-1] |= (cells[:-1] != cells[1:]) & (np.minimum(cells[:-1], cells[1:]) >= 0)
    return found


def _components(cells: Mask) -> tuple[Ints, Ints]:
    """Each cell's component, and each component's size. Number 0 is the rest, and has size 0."""
    count, parts = cv2.connectedComponents(cells.view(np.uint8), connectivity=4)
    return parts, np.bincount(parts[cells], minlength=count)
