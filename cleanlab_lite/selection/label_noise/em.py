"""Fit the noise model by EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import GUESS_SCALE, NoiseModel, Transition
from cleanlab_lite.selection.rules import NO_LABEL

# These values are judgements, with no recorded measurement. More steps or rows are slower.
_FIRST_SCATTERED, _FIRST_GUESSING = 0.15, 0.1  # The error rates that EM starts from.
SCALE_STEPS = 20  # EM steps when the classifiers' weights are fitted.
_RATE_STEPS = 8  # EM steps when only the error rates are fitted.
_SHARE_STEPS = 20  # Cheap inner steps for each update of T.
_MAX_ROWS = 20_000  # EM uses at most this many rows,
_MAX_ROWS_PER_CLASS = 40  # or this many for each class if that is more.
_MARGIN_ROWS = 1000  # The sample for the median margin in `newton_step`.
_MAX_SCALE = 1e3  # Keeps a classifier's weight finite.


@dataclass(frozen=True)
class Observed:
    """The `rows` that a noise model is fitted on, with their labels as they were first given."""

    rows: Ints
    given: Ints
    candidates: Candidates
    possible: Mask
    """(n, C): the classes that a row may have. A reviewed row has only one."""
    sizes: Ints

    @classmethod
    def of(cls, labels: Labels, among: Ints | None = None) -> "Observed":
        """Take the first scored training rows. The order is random, so they are a fair sample."""
        rows = np.flatnonzero(labels.noisy != NO_LABEL)
        rows = rows if among is None else np.intersect1d(rows, among)
        rows = rows[: max(_MAX_ROWS, _MAX_ROWS_PER_CLASS * len(labels.names))]
        own = labels.columns[rows, None] == np.arange(len(labels.candidates.sizes))
        possible = own | ~labels.confirmed[rows, None]
        return cls(rows, labels.noisy[rows], labels.candidates[rows], possible, labels.counts)

    def first_guess(self, scales: Sequence[float]) -> NoiseModel:
        transition = Transition.even(self.sizes, _FIRST_SCATTERED)
        return NoiseModel(np.array(scales, float), transition, _FIRST_GUESSING)


@dataclass(frozen=True)
class NoiseFit:
    """`rate` is the share of wrong labels, and `guessed` the part of it that guesses explain."""

    noise: NoiseModel
    rate: float
    guessed: float


def fit_rates(logits: Floats, observed: Observed, scale: float) -> NoiseFit:
    """Fit the error rates, for `logits` that are calibrated when multiplied by `scale`.

    In this module, class scores are (n, C), with a row for each of `observed.rows`.
    """
    noise = observed.first_guess([scale])
    step = _Expectation(noise, [logits], observed)
    for _ in range(_RATE_STEPS):
        noise = step.update_rates(noise)
        step.infer(noise)
    return step.result(noise)


def fit_scales(
    log_probs: Sequence[Floats],
    observed: Observed,
    noise: NoiseModel,
    rates: bool = True,
    steps: int = SCALE_STEPS,
) -> NoiseFit:
    """Fit each classifier's weight, starting from `noise`, and with `rates` the error rates too."""
    for _ in range(steps):
        step = _Expectation(noise, log_probs, observed)
        scales = step.update_scales(noise, log_probs)
        noise = replace(step.update_rates(noise) if rates else noise, scales=scales)
    return _Expectation(noise, log_probs, observed).result(noise)


class _Expectation:
    """EM's E-step: each row's posterior, split by whether the label came through T or a guess."""

    def __init__(self, noise: NoiseModel, log_probs: Sequence[Floats], observed: Observed) -> None:
        self._observed, candidates = observed, observed.candidates
        logits = noise.combine(log_probs)
        self._probs = candidates.softmax(logits)
        self._guesses = candidates.softmax(GUESS_SCALE * logits)
        self._own = np.arange(len(logits)), candidates.column(observed.given)
        self.infer(noise)

    def infer(self, noise: NoiseModel) -> None:
        observed = self._observed
        probs, guesses = np.where(observed.possible, self._probs, 0), self._guesses[self._own]
        self._through_t, self._guessed = noise.joint(
            probs, guesses, observed.given, observed.candidates
        )
        total = (self._through_t + self._guessed).sum(axis=1, keepdims=True) + 1e-37
        self._through_t /= total
        self._guessed /= total

    def update_rates(self, noise: NoiseModel) -> NoiseModel:
        """The M-step for T and the rate of guessing."""
        # Guesses and errors through T explain much the same rows, so EM converges slowly. The
        # shares of right, wrong and guessed labels are cheap to update, and get inner steps.
        observed, transition = self._observed, noise.transition
        right = self._through_t[self._own].astype(float)
        wrong = np.maximum(self._through_t.sum(axis=1, dtype=float) - right, 0)
        systematic = float(transition.systematic @ transition.frequencies)
        errors = min(transition.scattered + systematic, 0.99)
        first = np.array([1 - errors, errors, 0]) * (1 - noise.guessing) + (0, 0, noise.guessing)
        parts, shares = np.c_[right, wrong, self._guessed.sum(axis=1)] / first + 1e-30, first
        for _ in range(_SHARE_STEPS):
            shares = (shares * (1 / (parts @ shares) @ parts) + 0.5) / (len(parts) + 1.5)
        gains, totals = shares / first, parts @ shares
        through_t = self._through_t * (gains[1] / totals)[:, None].astype(np.float32)
        through_t[self._own] = right * gains[0] / totals
        transition = transition.refitted(through_t, observed.given, observed.candidates)
        return NoiseModel(noise.scales, transition, float(shares[2]))

    def update_scales(self, noise: NoiseModel, log_probs: Sequence[Floats]) -> Floats:
        guessed = GUESS_SCALE * self._guessed.sum(axis=1)
        pull = self._through_t + self._guessed - guessed[:, None] * self._guesses
        pull[self._own] += guessed
        return newton_step(noise.scales, log_probs, self._probs, pull)

    def result(self, noise: NoiseModel) -> NoiseFit:
        through_t, guessed = (
            float(np.mean(part.sum(axis=1) - part[self._own], dtype=float))
            for part in (self._through_t, self._guessed)
        )
        return NoiseFit(noise, through_t + guessed, guessed)


def newton_step(
    scales: Floats, log_probs: Sequence[Floats], probs: Floats, targets: Floats
) -> Floats:
    """New `scales`, after one Newton step on the cross-entropy of `probs` against `targets`.

    `probs` (n, C) are the stacked classifier's. No scale goes below 0, and the step is at most half
    of their sum. One pseudo-row at the decision boundary, with the median margin, keeps the scales
    finite when classes never overlap.
    """
    rows = np.arange(len(probs))[:_MARGIN_ROWS]
    sample = np.stack([each[rows] for each in log_probs])
    second, best = np.argpartition(np.tensordot(scales, sample, 1), -2, axis=1)[:, -2:].T
    centred = np.stack([(x - np.vecdot(x, probs)[:, None]).ravel() for x in log_probs])
    slope = np.median(sample[:, rows, best] - sample[:, rows, second], axis=1) / 2
    slope -= centred @ targets.ravel()
    values, axes = np.linalg.eigh(((centred * probs.ravel()) @ centred.T).astype(float))
    roots = np.sqrt(np.maximum(values, 1e-6 * abs(values[-1]) + 1e-9))
    factor = roots[:, None] * axes.T
    step = nnls(factor, factor @ scales - axes.T @ slope / roots)[0] - scales
    step *= min(1, scales.sum() / (2 * np.abs(step).sum() + 1e-30))
    return np.minimum(scales + step, _MAX_SCALE)
