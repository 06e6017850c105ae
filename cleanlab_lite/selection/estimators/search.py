"""What every estimator does: try a few starts, and keep the fit that explains the data best."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection import methods
from cleanlab_lite.selection.methods import Model, NoInliersError, SelectionResult, ilfb, rlvi
from cleanlab_lite.selection.rules import inlier_posterior

# These values are judgements, with no recorded measurement.
WARM_UP_ROUNDS = 5  # ILFB rounds from each start. More choose better, but take longer.
WIDENING_ROUNDS = 2  # RLVI rounds that undo the narrowness of a fit on half of the samples.
FINAL_ROUNDS = 30  # More converge further, but take longer.

CLEAR_OUTLIER = 0.05
"""Samples under this inlier probability fit the outlier component. Higher lets inliers in."""

MAX_COMPONENT_SHARE = 0.99
"""The broad outlier density keeps the rest, to cover outliers that are far from the component."""


@dataclass(frozen=True)
class Problem(Generic[Model]):
    """A model family on one data set. `loss` is a negative log-likelihood, like -`log_q` (n,)."""

    fit: Callable[[Floats], Model]
    loss: Callable[[Model], Floats]
    log_q: Floats
    exact_fit: int = 0
    """How many samples the model can match exactly, whatever they are."""
    outlier_component: Callable[[Model, Floats], Model] | None = None
    """Fits the inliers' model family to the weighted outliers, using `exact_fit` parameters."""
    penalty: float = 1
    """The log-likelihood, in units of log n, that a mixture must gain over the plain fit."""
    labels: Ints | None = None

    def run(self, keep: float | None, rounds: int, model: Model) -> SelectionResult[Model]:
        """Continue from `model` by ILFB, or by RLVI if `keep` is None."""
        fit, loss, n = self.fit, self.loss, len(self.log_q)
        if keep is None:
            return rlvi(fit, loss, n, log_q=self.log_q, rounds=rounds, model=model)
        return ilfb(fit, loss, n, keep=keep, labels=self.labels, rounds=rounds, model=model)


def robust_fit(
    problem: Problem[Model], keep: float | None, starts: Sequence[Mask] = ()
) -> tuple[Model, Floats]:
    """The model and the inlier probabilities (n,), by ILFB, or by RLVI if `keep` is None.

    Both methods find a local optimum. So a few ILFB rounds run from the plain fit and from each of
    the subsets `starts`, and the search continues from the most likely result.
    """
    if keep is not None:
        methods.check_keep(keep)
    n = len(problem.log_q)
    plain = problem.fit(np.ones(n))
    if keep == 1:
        return plain, np.ones(n)
    # The smallest share that is still a majority, as in least trimmed squares.
    share = (n + problem.exact_fit + 1) / (2 * n) if keep is None else keep
    if share > 1 or share * n < 2 * problem.exact_fit:
        warnings.warn(
            f"{n} samples are too few to tell outliers from the rest, so this is the plain fit. "
            "Add samples, drop features or raise keep.",
            stacklevel=3,
        )
        return plain, np.ones(n)

    models = [plain, *(problem.fit(start.astype(float)) for start in starts)]
    warmed = [problem.run(share, WARM_UP_ROUNDS, model).model for model in models]
    # The kept samples' loss would mislead: two clouds' cores can be as compact as one whole cloud.
    logliks = [max(_penalized_loglik(each, m) for each in _variants(problem, m)) for m in warmed]
    best = warmed[logliks.index(max(logliks))]
    if keep is not None:
        run = problem.run(keep, FINAL_ROUNDS, best)
        return run.model, run.inlier_prob

    # A fit on half of the samples is too narrow, so the inliers' tails would count as outliers.
    with suppress(NoInliersError):
        best = problem.run(None, WIDENING_ROUNDS, best).model
    attempts = [(each, FINAL_ROUNDS, best) for each in _variants(problem, best)]
    # If there are few outliers, RLVI converges far sooner from the plain fit than from a half.
    attempts.append((problem, methods.ROUNDS, plain))
    candidates: list[tuple[float, Model, Floats]] = [
        (-problem.loss(plain).sum(), plain, np.ones(n))
    ]
    for each, rounds, model in attempts:
        with suppress(NoInliersError):
            run = each.run(None, rounds, model)
            candidates.append((_penalized_loglik(each, run.model), run.model, run.inlier_prob))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _variants(problem: Problem[Model], model: Model) -> list[Problem[Model]]:
    """The problem, and a variant whose outlier density has a component fitted to the outliers."""
    # A broad density fits a tight group of outliers so badly that the model would bend to them.
    outliers = inlier_posterior(problem.loss(model), problem.log_q)[1] < CLEAR_OUTLIER
    if problem.outlier_component is None or outliers.sum() <= 2 * problem.exact_fit:
        return [problem]
    log_component = -problem.loss(problem.outlier_component(model, outliers.astype(float)))
    share, _ = inlier_posterior(-log_component[outliers], problem.log_q[outliers])
    log_q = _mix(min(share, MAX_COMPONENT_SHARE), log_component, problem.log_q)
    return [problem, replace(problem, log_q=log_q, penalty=problem.penalty + problem.exact_fit)]


def _penalized_loglik(problem: Problem[Model], model: Model) -> float:
    """The log-likelihood of the inlier and outlier mixture, minus the problem's `penalty`."""
    # Without the penalty, a mixture would always fit a little better than the plain model.
    n, losses = len(problem.log_q), problem.loss(model)
    share, _ = inlier_posterior(losses, problem.log_q)
    if share * n <= problem.exact_fit:
        return -np.inf
    return _mix(share, -losses, problem.log_q).sum() - problem.penalty * np.log(n)


def _mix(share: float, log_first: Floats, log_second: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(share) + log_first, np.log1p(-share) + log_second)


def central_half(points: Floats) -> Mask:
    """Mark the half of `points` (n, d) that lies nearest to its own mean: ILFB, from the median."""

    def mean(weights: Floats) -> Floats:
        return weights @ points / weights.sum()

    def distances(centre: Floats) -> Floats:
        return np.sum((points - centre) ** 2, axis=1)

    median = np.median(points, axis=0)
    return ilfb(mean, distances, len(points), keep=0.5, rounds=5, model=median).inlier_prob > 0


def spread(points: Floats) -> Floats:
    """Each column's median absolute deviation, or else its mean absolute deviation, or else 1."""
    deviations = np.abs(points - np.median(points, axis=0))
    median, mean = np.median(deviations, axis=0), deviations.mean(axis=0)
    return np.where(median > 0, median, np.where(mean > 0, mean, 1.0))
