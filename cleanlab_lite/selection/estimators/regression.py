"""Least squares on the samples that follow the dominant linear relation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq
from scipy.stats import cauchy, norm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cleanlab_lite.arrays import Floats
from cleanlab_lite.selection.estimators.search import Problem, central_half, robust_fit, spread

MIN_NOISE = 1e-6
"""A judgement, as a share of the target's spread. It keeps an exact fit's likelihood finite."""

TAIL_SHARE = 0.05
"""The outlier density's Cauchy part. A judgement: more suits wild targets, less ordinary ones."""

Line = tuple[Floats, float, float]
"""Coefficients, intercept, and the noise's standard deviation."""


class RobustLinearRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression of `y` (n_samples,) on `X` (n_samples, n_features), ignoring outliers.

    It uses RLVI (Karakulev and others, arXiv:2312.00585) or ILFB (Shen and Sanghavi, ICML 2019).

    Parameters
    ----------
    keep : float in (0, 1], optional
        The share that ILFB keeps. With None, RLVI infers the share of outliers.
    fit_intercept : bool
        Whether to fit an intercept.

    Attributes
    ----------
    coef_, intercept_ : array of shape (n_features,), and float
        The fitted plane.
    inlier_prob_, noise_rate_ : array of shape (n_samples,), and float
        Each training sample's probability of being an inlier, and 1 minus their mean.
    """

    def __init__(self, *, keep: float | None = None, fit_intercept: bool = True) -> None:
        self.keep = keep
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        target = target.astype(np.float64)
        # Columns on one scale, so that a small one is not mistaken for a singular direction.
        scale = spread(points)
        design = points / scale
        joint = np.column_stack([design, target / spread(target)])
        problem = _least_squares(design, target, self.fit_intercept)
        line, self.inlier_prob_ = robust_fit(problem, self.keep, [central_half(joint)])
        coef, intercept, _ = line
        self.coef_, self.intercept_ = coef / scale, intercept
        self.noise_rate_ = float(1 - self.inlier_prob_.mean())
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


def _least_squares(design: Floats, target: Floats, fit_intercept: bool) -> Problem[Line]:
    floor = MIN_NOISE * float(spread(target))

    def solve(weights: Floats) -> tuple[Floats, float, int]:
        shares = weights / weights.sum() if fit_intercept else np.zeros(len(weights))
        x_mean, y_mean = shares @ design, shares @ target
        root = np.sqrt(weights)
        coef, _, rank, _ = lstsq(
            root[:, None] * (design - x_mean),
            root * (target - y_mean),
            cond=1e-12,
            lapack_driver="gelsy",
        )
        return coef, float(y_mean - x_mean @ coef), int(rank) + (1 if fit_intercept else 0)

    def fit(weights: Floats) -> Line:
        coef, intercept, rank = solve(weights)
        squares = weights @ (target - design @ coef - intercept) ** 2
        return coef, intercept, max(float(np.sqrt(squares / max(weights.sum() - rank, 1))), floor)

    def loss(line: Line) -> Floats:
        coef, intercept, noise = line
        errors = (target - design @ coef - intercept) / noise
        return (errors**2 + np.log(2 * np.pi * noise**2)) / 2

    # An outlier's target is independent of its features. The heavy tail covers a single extreme
    # value, which barely widens the Gaussian.
    shape = target.mean(), max(float(target.std()), floor)
    log_q = np.logaddexp(
        np.log1p(-TAIL_SHARE) + norm.logpdf(target, *shape),
        np.log(TAIL_SHARE) + cauchy.logpdf(target, *shape),
    )
    rank = solve(np.ones(len(target)))[2]
    return Problem(fit, loss, log_q, rank, outlier_component=lambda line, weights: fit(weights))
