"""The principal components of the dominant cloud of points."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.estimators.gaussian import cloud_problem
from cleanlab_lite.selection.estimators.search import central_half, robust_fit


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Principal component analysis of the inliers of `X` (n_samples, n_features).

    It uses RLVI (Karakulev and others, arXiv:2312.00585) or ILFB (Shen and Sanghavi, ICML 2019).

    Parameters
    ----------
    n_components : int, optional
        The number of components. With None, all are kept.
    keep : float in (0, 1], optional
        The share that ILFB keeps. With None, RLVI infers the share of outliers.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        The principal axes, with their `explained_variance_` (n_components,).
    mean_ : array of shape (n_features,)
        The inliers' mean.
    inlier_prob_, noise_rate_ : array of shape (n_samples,), and float
        Each training sample's probability of being an inlier, and 1 minus their mean.
    """

    def __init__(self, n_components: int | None = None, *, keep: float | None = None) -> None:
        self.n_components = n_components
        self.keep = keep

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        points = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        most = min(points.shape)
        count = most if self.n_components is None else self.n_components
        if not isinstance(count, int | np.integer) or not 1 <= count <= most:
            raise InputError(
                f"n_components is {count!r}, but the data has shape {points.shape}. "
                f"Give a whole number from 1 to {most}."
            )
        problem = cloud_problem(points, max_axes=int(count))
        _, weights = robust_fit(problem, self.keep, [central_half(points)])
        self.mean_ = np.average(points, axis=0, weights=weights)
        scaled = np.sqrt(weights)[:, None] * (points - self.mean_)
        _, strengths, axes = np.linalg.svd(scaled, full_matrices=False)
        self.components_ = svd_flip(None, axes[:count].copy(), u_based_decision=False)[1]
        self.explained_variance_ = strengths[:count] ** 2 / (weights.sum() - 1)
        self.inlier_prob_, self.noise_rate_ = weights, float(1 - weights.mean())
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return (validate_data(self, X, reset=False) - self.mean_) @ self.components_.T

    def inverse_transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return check_array(X) @ self.components_ + self.mean_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
