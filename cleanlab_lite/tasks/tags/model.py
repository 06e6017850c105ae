"""RLVI for tags: each tag has its own rates of being missed and of being added.

P(tag is true | image, other tags) is a logistic function of held-out logits and of the row's other
tags. Its weights and the rates maximise the likelihood of the tags as given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.selection.chance import MIN_SIGMAS, mann_whitney
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

# No measurement is recorded for any one of these values, so take them as judgements.
_MAX_VALUES = 2_000_000  # The fit uses at most this many pairs of a row and a tag, for speed.
_RATE_SPREAD = 0.5
"""The prior's standard deviation for the log-odds of a tag's rates. Lower pools the tags more."""

_HIDDEN_ERRORS = 1.3
"""A factor on the fitted rates, which are too low because an error on a hard image also fits as the
model's uncertainty. Higher finds more errors, and flags more right lists."""

_FIRST_RATES = (0.1, 0.02)  # The fit starts at half of these rates of missed and added tags.
_MIN_RATE = 1e-3  # Keeps the pooled rates above 0, so that a tag can always be wrong.


@dataclass(frozen=True)
class TagMatrix:
    """`given` (n, T) marks the tags of each row. `confirmed` rows are known to be right.

    Where `sure` (n, T) is False, the data does not say. Such a tag is not fitted or scored.
    """

    names: list[str]
    given: Mask
    training: Mask
    confirmed: Mask
    sure: Mask
    original: "TagMatrix | None" = None
    """If a reviewer has corrected `given`, the same tags from before the corrections."""

    def as_given(self) -> Targets:
        return Targets(self.training.astype(float), both_sides(self.given, self.sure))

    @cached_property
    def context(self) -> list[Floats]:
        """Two inputs (n, T): a tag's summed log-lift with the row's other tags, and 1 if none."""
        given, seen = self.given.astype(np.float32), self.given[self.training].astype(np.float32)
        expected = np.outer(seen.sum(axis=0), seen.mean(axis=0))
        lift = np.log((seen.T @ seen + MIN_CLASS_SIZE) / (expected + MIN_CLASS_SIZE))
        np.fill_diagonal(lift, 0)
        other_tags = given.sum(axis=1, keepdims=True) - given
        return [given @ lift, (other_tags == 0).astype(np.float32)]

    def separation(self, logits: Floats) -> Floats:
        """Each tag's AUC (T,), or 0 if it is too rare, too common, or not clearly above chance."""
        aucs = np.zeros(len(self.names))
        for tag, rows in enumerate(self.training & self.sure.T):
            scores, given = logits[rows, tag], self.given[rows, tag]
            with_tag, without = given.sum(), (~given).sum()
            if min(with_tag, without) >= MIN_CLASS_SIZE:
                wins, error = mann_whitney(scores[given], scores[~given])
                auc = wins / (with_tag * without)
                aucs[tag] = auc if auc > 0.5 + MIN_SIGMAS * error else 0
        return aucs


@dataclass(frozen=True)
class TagScores:
    """Probabilities (n, T) before and after seeing the tag's own label, and error rates (T,).

    `posterior` also takes in a reviewer's decision on the row, and `unaided` does not.
    """

    prior: Floats
    unaided: Floats
    posterior: Floats
    missed: Floats
    added: Floats


def both_sides(probs: Floats | Mask, sure: Mask) -> Floats:
    """(n, 2T): each tag's probability of being true, and then of being false, or 0 for both."""
    return np.c_[probs * sure, (1 - probs.astype(np.float32)) * sure].astype(np.float32)


def logits_of(log_probs: Floats) -> Floats:
    true, false = np.split(log_probs, 2, axis=1)
    return true - false


def infer_tags(logits: Sequence[Floats], tags: TagMatrix, scored: Mask) -> TagScores:
    """Fit the model on the `logits`, each (n, T). Tags that are not `scored` (T,) stay as given.

    A corrected row counts with its original tags and its true ones. Reviewers correct the most
    obvious errors first, so the corrected tags alone would give rates near 0, and no suspects.
    """
    original = tags.original or tags
    inputs = np.stack([each[:, scored] for each in (*logits, *original.context)], axis=2)
    given, sure, count = original.given[:, scored], original.sure[:, scored], int(scored.sum())
    rows = np.flatnonzero(original.training)[: _MAX_VALUES // max(count, 1)]
    known = np.flatnonzero(tags.confirmed[rows])
    truth = tags.given[rows[known]][:, scored]
    ends = np.cumsum([inputs.shape[2], count, 2])

    def unpack(weights: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        scales, biases, pooled, own = np.split(weights, ends)
        return expit(inputs @ scales + biases), expit(pooled[:, None] + own.reshape(2, -1)) / 2

    def update(prior: Floats, rates: Floats, given: Mask) -> tuple[Floats, Floats]:
        true = prior * np.where(given, 1 - rates[0], rates[0])
        total = true + (1 - prior) * np.where(given, rates[1], 1 - rates[1])
        return true / total, total

    def loss(weights: Floats, inputs: Floats, given: Mask, sure: Mask) -> tuple[float, Floats]:
        prior, rates = unpack(weights, inputs)
        posterior, total = update(prior, rates, given)
        total[known] *= np.where(truth, posterior[known], 1 - posterior[known]) + 1e-30
        posterior[known] = truth
        wrong = posterior * (~given - rates[0]), (1 - posterior) * (given - rates[1])
        by_rate = -np.sum(np.multiply(wrong, sure), axis=1) * (1 - 2 * rates) / (1 - rates)
        error, own = (prior - posterior) * sure, weights[ends[-1] :] / _RATE_SPREAD
        slopes = (np.tensordot(error, inputs, 2), error.sum(axis=0), by_rate.sum(axis=1))
        slope = np.concatenate([*slopes, by_rate.ravel() + own / _RATE_SPREAD])
        return float(own @ own / 2 - np.log(total[sure]).sum()), slope

    start = np.zeros(ends[-1] + 2 * count)
    start[0], start[ends[1] : ends[2]] = 1, logit(_FIRST_RATES)
    lowest = np.full(len(start), -30.0)
    lowest[: len(logits)], lowest[ends[1] : ends[2]] = 0, logit(2 * _MIN_RATE)
    bounds = [(low, 30) for low in lowest]
    seen = inputs[rows], given[rows], sure[rows]
    fit = minimize(loss, start, seen, "L-BFGS-B", jac=True, bounds=bounds)
    prior, unaided = tags.given.astype(float), original.given.astype(float)
    rates = np.zeros((2, len(scored)))
    prior[:, scored], rates[:, scored] = unpack(fit.x, inputs)
    unaided[:, scored] = update(prior[:, scored], _HIDDEN_ERRORS * rates[:, scored], given)[0]
    posterior = np.where(tags.confirmed[:, None], tags.given, unaided)
    return TagScores(prior, unaided, np.where(tags.sure, posterior, prior), *rates)


def right_prob(posterior: Floats, tags: Mask, sure: Mask) -> Floats:
    """The probability (n,) that all of a row's `tags` (n, T) are right, where they are `sure`."""
    return np.where(tags, posterior, 1 - posterior).prod(axis=1, where=sure)


@dataclass
class TagPosterior:
    """RLVI's rule: refit on each tag's probability of being true."""

    tags: TagMatrix
    name: str = "rlvi"

    def update(self, output: FitOutput) -> Targets:
        tags, logits = self.tags, logits_of(output.log_probs)
        posterior = infer_tags([logits], tags, tags.separation(logits) > 0).posterior
        noise_rate = 1 - right_prob(posterior, tags.given, tags.sure)[tags.training].mean()
        soft_labels = both_sides(posterior, tags.sure)
        return Targets(tags.training.astype(float), soft_labels, float(noise_rate))


@dataclass
class LowestLists:
    """ILFB's rule: keep the share of the training rows whose lists have the lowest loss."""

    tags: TagMatrix
    keep: float
    name: str = "ilfb"

    def update(self, output: FitOutput) -> Targets:
        kept = lowest_loss(output.losses, np.where(self.tags.training, 0, NO_LABEL), self.keep)
        return Targets(kept.astype(float), both_sides(self.tags.given, self.tags.sure))
