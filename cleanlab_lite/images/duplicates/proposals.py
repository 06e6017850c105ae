"""Signatures whose nearest neighbours are the candidates for duplicates."""

import numpy as np
from scipy.fft import dctn

from cleanlab_lite.arrays import Floats, Pixels, l2_normalize

LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)  # From ITU-R BT.601.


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
