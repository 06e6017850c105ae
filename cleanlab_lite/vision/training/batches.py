"""Choose the rows of each training step."""

import math

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Ints
from cleanlab_lite.images.pixel_memmap import PixelMemmap


def shuffled_batches(rows: Ints, steps: int, size: int, rng: np.random.Generator) -> Ints:
    """Batches (steps, size), from as many shuffled passes over `rows` as they need."""
    passes = [rng.permutation(rows) for _ in range(math.ceil(steps * size / len(rows)))]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)


def training_share(pixels: PixelMemmap, rows: Ints) -> tuple[Ints, float]:
    """This rank's part of `rows`, and the weight that makes a mean over the ranks unbiased."""
    own = pixels.own(rows)
    if not len(own):  # The rank must still take every step, so it gets other rows at weight 0.
        return np.flatnonzero(pixels.places >= 0), 0.0
    return own, len(own) * ranks.world_size() / len(rows)
