"""A Gaussian inlier model with uniform outliers, for `RobustGaussian` and `RobustPCA`."""

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.selection.estimators.centre import central_half, spread
from cleanlab_lite.selection.estimators.search import Problem

SAMPLES_PER_AXIS = 10
"""A judgement. With fewer, the covariance overfits the kept samples and rejects all the others."""

MIN_BOX_WIDTH = 10
"""A judgement, in units of `spread`. A tighter box fits a small clean sample like a Gaussian."""

RESOLUTION = 1e-6
"""A judgement: a direction with this share of the widest one's spread is rounding error."""

Gaussian = tuple[Floats, Floats, Floats]
"""The mean (d,), the variances (d,) and their axes as columns (d, d)."""


def moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean (d,) and maximum-likelihood covariance (d, d) of `points` (n, d)."""
    shares = weights / weights.sum()
    mean = shares @ points
    scaled = np.sqrt(shares)[:, None] * (points - mean)
    return mean, scaled.T @ scaled


def cloud_problem(points: Floats, max_axes: int) -> Problem[Gaussian]:
    """Inliers are Gaussian, and outliers uniform on the bounding box, in `_coordinates`."""
    coordinates = _coordinates(points, max(min(max_axes, len(points) // SAMPLES_PER_AXIS), 1))
    coordinates /= spread(coordinates)

    def fit(weights: Floats) -> Gaussian:
        mean, covariance = moments(coordinates, weights)
        variances, axes = np.linalg.eigh(covariance)
        return mean, np.maximum(variances, RESOLUTION**2), axes

    def loss(gaussian: Gaussian) -> Floats:
        mean, variances, axes = gaussian
        squares = ((coordinates - mean) @ axes) ** 2 @ (1 / variances)
        return (squares + np.log(2 * np.pi * variances).sum()) / 2

    def moved(gaussian: Gaussian, weights: Floats) -> Gaussian:
        return weights @ coordinates / weights.sum(), *gaussian[1:]

    log_volume = np.log(np.maximum(np.ptp(coordinates, axis=0), MIN_BOX_WIDTH)).sum()
    return Problem(fit, loss, np.full(len(points), -log_volume), coordinates.shape[1] + 1, moved)


def _coordinates(points: Floats, n_axes: int) -> Floats:
    """Positions along the first `n_axes` principal axes, and then the distance from those axes."""
    centred = points - points[central_half(points)].mean(axis=0)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    # The SVD is of unit vectors, so that a far outlier has no more influence than any other point.
    _, strengths, axes = np.linalg.svd(centred / np.where(norms > 0, norms, 1), full_matrices=False)
    # Directions in which no point varies are dropped, since a density there would be infinite.
    scores = centred @ axes[strengths > RESOLUTION * strengths[0]].T
    if scores.shape[1] <= n_axes + 1:
        return scores
    # The cube root of a sum of squares is close to Gaussian.
    distance = np.cbrt(np.sum(scores[:, n_axes:] ** 2, axis=1))
    return np.column_stack([scores[:, :n_axes], distance])
