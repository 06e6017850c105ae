"""RLVI for labels: how true classes turn into given labels.

With z a weighted sum of classifiers' held-out log-probabilities for an image, the model is

    P(class c | image)          = softmax(z)[c]
    P(label y | class c, image) = (1 - guessing) T[c, y] + guessing softmax(GUESS_SCALE z)[y]

The transition matrix T holds errors that ignore the image, such as a script's. A guess is drawn
from a softer form of the classifier. It models people, who err on the images that are ambiguous.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, xlogy

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.candidates import Candidates, heaviest_pairs
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.rules import NO_LABEL

# These values are judgements, with no recorded measurement.
_NEGLIGIBLE_COUNT = 1e-3  # Smaller shares of a row are skipped, for speed.
_MIN_DIAGONAL = 1e-3  # Keeps T[c, c] above 0, so that a label can always be right.
_EM_STEPS = 10  # For the share of classes with a systematic error. More converge further.

GUESS_SCALE = 0.55
"""Chosen on the sets of the benchmarks. `benchmarks/ablation.py` tries 0.45 and 0.65."""

_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True)
class Transition:
    """The matrix T[c, y] = P(label y | true class c), which has two parts. Each array is (K,).

    Scattered errors have one rate for the whole set, and go to the other classes in proportion to
    their sizes. Class c may also get the label `partner[c]`, at the rate `systematic[c]`.
    """

    scattered: float
    frequencies: Floats
    partner: Ints
    systematic: Floats

    @classmethod
    def even(cls, sizes: Ints, rate: float) -> "Transition":
        """A matrix with only scattered errors. `sizes` (K,) counts the rows with each label."""
        frequencies = np.maximum(sizes, 1) / np.maximum(sizes, 1).sum()
        partner = np.roll(np.arange(len(sizes)), 1)
        return cls(rate, frequencies, partner, np.zeros(len(sizes)))

    def at(self, true: Ints, label: Ints) -> Floats:
        """T[true, label]. The two broadcast against each other."""
        diagonal = 1 - self.scattered - self.systematic
        errors = (self.scattered / (1 - self.frequencies))[true] * self.frequencies[label]
        errors += np.where(self.partner[true] == label, self.systematic[true], 0)
        return np.where(true == label, diagonal[true], errors).astype(np.float32)

    def likelihood(self, given: Ints, candidates: Candidates) -> Floats:
        """T[c, given] (n, C) for each row's candidates c."""
        if candidates.complete:
            return self.dense().T[given]
        rates = self.at(candidates.classes, given[:, None])
        rates[:, -1] = self.scattered * self.frequencies[given]  # The rest have no partner.
        return rates

    def dense(self) -> Floats:
        classes = np.arange(len(self.partner))
        return self.at(classes[:, None], classes)

    def refitted(self, shares: Floats, given: Ints, candidates: Candidates) -> "Transition":
        """EM's update. `shares` (n, C) is how much of each row counts towards each true class.

        A class's commonest wrong label is systematic as far as its count exceeds what scattered
        errors explain. The share of classes with such an error is inferred too, which pools the
        evidence of small classes.
        """
        count, frequencies = len(self.partner), self.frequencies
        named, errors = candidates.named(shares), shares.sum(dtype=float)
        errors -= candidates.pick(shares, given).sum(dtype=float)
        sizes = candidates.totals(named) + 1e-9
        wrong = np.where(candidates.classes == given[:, None], 0, named)
        rows, columns = np.nonzero(wrong > _NEGLIGIBLE_COUNT)
        true = candidates.classes[rows, columns]
        partner, peak = heaviest_pairs(true, given[rows], wrong[rows, columns], count)
        by_chance = frequencies[partner] / (1 - frequencies)
        # Half a row is added to each count, which is Jeffreys' prior.
        if count == 2:
            rate = np.min((peak + 0.5) / (sizes + 1))
        else:
            rate = (max(errors - peak.sum(), 0) + 0.5) / (sizes @ (1 - by_chance) + 1)
        expected = rate * sizes * by_chance + 1e-9
        # A class loses at most as many rows as have its label. Otherwise a stray folder of two
        # images could claim a whole cluster of another class.
        excess = np.clip(peak - expected, 0, frequencies * len(given))
        # A Poisson likelihood ratio, minus BIC's penalty for choosing a partner and a rate.
        evidence = xlogy(peak, 1 + excess / expected) - excess
        evidence -= np.log(count - 1) + np.log1p(sizes) / 2
        share = 0.5
        for _ in range(_EM_STEPS):
            is_systematic = expit(evidence + logit(share))
            share = (is_systematic.sum() + 0.5) / (count + 2)
        systematic = is_systematic * excess
        scattered = (max(errors - systematic.sum(), 0) + 0.5) / (shares.sum(dtype=float) + 1)
        rates = np.minimum(systematic / sizes, max(1 - scattered - _MIN_DIAGONAL, 0))
        return Transition(float(scattered), frequencies, partner, rates)


@dataclass(frozen=True)
class NoiseModel:
    """`scales` has a weight of 0 or more for each classifier. Class scores are arrays (n, C)."""

    scales: Floats
    transition: Transition
    guessing: float

    def combine(self, log_probs: Sequence[Floats]) -> Floats:
        """The stacked logits z."""
        logits = np.zeros(log_probs[0].shape, np.float32)
        for scale, each in zip(self.scales, log_probs, strict=True):
            logits += float(scale) * each
        return logits

    def joint(
        self, probs: Floats, guesses: Floats, given: Ints, candidates: Candidates
    ) -> tuple[Floats, Floats]:
        """P(class, label | image) (n, C) in two parts: through T, and through a guess.

        `probs` is P(class | image), and `guesses` (n,) the probability that a guess is `given`.
        """
        through_t = probs * self.transition.likelihood(given, candidates)
        through_t *= 1 - self.guessing
        return through_t, probs * (self.guessing * guesses[:, None])

    def posterior(self, logits: Floats, given: Ints, candidates: Candidates) -> Floats:
        """Each true class's probability, by Bayes' rule. With NO_LABEL it is P(class | image)."""
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            own, label = candidates[rows], np.maximum(given[rows], 0)
            probs, guesses = own.softmax(logits[rows]), own.softmax(GUESS_SCALE * logits[rows])
            through_t, guessed = self.joint(probs, own.pick(guesses, label), label, own)
            result[rows] = np.where(given[rows, None] == NO_LABEL, probs, through_t + guessed)
        result /= result.sum(axis=1, keepdims=True)
        return result

    def true_classes(self, logits: Floats, labels: Labels) -> Floats:
        """The posterior for every row. A trusted row's label has probability 1."""
        posterior = self.posterior(logits, labels.given, labels.candidates)
        certain = np.flatnonzero(labels.certain)
        posterior[certain] = 0
        posterior[certain, labels.columns[certain]] = 1
        return posterior
