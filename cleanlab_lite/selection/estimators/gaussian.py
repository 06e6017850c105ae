"""The dominant cloud: Gaussian inliers among uniform outliers. `RobustPCA` uses it too."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from cleanlab_lite.arrays import Floats
from cleanlab_lite.selection.estimators.search import Problem, central_half, robust_fit, spread

SAMPLES_PER_AXIS = 10
"""A judgement. With fewer, the covariance overfits the kept samples and rejects all the others."""

MIN_BOX_WIDTH = 10
"""A judgement, in units of `spread`. A tighter box fits a small clean sample like a Gaussian."""

RESOLUTION = 1e-6
"""A judgement: a direction with this share of the widest one's spread is rounding error."""

Gaussian = tuple[Floats, Floats, Floats]
"""The mean (d,), the variances (d,) and their axes as columns (d, d)."""


class RobustGaussian(BaseEstimator):  # type: ignore[misc]
    """A Gaussian fitted to the inliers of `X` (n_samples, n_features).

    It uses RLVI (Karakulev and others, arXiv:2312.00585) or ILFB (Shen and Sanghavi, ICML 2019).

    Parameters
    ----------
    keep : float in (0, 1], optional
        The share that ILFB keeps. With None, RLVI infers the share of outliers.

    Attributes
    ----------
    location_, covariance_ : arrays of shape (n_features,) and (n_features, n_features)
        The inliers' mean and covariance.
    inlier_prob_, noise_rate_ : array of shape (n_samples,), and float
        Each training sample's probability of being an inlier, and 1 minus their mean.
    """

    def __init__(self, *, keep: float | None = None) -> None:
        self.keep = keep

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        points = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        scaled = points / spread(points)
        # Scaling helps when units differ, but hides outliers that widen only a few columns.
        starts = [central_half(points), central_half(scaled)]
        problem = cloud_problem(scaled, max_axes=points.shape[1])
        _, self.inlier_prob_ = robust_fit(problem, self.keep, starts)
        self.location_, self.covariance_ = moments(points, self.inlier_prob_)
        self.noise_rate_ = float(1 - self.inlier_prob_.mean())
        return self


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
