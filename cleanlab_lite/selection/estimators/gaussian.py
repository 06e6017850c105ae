"""The mean and covariance of the dominant cloud of points."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from cleanlab_lite.selection.estimators.centre import central_half, spread
from cleanlab_lite.selection.estimators.cloud import cloud_problem, moments
from cleanlab_lite.selection.estimators.search import robust_fit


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
