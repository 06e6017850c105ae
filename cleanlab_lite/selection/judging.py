"""From a classifier's logits to a verdict on each label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.labels import Labels, label_losses
from cleanlab_lite.selection.lookalikes import lookalike_groups
from cleanlab_lite.selection.loop import Outcome
from cleanlab_lite.selection.noise import MOST_LEAN, estimate_noise, true_classes
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

THRESHOLD = 0.8
UNSEEN_LOSS = -np.log(1e-6)
"""The loss of a label that no training row has, and so no model can give."""

_SETTLED = 0.02


@dataclass(frozen=True)
class Belief:
    """What is believed of each row's true class, after a loop's `outcome`."""

    labels: Labels
    outcome: Outcome
    posterior: Floats
    losses: Floats
    """The cross-entropy of each label, at the fitted temperature."""
    sureness: float
    """The accuracy that the model expects of itself on the training rows."""
    groups: Ints
    """A number for each class, shared by classes that cannot be told apart."""

    @classmethod
    def of(cls, logits: Floats, labels: Labels, outcome: Outcome) -> "Belief":
        noise = estimate_noise(logits, labels, MOST_LEAN)
        posterior = true_classes(noise, logits, labels)
        log_probs = noise.temperature * logits
        log_probs -= logsumexp(log_probs, axis=1, keepdims=True)
        sureness = float(np.exp(log_probs.max(axis=1)[labels.training]).mean())
        assert outcome.first.log_probs is not None
        groups = lookalike_groups(outcome.first.log_probs, labels)
        return cls(
            labels, outcome, posterior, label_losses(log_probs, labels.given), sureness, groups
        )

    @cached_property
    def inlier_prob(self) -> Floats:
        """A label counts as right if the true class is it, or cannot be told from it."""
        own = self.groups == self.groups[self.labels.given][:, None]
        right = self.posterior.sum(axis=1, where=own, dtype=float)
        wrong = self.posterior.sum(axis=1, where=~own, dtype=float)
        return np.where(self.labels.trusted, 1, right / (right + wrong))

    @property
    def noise_rate(self) -> float:
        return float(1 - self.inlier_prob[self.labels.training].mean())

    def suggestions(self, suspect: Mask) -> tuple[Ints, Floats]:
        """The most probable class and its probability. For a suspect, other than its label."""
        chances = self.posterior.copy()
        chances[suspect, self.labels.given[suspect]] = -1
        best = chances.argmax(axis=1)
        return best, chances[np.arange(len(best)), best]

    def in_doubt(self, budget: float) -> Ints:
        """The rows whose label is least settled: at most the share `budget` of them.

        The training rows are chosen among themselves, so that no other row steers them.
        """
        unlabeled = self.labels.given == NO_LABEL
        chance = np.where(unlabeled, self.posterior.max(axis=1), self.inlier_prob)
        doubt = np.minimum(chance, 1 - chance)
        parts = self.labels.training.astype(int)
        return np.flatnonzero(lowest_loss(-doubt, parts, budget) & (doubt > _SETTLED))


def beyond_share(losses: Floats, labels: Labels, keep: float) -> Mask:
    """ILFB's suspects. Validation and test rows are ranked apart from the training rows."""
    apart = np.where(labels.training, 0, len(labels.names))
    return (
        ~lowest_loss(losses, labels.given + apart * (labels.given != NO_LABEL), keep)
        & ~labels.trusted
    )
