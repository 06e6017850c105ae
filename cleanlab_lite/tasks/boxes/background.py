"""Draw boxes where a set has none, as examples of what is no object."""

import numpy as np

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Ints
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.placement import areas, overlaps
from cleanlab_lite.images.folds import seeded_hash

SHARE = 0.15

_MIN_COUNT = 100
_TRIES = 20
_MAX_COVERED = 0.2


def draw_background(boxes: Boxes, rows: Ints, seed: int) -> tuple[Ints, list[Corners]]:
    """Draw boxes the size of some `rows` at free places in their images. Returns both.

    A draw depends on that box and its image alone, so a rescan finds its features cached.
    """
    prob, found = max(SHARE, _MIN_COUNT / max(len(rows), 1)), dict[int, Corners]()
    shares = np.array([boxes.shares[row] for row in rows]).reshape(-1, 4)
    numbers = boxes.image_numbers[rows]
    for at, entropy in enumerate(seeded_hash(boxes.digests(rows), seed + 1).tolist()):
        if entropy / 2**64 >= prob:
            continue
        size, rng = shares[at, 2:] - shares[at, :2], np.random.default_rng(entropy)
        starts = rng.random((_TRIES, 2)) * (1 - size)
        tries = np.c_[starts, starts + size]
        others = shares[slice(*np.searchsorted(numbers, [numbers[at], numbers[at] + 1]))]
        smaller = np.minimum(areas(tries)[:, None], areas(others))
        free = (overlaps(tries, others) <= _MAX_COVERED * smaller).all(axis=1)
        if free.any():
            found[int(rows[at])] = tuple(tries[free.argmax()].tolist())
    return np.array([*found], dtype=int), [*found.values()]
