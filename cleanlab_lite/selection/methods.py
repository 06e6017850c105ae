"""ILFB and RLVI for any model, given as a function that fits it and one that gives its losses."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.loop import Evidence, Round, Rule, Stage, Targets, run_loop
from cleanlab_lite.selection.rules import LowestLoss, inlier_posterior

Model = TypeVar("Model")

ROUNDS = 15


class NoInliersError(InputError):
    """RLVI calls every sample an outlier, which leaves nothing to fit."""


@dataclass(frozen=True)
class Selection(Generic[Model]):
    """The last `model`, the `weights` (n,) that it was fitted with, and its verdict.

    `inlier_prob` (n,) follows from that model's losses, and `noise_rate` is 1 less its mean.
    `rounds` has one record for the start, then one for each refit.
    """

    model: Model
    weights: Floats
    inlier_prob: Floats
    noise_rate: float
    rounds: list[Round]


def ilfb(
    fit: Callable[[Floats], Model],
    loss: Callable[[Model], ArrayLike],
    n_samples: int,
    *,
    keep: float,
    labels: ArrayLike | None = None,
    rounds: int = ROUNDS,
    model: Model | None = None,
    trusted: ArrayLike | None = None,
) -> Selection[Model]:
    """Refit `rounds` times, each time on the `keep` share of the samples with the lowest loss.

    `fit(weights)` takes one weight a sample, here 0 or 1, and returns a model. `loss(model)`
    returns one loss a sample. With `labels` (n,), the share is taken of each class.

    The start is a fit on all samples, or the given `model`, or a fit on the `trusted` samples
    alone (row numbers or a mask).
    """
    check_keep(keep)
    classes = None
    if labels is not None:
        if np.shape(labels) != (n_samples,):
            raise InputError(
                f"labels has shape {np.shape(labels)}. Give one label a sample: ({n_samples},)."
            )
        classes = np.unique(np.asarray(labels), return_inverse=True)[1]
    return _select(fit, loss, n_samples, LowestLoss(keep, classes), rounds, model, trusted)


def rlvi(
    fit: Callable[[Floats], Model],
    loss: Callable[[Model], ArrayLike],
    n_samples: int,
    *,
    log_q: ArrayLike,
    rounds: int = ROUNDS,
    model: Model | None = None,
    trusted: ArrayLike | None = None,
) -> Selection[Model]:
    """Refit `rounds` times, each time with every sample weighted by its chance of being an inlier.

    `fit(weights)` takes one weight a sample and returns a model. `loss(model)` returns each
    sample's negative log-likelihood, constants included. `log_q` is a sample's log-likelihood as
    an outlier: one number, or one a sample. The share of outliers is inferred.

    The start is a fit on all samples, or the given `model`, or a fit on the `trusted` samples
    alone (row numbers or a mask).
    """
    log_q = np.asarray(log_q, dtype=float)
    if log_q.shape not in {(), (n_samples,)} or not np.isfinite(log_q).all():
        raise InputError(
            f"log_q must be one finite number, or {n_samples} of them: each sample's "
            "log-likelihood as an outlier. For labels in K classes, use -log(K)."
        )
    return _select(fit, loss, n_samples, _Posterior(log_q), rounds, model, trusted)


def check_keep(keep: object) -> None:
    if isinstance(keep, bool) or not isinstance(keep, Real) or not 0 < float(keep) <= 1:
        raise InputError(
            f"keep is {keep!r}, but must be a share in (0, 1]. Use 0.8 to keep 80% of the samples."
        )


@dataclass
class _Posterior:
    """RLVI's rule, for a fixed outlier likelihood."""

    log_q: Floats
    name: str = "rlvi"

    def update(self, evidence: Evidence) -> Targets:
        share, inlier_prob = inlier_posterior(evidence.losses, self.log_q)
        if share == 0:
            raise NoInliersError(
                "Every sample looks like an outlier: log_q explains the data better than the model "
                "does. Check that loss returns negative log-likelihoods, constants included, or "
                "start from a better model."
            )
        return Targets(inlier_prob, noise_rate=1 - share)


@dataclass
class _Refit(Generic[Model]):
    """A learner that has its first `model` already, so its first step only measures."""

    fit: Callable[[Floats], Model]
    loss: Callable[[Model], ArrayLike]
    model: Model
    started: bool = False

    def step(self, targets: Targets) -> Evidence:
        if self.started:
            self.model = self.fit(targets.weights.copy())
        self.started = True
        losses = np.asarray(self.loss(self.model), dtype=float)
        if losses.shape != targets.weights.shape:
            raise InputError(
                f"loss returned shape {losses.shape}. Return one loss for every sample, whatever "
                f"its weight: {targets.weights.shape}."
            )
        undefined = np.flatnonzero(~(losses > -np.inf))
        if len(undefined):
            raise InputError(
                f"loss returned {losses[undefined[0]]} for sample {undefined[0]}. Check the data "
                "for NaN, and the model for a variance of 0."
            )
        return Evidence(losses)


def _select(
    fit: Callable[[Floats], Model],
    loss: Callable[[Model], ArrayLike],
    n_samples: int,
    rule: Rule,
    rounds: int,
    model: Model | None,
    trusted: ArrayLike | None,
) -> Selection[Model]:
    for name, count in {"n_samples": n_samples, "rounds": rounds}.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number, 1 or more.")
    if model is None:
        model = fit(np.ones(n_samples) if trusted is None else _marked(trusted, n_samples))
    elif trusted is not None:
        raise InputError("model and trusted both say where to start. Give only one of them.")
    learner = _Refit(fit, loss, model)
    outcome = run_loop(learner, Targets(np.ones(n_samples)), [Stage(rule, rounds)])
    inlier_prob = rule.update(outcome.last).weights
    noise_rate = float(1 - inlier_prob.mean())
    return Selection(
        learner.model, outcome.targets.weights, inlier_prob, noise_rate, outcome.rounds
    )


def _marked(trusted: ArrayLike, n_samples: int) -> Floats:
    advice = f"Give row numbers below {n_samples}, or a boolean mask of that length."
    weights = np.zeros(n_samples)
    try:
        weights[np.asarray(trusted)] = 1
    except IndexError as error:
        raise InputError(f"trusted does not pick samples. {advice}") from error
    if not weights.any():
        raise InputError(f"trusted picks no sample. {advice}")
    return weights
