"""Find copies of one picture from thumbnails, with no pretrained model."""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Pixels

NEIGHBOURS = 32
"""The number of nearest candidates that `copy_pairs` needs. It finds no larger group."""

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_FARTHEST = 0.2
_SHARE_OF_FARTHEST = 0.22
_GAP = 0.35
_GREY_TINT = 1.5
_TINT_GAP = 10.0


def signatures(thumbs: Pixels) -> Floats:
    """Each thumbnail's luma as a unit vector (n, 256), normalised for brightness and contrast."""
    light = np.einsum("nhwc,c->nhw", thumbs, _LUMA).reshape(len(thumbs), -1)
    light -= light.mean(axis=1, keepdims=True)
    light /= np.maximum(np.linalg.norm(light, axis=1, keepdims=True), 1)
    return light


def copy_pairs(thumbs: Pixels, neighbours: Ints, cosines: Floats) -> Ints:
    """The pairs (2, m) of rows that are copies, given each row's nearest `signatures`.

    A copy must be near, far nearer than the last candidate, and followed by a gap in distance.
    Distance alone would join thousands of handwritten ones, or all the frames of a fixed camera.
    """
    distances = np.sqrt(np.clip(2 - 2 * cosines, 0, 1))
    farthest = distances[:, -1]
    limits = np.minimum(
        _SHARE_OF_FARTHEST * np.minimum(farthest[:, None], farthest[neighbours]), _FARTHEST
    )
    gaps = distances < _GAP * np.c_[distances[:, 1:], np.ones(len(distances))]
    near = distances < limits
    before_a_gap = np.logical_or.accumulate((near & gaps)[:, ::-1], axis=1)[:, ::-1]
    left, place = np.nonzero(near & before_a_gap)
    right = neighbours[left, place]
    one, other = _tints(thumbs[left]), _tints(thumbs[right])
    either_grey = np.minimum(_size(one), _size(other)) < _GREY_TINT
    return np.stack([left, right])[:, either_grey | (_size(one - other) < _TINT_GAP)]


def _tints(thumbs: Pixels) -> Floats:
    return thumbs - (thumbs @ _LUMA)[..., None]


def _size(tints: Floats) -> Floats:
    return np.sqrt(np.mean(tints**2, axis=(1, 2, 3)))
