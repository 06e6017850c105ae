"""Match thumbnails roughly: signatures propose the pairs, and an alignment scores them.

The nearest neighbours of a signature are the candidates for duplicates. An alignment tries every
orientation, and a bank of crops and rotations.

A warp is an affine matrix (2, 3) from a point of the `inner` image to the same point of the
`outer` one. Both images span -1 to 1 on each axis, whatever their shape.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter1d

from cleanlab_lite.arrays import Floats, Pixels, l2_normalize, row_norms
from cleanlab_lite.images.stats import THUMB_SIDE

LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # From ITU-R BT.601.

ORIENTATIONS = np.array(
    [np.diag(signs[::-1])[::order] for order in (1, -1) for signs in product((1.0, -1.0), repeat=2)]
)
"""The eight mirrors and quarter turns, (8, 2, 2). The first changes nothing."""

_WARPED_ORIENTATIONS = 2  # Crops and rotations are tried as they are, and mirrored left to right.
_GRID = 8  # Thumbnails are compared at this many points along each side.
_CENTRE = 0.75  # The share that is compared. A rotation leaves blank corners outside it.
_BLUR, _HIGH_PASS = 0.7, 0.8  # The sigmas of two Gaussian filters, in steps of the grid.
_SCALES = 1.1 ** -np.arange(6)
_SHIFT_STEP = 0.11
_ANGLES = np.radians([a for a in range(-45, 46, 5) if a])
"""The warps that are tried. Judgements: more of them fit more edits, but slow down every pair."""

PLAIN_BONUS = 0.03  # Added to the score of a fit with no crop or rotation, which is the commonest.
_PRINTED_ROWS = 4  # The rows of a thumbnail that a line of text may cover.
"""Tuned: see the package's docstring."""


def signatures(thumbs: Pixels) -> Floats:
    """Each thumbnail's luma as a unit vector (n, 256), normalised for brightness and contrast."""
    light = np.einsum("nhwc,c->nhw", thumbs, LUMA).reshape(len(thumbs), -1)
    light -= light.mean(axis=1, keepdims=True)
    light /= np.maximum(np.linalg.norm(light, axis=1, keepdims=True), 1)
    return light


def invariant_signatures(greys: Pixels) -> Floats:
    """Unit vectors (n, d) that do not change when an image is mirrored or given a quarter turn.

    Mirroring changes only the signs of the cosine transform, and turning also transposes it.
    """
    side, spectrum = greys.shape[1], dctn(greys.astype(np.float32), axes=(1, 2), norm="ortho")
    rows, columns = np.triu_indices(3 * side // 4)
    pair = np.abs([spectrum[:, rows, columns], spectrum[:, columns, rows]])
    # Without the weights, the few lowest frequencies would decide.
    weights = np.hypot(rows, columns).astype(np.float32)
    return l2_normalize(np.hstack([pair.max(axis=0) * weights, pair.min(axis=0) * weights]))


def align(outers: Pixels, inners: Sequence[Pixels]) -> Iterator[tuple[Floats, Floats]]:
    """For each outer thumbnail and its m inner ones: their best scores (m,) and warps (m, 2, 3)."""
    bank, every, sizes = _bank(), np.concatenate(inners), [len(each) for each in inners]
    wanted = l2_normalize((signatures(every) @ bank.centres).reshape(-1, _GRID**2))
    wanted = wanted.reshape(len(every), len(ORIENTATIONS), -1)
    printed = _fit_around_print(np.repeat(outers, sizes, axis=0), every)
    parts = (np.split(each, np.cumsum(sizes)[:-1]) for each in (wanted, printed))
    return map(_best_fits, bank.windows(signatures(outers)), *parts)


def best_direction(pair: Pixels) -> tuple[bool, Floats]:
    """Whether the second of two thumbnails is the outer one, and the warp."""
    (first, warps), (second, other_warps) = align(pair, [pair[1:], pair[:1]])
    return (True, other_warps[0]) if second[0] > first[0] else (False, warps[0])


def _best_fits(windows: Floats, wanted: Floats, printed: Floats) -> tuple[Floats, Floats]:
    """Match the `windows` of one outer thumbnail with the `wanted` centres of its inner ones."""
    bank, norms = _bank(), row_norms(windows)
    warped = wanted[:, :_WARPED_ORIENTATIONS].reshape(-1, _GRID**2) @ windows.T
    warped /= norms
    plain = wanted @ windows[bank.plain] / norms[bank.plain] + PLAIN_BONUS
    plain[:, 0] = np.maximum(plain[:, 0], printed)
    warped, each = warped.reshape(len(wanted), -1), np.arange(len(wanted))
    best, plain_best = warped.argmax(axis=1), plain.max(axis=1)
    is_plain = plain_best >= warped[each, best]
    orientation = np.where(is_plain, plain.argmax(axis=1), best // len(windows))
    warps = bank.warps[np.where(is_plain, bank.plain, best % len(windows))]
    warps[:, :, :2] = warps[:, :, :2] @ ORIENTATIONS[orientation].swapaxes(1, 2)
    return np.maximum(plain_best, warped[each, best]), warps


def _fit_around_print(outers: Pixels, inners: Pixels) -> Floats:
    """A strict score (m,) with no warp, which ignores the rows that differ most: maybe text."""
    own, others = (np.diff(each @ LUMA, axis=-1) for each in (outers, inners))
    closest = np.argsort(np.abs(others - own).sum(axis=2), axis=1)[:, :-_PRINTED_ROWS]
    own, others = (each[np.arange(len(own))[:, None], closest] for each in (own, others))
    errors, energy = (np.square(each).sum(axis=(1, 2)) for each in (own - others, own))
    return 1 - 2 * (errors + 1) / (energy + 1)


@dataclass(frozen=True)
class _Bank:
    """Linear maps that sample a thumbnail on a small grid, for each of `warps`.

    The samples are high-pass filtered, since similar images share their broad shading. Crops are
    separable, so `spans` (s, grid, side) and their low-pass `smooth_spans` serve both axes.
    """

    warps: Floats
    spans: Floats
    smooth_spans: Floats
    turns: Floats
    centres: Floats

    @cached_property
    def plain(self) -> int:
        """The index of the identity warp."""
        return int(np.abs(self.warps - np.eye(2, 3)).sum(axis=(1, 2)).argmin())

    def windows(self, images: Floats) -> Iterator[Floats]:
        """For each signature, samples (len(warps), grid * grid), in one reused array."""
        count = len(self.spans)
        columns = np.concatenate([self.spans, self.smooth_spans], axis=2).swapaxes(1, 2).copy()
        squares = images.reshape(-1, THUMB_SIDE, THUMB_SIDE)
        windows = np.empty((len(self.warps), _GRID**2), np.float32)
        crops = windows[: count**2].reshape(count, -1, _GRID)
        for image, turned in zip(squares, images @ self.turns, strict=True):
            rows = np.concatenate([self.spans @ image, -self.smooth_spans @ image], axis=2)
            np.matmul(rows.reshape(count * _GRID, -1), columns, out=crops)
            windows[count**2 :] = turned.reshape(-1, _GRID**2)
            yield windows


@cache
def _bank() -> _Bank:
    def shifts(scale: float) -> Floats:
        steps = max(round((1 - scale) / (_SHIFT_STEP * scale)), 1)
        return np.arange(-steps, steps + 1) * _SHIFT_STEP * scale

    spans = np.array([(scale, shift) for scale in _SCALES for shift in shifts(scale)])
    crops = [[[width, 0, x], [0, height, y]] for (width, x), (height, y) in product(spans, spans)]
    turns = [
        scale * np.array([[np.cos(a), -np.sin(a) / aspect, 0], [np.sin(a) * aspect, np.cos(a), 0]])
        for a, scale, aspect in product(_ANGLES, _SCALES[::2], (0.7, 1, 1.4))
    ]
    along = _weights(spans[:, :1] * _cells() + spans[:, 1:], spans[:, :1])
    return _Bank(
        np.array([*crops, *turns], dtype=np.float32),
        along,
        _low_pass() @ along,
        _samplers(np.array(turns)),
        _samplers(np.pad(ORIENTATIONS, ((0, 0), (0, 0), (0, 1)))),
    )


def _cells() -> Floats:
    return _CENTRE * ((np.arange(_GRID) + 0.5) * 2 / _GRID - 1)


def _low_pass() -> Floats:
    return gaussian_filter1d(np.eye(_GRID, dtype=np.float32), _HIGH_PASS, axis=0)


def _weights(points: Floats, scales: Floats) -> Floats:
    """Gaussian weights (..., side) of a row of pixels, for sampling it at each of `points`."""
    pixels = (np.arange(THUMB_SIDE) + 0.5) * 2 / THUMB_SIDE - 1
    blur = scales[..., None] * _CENTRE * 2 / _GRID * _BLUR
    # The floor keeps out denormal floats, which are slow.
    weights = np.exp(-0.5 * np.minimum(((points[..., None] - pixels) / blur) ** 2, 30))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)


def _samplers(warps: Floats) -> Floats:
    """A matrix (pixels, len(warps) * cells) that samples a thumbnail on each warped grid."""
    grid = np.stack([*np.meshgrid(_cells(), _cells()), np.ones((_GRID, _GRID))]).reshape(3, -1)
    scales = np.linalg.norm(warps[:, :, :2], axis=2, keepdims=True)
    across, down = _weights(warps @ grid, scales).swapaxes(0, 1)
    samples = (down[..., None] * across[..., None, :]).reshape(len(warps), _GRID**2, -1)
    samples -= np.kron(_low_pass(), _low_pass()) @ samples
    return samples.reshape(-1, THUMB_SIDE**2).T
