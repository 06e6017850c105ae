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

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.transition import Transition
from cleanlab_lite.selection.rules import NO_LABEL

GUESS_SCALE = 0.55
"""Chosen on the sets of the benchmarks. `benchmarks/ablation.py` tries 0.45 and 0.65."""

_BLOCK_VALUES = 1 << 19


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

    def likelihoods(self, logits: Floats, given: Ints, candidates: Candidates) -> Floats:
        """P(class, label | image). For a row with NO_LABEL it is P(class | image)."""
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            own, label = candidates[rows], np.maximum(given[rows], 0)
            probs, guesses = own.softmax(logits[rows]), own.softmax(GUESS_SCALE * logits[rows])
            through_t, guessed = self.joint(probs, own.pick(guesses, label), label, own)
            result[rows] = np.where(given[rows, None] == NO_LABEL, probs, through_t + guessed)
        return result

    def posterior(self, logits: Floats, given: Ints, candidates: Candidates) -> Floats:
        """The probability of each true class, by Bayes' rule."""
        joint = self.likelihoods(logits, given, candidates)
        joint /= joint.sum(axis=1, keepdims=True)
        return joint

    def true_classes(self, logits: Floats, labels: Labels) -> Floats:
        """The posterior for every row. A trusted row's label has probability 1."""
        posterior = self.posterior(logits, labels.given, labels.candidates)
        certain = np.flatnonzero(labels.trusted & (labels.given != NO_LABEL))
        posterior[certain] = 0
        posterior[certain, labels.columns[certain]] = 1
        return posterior
