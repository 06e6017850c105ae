"""Logistic regression with wrong labels, on a whole data set or on a stream of batches."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.selection.estimators.search import Problem, robust_fit
from cleanlab_lite.selection.estimators.softmax import Memory, Softmax, log_probs
from cleanlab_lite.selection.methods import NoInliersError

BATCH_ROUNDS = 5  # Refits for each batch. A judgement: more converge further, but take longer.
NEVER_AN_OUTLIER = -100.0  # An outlier log-likelihood so low that the label is taken as right.


class RobustLogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression on `X` (n_samples, n_features) and labels `y` of which some are wrong.

    It uses RLVI (Karakulev and others, arXiv:2312.00585) or ILFB (Shen and Sanghavi, ICML 2019).

    Parameters
    ----------
    keep : float in (0, 1], optional
        The share of each class that ILFB keeps. With None, RLVI infers the noise rate.
    C : float
        The inverse of the L2 penalty's strength, as in scikit-learn.

    Attributes
    ----------
    classes_, coef_, intercept_
        As in scikit-learn's `LogisticRegression`.
    inlier_prob_, noise_rate_ : array of shape (n_samples,), and float
        Each label's probability of being right, and 1 minus their mean, in the latest batch.
    """

    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats

    def __init__(self, *, keep: float | None = None, C: float = 1.0) -> None:
        self.keep = keep
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, given = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(given)
        return self._learn(points, given, unique_labels(given), None)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn from one more batch, at its own noise rate. The first call needs all `classes`."""
        memory = getattr(self, "_memory", None)
        points, given = validate_data(self, X, y, dtype=np.float64, reset=memory is None)
        check_classification_targets(given)
        if classes is None and memory is None:
            raise InputError("The first call to partial_fit needs classes: list every label.")
        known = self.classes_ if classes is None else unique_labels(classes)
        if memory is not None and not np.array_equal(known, self.classes_):
            raise InputError(
                f"classes differs from the first call's: {listing(map(str, self.classes_))}. "
                "Leave it out, or start again with a new estimator."
            )
        return self._learn(points, given, known, memory)

    def decision_function(self, X: ArrayLike) -> Floats:
        logits = self._logits(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        return log_probs(self._logits(X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _logits(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_

    def _learn(
        self, points: Floats, given: NDArray[Any], classes: NDArray[Any], memory: Memory | None
    ) -> Self:
        if not isinstance(self.C, Real) or not self.C > 0:
            raise InputError(f"C is {self.C!r}. Give a number above 0: larger for less penalty.")
        if len(classes) < 2:
            raise InputError("The labels have only one class. Give samples of two or more.")
        unknown = np.setdiff1d(given, classes)
        if len(unknown):
            raise InputError(
                f"y has labels that are not in classes: {listing(map(str, unknown))}. "
                "List every label in the first call to partial_fit."
            )
        labels = np.searchsorted(classes, given)
        softmax = Softmax(points, labels, len(classes), self.C, memory)
        # An outlier's label is drawn at random from all the classes.
        log_q = np.full(len(labels), -np.log(len(classes)))
        if memory is not None:
            # Trust the labels of a new class. Otherwise all are rejected, and it is never learnt.
            log_q[memory.counts[labels] == 0] = NEVER_AN_OUTLIER
        # BIC's penalty for one parameter is enough, since a classifier has no variance to overfit.
        problem = Problem(softmax.fit, softmax.loss, log_q, penalty=0.5, labels=labels)
        if memory is None:
            params, weights = robust_fit(problem, self.keep)
        else:
            try:
                run = problem.run(self.keep, BATCH_ROUNDS, memory.params)
                params, weights = run.model, run.inlier_prob
            except NoInliersError:
                params, weights = memory.params, np.zeros(len(labels))
        self._memory = softmax.remember(params, weights)
        self.classes_ = classes
        self.coef_, self.intercept_ = params[:, :-1].copy(), params[:, -1].copy()
        self.inlier_prob_ = weights
        if self.keep is None:
            # A label drawn at random can still be the right one.
            self.inlier_prob_ = weights + (1 - weights) * np.exp(-softmax.loss(params))
        self.noise_rate_ = float(1 - self.inlier_prob_.mean())
        return self
