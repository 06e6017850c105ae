"""The mean and covariance of the dominant cloud of points."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from cleanlab_lite.selection.centre import central_half, spread
from cleanlab_lite.selection.cloud import cloud_problem, moments
from cleanlab_lite.selection.search import robust_fit


class RobustGaussian(BaseEstimator):  # type: ignore[misc]
    """One Gaussian, fitted to data of which a part comes from elsewhere.

    With `keep=None`, RLVI infers the share of outliers. With a share in (0, 1], ILFB keeps it.

    After `fit`: `location_` (d,), `covariance_` (d, d), `inlier_prob_` (n,) and `noise_rate_`.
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
