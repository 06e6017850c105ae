"""ILFB and RLVI for any model, given as a function that fits it and one that gives its losses."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.loop import FitOutput, Round, Rule, Stage, Targets, run_loop
from cleanlab_lite.selection.rules import LowestLoss, inlier_posterior

Model = TypeVar("Model")

ROUNDS = 15  # A judgement: more rounds converge further, and each costs a fit.


class NoInliersError(InputError):
    """RLVI calls every sample an outlier, which leaves nothing to fit."""


@dataclass(frozen=True)
class SelectionResult(Generic[Model]):
    """The result of `ilfb` or `rlvi`.

    `model` is the last fit, and `weights` (n,) are what it was fitted with. `inlier_prob` (n,)
    follows from that model's losses, and `noise_rate` is 1 minus its mean. `rounds` has one record
    for the start, then one for each refit.
    """

    model: Model
    weights: Floats
    inlier_prob: Floats
    noise_rate: float
    rounds: list[Round]


Selection = SelectionResult  # The name that stored pickles use.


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
) -> SelectionResult[Model]:
    """Iteratively Learning From the Best: refit on the share of samples with the lowest loss.

    Parameters
    ----------
    fit : callable
        Takes weights of shape (n_samples,), each 0 or 1, and returns a model.
    loss : callable
        Takes a model and returns the losses, of shape (n_samples,).
    n_samples : int
        The number of samples.
    keep : float in (0, 1]
        The share to keep. Choose a little less than the share of good samples.
    labels : array of shape (n_samples,), optional
        If given, the share is taken of each class.
    rounds : int
        The number of refits.
    model : optional
        The model to start from. The default is a fit on all samples.
    trusted : row numbers, or a mask of shape (n_samples,), optional
        Start from a fit on these samples alone.

    Returns
    -------
    SelectionResult
        The last model, its weights, and each sample's inlier probability.

    References
    ----------
    Shen and Sanghavi, "Learning with Bad Training Data via Iterative Trimmed Loss Minimization",
    ICML 2019, first circulated as "Iteratively Learning from the Best".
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
) -> SelectionResult[Model]:
    """Robust Learning using Variational Inference: refit with inlier probabilities as weights.

    Parameters
    ----------
    fit : callable
        Takes weights of shape (n_samples,), from 0 to 1, and returns a model.
    loss : callable
        Takes a model and returns negative log-likelihoods (n_samples,), constants included.
    log_q : float, or array of shape (n_samples,)
        A sample's log-likelihood as an outlier. For labels in K classes, use -log(K).
    n_samples, rounds, model, trusted
        As in `ilfb`.

    Returns
    -------
    SelectionResult
        The last model, its weights, and each sample's inlier probability.

    References
    ----------
    Karakulev, Zachariah and Singh, "Adaptive Robust Learning using Latent Bernoulli Variables",
    arXiv:2312.00585.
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

    def update(self, output: FitOutput) -> Targets:
        share, inlier_prob = inlier_posterior(output.losses, self.log_q)
        if share == 0:
            raise NoInliersError(
                "Every sample looks like an outlier: log_q explains the data better than the model "
                "does. Check that loss returns negative log-likelihoods, constants included, or "
                "start from a better model."
            )
        return Targets(inlier_prob, noise_rate=1 - share)


@dataclass
class _Refit(Generic[Model]):
    """A learner over the user's functions. Its first step only measures the starting `model`."""

    fit: Callable[[Floats], Model]
    loss: Callable[[Model], ArrayLike]
    model: Model
    started: bool = False

    def step(self, targets: Targets) -> FitOutput:
        if self.started:
            self.model = self.fit(targets.weights.copy())
        self.started = True
        losses = np.asarray(self.loss(self.model), dtype=float)
        if losses.shape != targets.weights.shape:
            raise InputError(
                f"loss returned shape {losses.shape}. Return one loss for every sample, whatever "
                f"its weight: {targets.weights.shape}."
            )
        undefined = np.flatnonzero(np.isnan(losses) | np.isneginf(losses))
        if len(undefined):
            raise InputError(
                f"loss returned {losses[undefined[0]]} for sample {undefined[0]}. Check the data "
                "for NaN, and the model for a variance of 0."
            )
        return FitOutput(losses)


def _select(
    fit: Callable[[Floats], Model],
    loss: Callable[[Model], ArrayLike],
    n_samples: int,
    rule: Rule,
    rounds: int,
    model: Model | None,
    trusted: ArrayLike | None,
) -> SelectionResult[Model]:
    for name, count in {"n_samples": n_samples, "rounds": rounds}.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} must be a whole number, 1 or more.")
    if model is None:
        model = fit(np.ones(n_samples) if trusted is None else _marked(trusted, n_samples))
    elif trusted is not None:
        raise InputError("model and trusted both say where to start. Give only one of them.")
    learner = _Refit(fit, loss, model)
    result = run_loop(learner, Targets(np.ones(n_samples)), [Stage(rule, rounds)])
    inlier_prob = rule.update(result.last).weights
    noise_rate = float(1 - inlier_prob.mean())
    return SelectionResult(
        learner.model, result.targets.weights, inlier_prob, noise_rate, result.rounds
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
