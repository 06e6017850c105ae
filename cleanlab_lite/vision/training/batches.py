"""Draw the batches of training, and augment them at random."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cleanlab_lite.arrays import Ints


def shuffled_batches(rows: Ints, steps: int, size: int, rng: np.random.Generator) -> Ints:
    """Batches (steps, size), from as many shuffled passes over `rows` as they need."""
    passes = [rng.permutation(rows) for _ in range(math.ceil(steps * size / len(rows)))]
    return np.concatenate(passes)[: steps * size].reshape(steps, size)


@dataclass(frozen=True)
class Affine:
    """The largest rotation in radians, and the largest other changes as shares of the image."""

    rotation: float
    zoom: float
    shift: float
    stretch: float = 0


LIGHT = Affine(rotation=math.radians(10), zoom=0.12, shift=0.07)
"""A judgement: stronger changes regularise more, but can alter an image's class."""


def augment(images: Tensor, limits: Affine = LIGHT, rng: torch.Generator | None = None) -> Tensor:
    """Transform each of `images` (n, 3, side, side). `stretch` also shears.

    There is no mirroring, which changes digits and text.
    """
    draws = torch.rand(6, len(images), generator=rng) * 2 - 1
    turn, zoom, right, down, aspect, shear = draws
    angle, scale = turn * limits.rotation, 1 + zoom * limits.zoom
    cos, sin = torch.cos(angle) * scale, torch.sin(angle) * scale
    wide = 1 + aspect * limits.stretch
    across = [cos * wide, (shear * limits.stretch - sin) * wide, right * 2 * limits.shift]
    matrix = torch.stack([*across, sin / wide, cos / wide, down * 2 * limits.shift], dim=1)
    matrix, edge = matrix.view(-1, 2, 3).to(images.device), 1 - 1 / images.shape[-1]
    grid = functional.affine_grid(matrix, list(images.shape), align_corners=False)
    # The clamp repeats the border. mps has no padding mode for that before torch 2.13.
    moved = functional.grid_sample(images, grid.clamp_(-edge, edge), align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)
