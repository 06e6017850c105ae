"""Turn a classifier's logits into a posterior over each row's true class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.confusable import confusable_groups
from cleanlab_lite.selection.label_noise.labels import Labels, label_losses
from cleanlab_lite.selection.label_noise.noise_model import (
    MAX_DEPENDENCE,
    estimate_noise,
    true_classes,
)
from cleanlab_lite.selection.loop import LoopResult
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

THRESHOLD = 0.8
_MIN_UNCERTAINTY = 0.02


@dataclass(frozen=True)
class LabelScores:
    """The `posterior` (n, K) over true classes, with the `loop` that led to it."""

    labels: Labels
    loop: LoopResult
    posterior: Floats
    losses: Floats
    """The cross-entropy of each label, at the fitted logit scale."""
    mean_confidence: float
    """The mean probability of the predicted class on the training rows."""
    groups: Ints
    """A number for each class, shared by classes that cannot be told apart."""

    @classmethod
    def of(cls, logits: Floats, labels: Labels, loop: LoopResult) -> "LabelScores":
        noise = estimate_noise(logits, labels, MAX_DEPENDENCE)
        posterior = true_classes(noise, logits, labels)
        log_probs = noise.logit_scale * logits
        log_probs -= logsumexp(log_probs, axis=1, keepdims=True)
        mean_confidence = float(np.exp(log_probs.max(axis=1)[labels.training]).mean())
        groups = confusable_groups(loop.first.log_probs, labels)
        return cls(
            labels, loop, posterior, label_losses(log_probs, labels.given), mean_confidence, groups
        )

    @cached_property
    def inlier_prob(self) -> Floats:
        """The probability that the true class is the label, or one indistinguishable from it."""
        own = self.groups == self.groups[self.labels.given][:, None]
        right = self.posterior.sum(axis=1, where=own, dtype=float)
        wrong = self.posterior.sum(axis=1, where=~own, dtype=float)
        return np.where(self.labels.trusted, 1, right / (right + wrong))

    @property
    def noise_rate(self) -> float:
        return float(1 - self.inlier_prob[self.labels.training].mean())

    def suggestions(self, suspect: Mask) -> tuple[Ints, Floats]:
        """The most probable class and its probability. For a suspect, other than its label."""
        probs = self.posterior.copy()
        probs[suspect, self.labels.given[suspect]] = -1
        best = probs.argmax(axis=1)
        return best, probs[np.arange(len(best)), best]

    def most_uncertain(self, budget: float) -> Ints:
        """The rows whose inlier probability is nearest to 0.5: at most the share `budget`.

        Training rows are chosen separately, so that held-out rows cannot affect them.
        """
        unlabeled = self.labels.given == NO_LABEL
        prob = np.where(unlabeled, self.posterior.max(axis=1), self.inlier_prob)
        doubt = np.minimum(prob, 1 - prob)
        parts = self.labels.training.astype(int)
        return np.flatnonzero(lowest_loss(-doubt, parts, budget) & (doubt > _MIN_UNCERTAINTY))


def beyond_keep(losses: Floats, labels: Labels, keep: float) -> Mask:
    """ILFB's suspects: the rows outside each class's `keep` share. Held-out rows rank apart."""
    apart = np.where(labels.training, 0, len(labels.names))
    return (
        ~lowest_loss(losses, labels.given + apart * (labels.given != NO_LABEL), keep)
        & ~labels.trusted
    )
