"""RLVI for labels: learn how true classes turn into given labels, then infer each true class.

With z a classifier's log-probabilities for an image, the model is

    P(class c | image)          = softmax(temperature * z)[c]
    P(label y | class c, image) ~ transition[c, y] * exp(lean * z[y])

`lean` is how far wrong labels lean towards what the image resembles. It is 0 for a fault in a
script, and above 0 for people, who slip on the images that are hard to tell.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.labels import Labels
from cleanlab_lite.selection.loop import Evidence, Targets
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.transition import estimate_transition

MOST_LEAN = 0.2
"""As a share of the temperature. With more, the classifier's own mistakes pass for noise."""

_FIRST_RATE = 0.2
_STEPS = 12
_STEPS_WITH_LEAN = 30
_ENOUGH_ROWS = 50_000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Noise:
    transition: Floats
    temperature: float
    lean: float

    def posterior(self, logits: Floats, given: Ints) -> Floats:
        """The probability (n, K) of each true class. A row with NO_LABEL gets the model's own."""
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            joint = softmax(self.temperature * logits[rows], axis=1)
            chance = self.transition.T[given[rows]]
            if self.lean:
                chance = chance / (softmax(self.lean * logits[rows], axis=1) @ self.transition.T)
            joint *= np.where(given[rows, None] == NO_LABEL, 1, chance)
            result[rows] = joint / joint.sum(axis=1, keepdims=True)
        return result


def estimate_noise(logits: Floats, labels: Labels, most_lean: float = 0) -> Noise:
    """Fit by EM on the training rows. Their order is random, so the first are a fair sample."""
    judged = labels.training & ~labels.unjudged
    rows = np.flatnonzero(judged if judged.any() else labels.training)[:_ENOUGH_ROWS]
    z, given, classes = logits[rows].astype(np.float32), labels.given[rows], logits.shape[1]
    z -= z.max(axis=1, keepdims=True)
    own = np.eye(classes, dtype=np.float32)
    noise = Noise(own * (1 - _FIRST_RATE) + (1 - own) * _FIRST_RATE / (classes - 1), 1.0, 0.0)
    for _ in range(_STEPS_WITH_LEAN if most_lean else _STEPS):
        posterior = noise.posterior(z, given)
        counts = np.zeros((classes, classes), np.float32)
        np.add.at(counts, given, posterior)
        counts, lean = (
            _without_lean(noise, z, given, posterior, counts.T) if most_lean else (counts.T, 0.0)
        )
        temperature = _next_temperature(noise.temperature, z, posterior)
        lean = float(np.clip(lean, 0, most_lean * temperature))
        noise = Noise(estimate_transition(counts, labels.counts), temperature, lean)
    return noise


def true_classes(noise: Noise, logits: Floats, labels: Labels) -> Floats:
    """The posterior for every row, which is certain of a trusted label."""
    posterior = noise.posterior(logits, labels.given)
    certain = np.flatnonzero(labels.trusted & (labels.given != NO_LABEL))
    posterior[certain] = 0
    posterior[certain, labels.given[certain]] = 1
    return posterior


@dataclass
class LabelPosterior:
    """RLVI's rule: refit on each training row's probable true classes, as soft labels.

    A learner that `memorises` would learn its own guesses, and drift further in each round. For
    it, a row counts only as far as its label is believed.
    """

    labels: Labels
    memorises: bool = False
    name: str = "rlvi"

    def update(self, evidence: Evidence) -> Targets:
        logits, labels = evidence.log_probs, self.labels
        assert logits is not None
        posterior = true_classes(estimate_noise(logits, labels), logits, labels)
        inlier_prob = posterior[labels.training, labels.given[labels.training]]
        weights = labels.training.astype(float)
        if self.memorises:
            weights[labels.training] = inlier_prob
        return Targets(weights, posterior, float(1 - inlier_prob.mean()))


def _next_temperature(temperature: float, z: Floats, posterior: Floats) -> float:
    """A Newton step on the cross-entropy against the posterior, of a factor of 2 at most.

    One more row counts as a close call, or classes that never overlap would give certainty.
    """
    weighted = softmax(temperature * z, axis=1) * z
    mean = weighted.sum(axis=1)
    slope = mean.sum(dtype=float) - np.sum(posterior * z, dtype=float)
    slope -= np.median(np.partition(z, -2, axis=1)[:, -2]) / 2
    curvature = np.sum(weighted * z, dtype=float) - np.sum(mean**2, dtype=float)
    step = temperature - slope / max(curvature, 1e-9)
    return float(np.clip(np.clip(step, temperature / 2, temperature * 2), 1e-3, 1e3))


def _without_lean(
    noise: Noise, z: Floats, given: Ints, posterior: Floats, counts: Floats
) -> tuple[Floats, float]:
    """The counts with the lean's part divided out, and the lean after a Newton step."""
    tilt, transition = softmax(noise.lean * z, axis=1), noise.transition
    total = tilt @ transition.T
    share, mean = posterior / total, (tilt * z) @ transition.T / total
    slope = z[np.arange(len(z)), given].sum(dtype=float) - np.sum(posterior * mean, dtype=float)
    squares = np.sum(share @ transition * tilt * z**2, dtype=float)
    curvature = squares - np.sum(posterior * mean**2, dtype=float)
    rates = counts / (share.T @ tilt + 1e-9)
    rates /= rates.sum(axis=1, keepdims=True) + 1e-30
    return rates * counts.sum(axis=1, keepdims=True), noise.lean + slope / max(curvature, 1e-9)
