"""RLVI for tags: each tag has its own rates of being missed and of being added.

P(tag is true | image, other tags) is a logistic function of held-out logits and of the row's other
tags. Its weights and the rates maximise the likelihood of the tags as given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks
from cleanlab_lite.selection.chance import MIN_SIGMAS, auc_error, rank_auc
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

# No measurement is recorded for any one of these values, so take them as judgements.
_MAX_VALUES = 20_000_000  # The fit looks at no more pairs of a row and a tag than this,
_SAMPLED_PAIRS = 200_000  # and takes about this many of the absent ones.
_MAX_STEPS = 100  # Of L-BFGS.
_BLOCK_VALUES = 1 << 18
_RATE_SPREAD = 0.5
"""The prior's standard deviation for the log-odds of a tag's rates. Lower pools the tags more."""

_HIDDEN_ERRORS = 1.3
"""A factor on the fitted rates, which are too low because an error on a hard image also fits as the
model's uncertainty. Higher finds more errors, and flags more right lists."""

_FIRST_RATES = (0.1, 0.02)  # The fit starts at half of these rates of missed and added tags.
_FIRST_SCALE = 4
"""Of the heads' logits, which are too soft. From 1, the fit more often takes a lone error for the
heads' own doubt. From 10, it can stop far from the optimum."""

_MIN_RATE = 1e-3  # Keeps the pooled rates above 0, so that a tag can always be wrong.
_USUAL_SHARE = 0.2  # Those rates suit tags that are on this share of the rows.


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
    def context(self) -> list[Any]:
        """Two inputs (n, T): a tag's summed log-lift with the row's other tags, and 1 if none.

        A row's own pairs are not counted. Otherwise a wrong pair of rare tags vouches for itself.
        """
        given = csr_array(self.given).astype(np.float32)
        seen = given[np.flatnonzero(self.training)]
        sizes = seen.sum(axis=0)
        expected = np.outer(sizes, sizes / seen.shape[0])
        together = (seen.T @ seen).toarray()

        def summed(counts: Floats) -> Floats:
            lift = np.log((counts + MIN_CLASS_SIZE) / (expected + MIN_CLASS_SIZE))
            np.fill_diagonal(lift, 0)
            return given @ lift

        lifts, counted = summed(together), self.given & self.training[:, None]
        np.copyto(lifts, summed(np.maximum(together - 1, 0)), where=counted)
        return [lifts, self.given.sum(axis=1, keepdims=True) == self.given]

    def separation(self, logits: Floats) -> Floats:
        """Each tag's AUC (T,), or 0 if it is too rare, too common, or not clearly above chance."""
        aucs = np.zeros(len(self.names))
        for tag, rows in enumerate(self.training & self.sure.T):
            scores, given = logits[rows, tag], self.given[rows, tag]
            with_tag, without = scores[given], scores[~given]
            if min(len(with_tag), len(without)) >= MIN_CLASS_SIZE:
                auc, error = rank_auc(with_tag, without), auc_error(len(with_tag), len(without))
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
    true = probs.astype(np.float32)
    return np.c_[true * sure, (1 - true) * sure]


def logits_of(log_probs: Floats) -> Floats:
    true, false = np.split(log_probs, 2, axis=1)
    return true - false


def infer_tags(logits: Sequence[Floats], tags: TagMatrix, scored: Mask) -> TagScores:
    """Fit the model on the `logits`, each (n, T). Tags that are not `scored` (T,) stay as given.

    A corrected row counts with its original tags and its true ones. Reviewers correct the most
    obvious errors first, so the corrected tags alone would give rates near 0, and no suspects.
    """
    original, columns = tags.original or tags, np.flatnonzero(scored)
    inputs = [*logits, *original.context]
    prior, unaided = tags.given.astype(float), original.given.astype(float)
    rates = np.zeros((2, len(scored)))
    if len(columns):
        pairs = _Pairs.of(inputs, tags, columns)
        scales, biases, rates[:, scored] = _fit(pairs, len(logits), len(columns))
        for rows in blocks(len(prior), _BLOCK_VALUES // len(columns)):
            stacked = sum(float(scale) * x[rows] for scale, x in zip(scales, inputs, strict=True))
            prior[rows, scored] = own = expit(np.asarray(stacked)[:, scored] + biases)
            given = original.given[rows, scored]
            unaided[rows, scored] = _update(own, _HIDDEN_ERRORS * rates[:, scored], given)[0]
    posterior = unaided
    if tags.confirmed.any() or not tags.sure.all():
        posterior = np.where(tags.confirmed[:, None], tags.given, unaided)
        np.copyto(posterior, prior, where=~tags.sure)
    return TagScores(prior, unaided, posterior, *rates)


@dataclass(frozen=True)
class _Pairs:
    """The pairs of a training row and a tag that are fitted on. `inputs` is (m, k), the rest (m,).

    Each stands for `weights` pairs. Those that are `known` have a reviewer's `truth`.
    """

    tag: Ints
    inputs: Floats
    given: Mask
    weights: Floats
    known: Mask
    truth: Mask

    @classmethod
    def of(cls, inputs: Sequence[Floats], tags: TagMatrix, columns: Ints) -> "_Pairs":
        """Most pairs of a set with many tags are plainly absent. Those are sampled."""
        original = tags.original or tags
        rows = np.flatnonzero(original.training)[: _MAX_VALUES // len(columns)]
        cells = np.ix_(rows, columns)
        chance = np.ones((len(rows), len(columns)), np.float32)
        if chance.size > _SAMPLED_PAIRS:
            # A pair's chance falls with its rank in its tag: each tenfold of ranks gets as many.
            order = np.argsort(-inputs[0].T[columns][:, rows]).T
            first = 2 * _SAMPLED_PAIRS / len(columns) / np.log(len(rows))
            np.put_along_axis(chance, order, first / np.arange(1, len(rows) + 1)[:, None], axis=0)
            chance[original.given[cells] | tags.given[cells]] = 1
        drawn = np.random.default_rng(0).random(chance.shape, np.float32) < chance
        place, tag = np.nonzero(drawn & original.sure[cells])
        at, weights = (rows[place], columns[tag]), 1 / np.minimum(chance[place, tag], 1)
        values = np.stack([each[at] for each in inputs], axis=1).astype(float)
        return cls(tag, values, original.given[at], weights, tags.confirmed[at[0]], tags.given[at])


def _update(prior: Floats, rates: Floats, given: Mask) -> tuple[Floats, Floats]:
    """The probability that a tag is true, and that of its label. `rates` are missed and added."""
    true = prior * np.where(given, 1 - rates[0], rates[0])
    total = true + (1 - prior) * np.where(given, rates[1], 1 - rates[1])
    return true / total, total


def _fit(pairs: _Pairs, classifiers: int, count: int) -> tuple[Floats, Floats, Floats]:
    """A scale for each input, and for each of `count` tags a bias and the two rates (2, count)."""
    tag, inputs, given = pairs.tag, pairs.inputs, pairs.given
    weights, known = pairs.weights, pairs.known
    ends, truth = np.cumsum([inputs.shape[1], count, 2]), pairs.truth[known]

    def unpack(values: Floats) -> tuple[Floats, Floats, Floats]:
        scales, biases, pooled, own = np.split(values, ends)
        return scales, biases, expit(pooled[:, None] + own.reshape(2, -1)) / 2

    def by_tag(values: Floats) -> Floats:
        return np.bincount(tag, weights * values, count).astype(float)

    def loss(steps: Floats) -> tuple[float, Floats]:
        values = steps * units
        scales, biases, rates = unpack(values)
        prior, of_pairs = expit(inputs @ scales + biases[tag]), rates.take(tag, axis=1)
        posterior, total = _update(prior, of_pairs, given)
        missed, added = of_pairs
        total[known] *= np.where(truth, posterior[known], 1 - posterior[known]) + 1e-30
        posterior[known] = truth
        wrong = by_tag(posterior * (~given - missed)), by_tag((1 - posterior) * (given - added))
        by_rate = -np.stack(wrong) * (1 - 2 * rates) / (1 - rates)
        error, own = prior - posterior, values[ends[-1] :] / _RATE_SPREAD
        slopes = (weights * error @ inputs, by_tag(error), by_rate.sum(axis=1))
        slope = np.concatenate([*slopes, by_rate.ravel() + own / _RATE_SPREAD])
        return float(own @ own / 2 - weights @ np.log(total)), slope * units

    # Each value is searched in units of its rough standard error. Otherwise the steps that L-BFGS
    # needs grow with the number of tags, since the shared values are known far better.
    sizes = by_tag(given.astype(float)) / 4 + 1
    evidence = sizes.sum() * (np.square(inputs[given]).mean(axis=0) + 1), sizes
    units = np.r_[*evidence, [sizes.sum()] * 2, np.tile(sizes + _RATE_SPREAD**-2, 2)] ** -0.5
    # A tag can be added to far more rows than it can be missed on, the more so the rarer it is.
    relative = np.array([1, min(weights @ given / weights.sum() / _USUAL_SHARE, 1)])
    start, lowest = np.zeros(len(units)), np.full(len(units), -30.0)
    start[0], start[ends[1] : ends[2]] = _FIRST_SCALE, logit(relative * _FIRST_RATES)
    # The lift's scale is not negative either, or leaving a row out would give its tags away.
    lowest[: classifiers + 1], lowest[ends[1] : ends[2]] = 0, logit(2 * relative * _MIN_RATE)
    bounds, options = Bounds(lowest / units, 30 / units), {"maxiter": _MAX_STEPS}
    fit = minimize(loss, start / units, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
    return unpack(fit.x * units)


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
