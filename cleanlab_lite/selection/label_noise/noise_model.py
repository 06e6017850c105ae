"""RLVI for labels: learn how true classes turn into given labels, then infer each true class.

With z a classifier's log-probabilities for an image, the model is

    P(class c | image)          = softmax(logit_scale * z)[c]
    P(label y | class c, image) ~ transition[c, y] * exp(instance_dependence * z[y])

`instance_dependence` is how far wrong labels tend towards what the image resembles. It is 0 for a
fault in a script, and above 0 for people, who err on the images that are hard to tell.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.transition import estimate_transition
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL

MAX_DEPENDENCE = 0.2
"""As a share of the logit scale. With more, the classifier's own mistakes would pass for noise."""

_FIRST_RATE = 0.2
_STEPS = 12
_STEPS_WITH_DEPENDENCE = 30
_MAX_ROWS = 50_000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class NoiseModel:
    transition: Floats
    logit_scale: float
    instance_dependence: float

    def posterior(self, logits: Floats, given: Ints) -> Floats:
        """The probability (n, K) of each true class. A row with NO_LABEL gets the model's own."""
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            joint = softmax(self.logit_scale * logits[rows], axis=1)
            likelihood = self.transition.T[given[rows]]
            if self.instance_dependence:
                likelihood = likelihood / (
                    softmax(self.instance_dependence * logits[rows], axis=1) @ self.transition.T
                )
            joint *= np.where(given[rows, None] == NO_LABEL, 1, likelihood)
            result[rows] = joint / joint.sum(axis=1, keepdims=True)
        return result


def estimate_noise(logits: Floats, labels: Labels, max_dependence: float = 0) -> NoiseModel:
    """Fit the noise model by EM on the training rows, or on a random sample of them."""
    scored = labels.training & ~labels.unscored
    rows = np.flatnonzero(scored if scored.any() else labels.training)[:_MAX_ROWS]
    z, given, classes = logits[rows].astype(np.float32), labels.given[rows], logits.shape[1]
    z -= z.max(axis=1, keepdims=True)
    own = np.eye(classes, dtype=np.float32)
    noise = NoiseModel(own * (1 - _FIRST_RATE) + (1 - own) * _FIRST_RATE / (classes - 1), 1.0, 0.0)
    for _ in range(_STEPS_WITH_DEPENDENCE if max_dependence else _STEPS):
        posterior = noise.posterior(z, given)
        counts = np.zeros((classes, classes), np.float32)
        np.add.at(counts, given, posterior)
        counts, dependence = (
            _update_dependence(noise, z, given, posterior, counts.T)
            if max_dependence
            else (counts.T, 0.0)
        )
        logit_scale = _update_logit_scale(noise.logit_scale, z, posterior)
        dependence = float(np.clip(dependence, 0, max_dependence * logit_scale))
        noise = NoiseModel(estimate_transition(counts, labels.counts), logit_scale, dependence)
    return noise


def true_classes(noise: NoiseModel, logits: Floats, labels: Labels) -> Floats:
    """The posterior (n, K) for every row. A trusted row's label has probability 1."""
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

    def update(self, output: FitOutput) -> Targets:
        logits, labels = output.log_probs, self.labels
        posterior = true_classes(estimate_noise(logits, labels), logits, labels)
        inlier_prob = posterior[labels.training, labels.given[labels.training]]
        weights = labels.training.astype(float)
        if self.memorises:
            weights[labels.training] = inlier_prob
        return Targets(weights, posterior, float(1 - inlier_prob.mean()))


def _update_logit_scale(logit_scale: float, z: Floats, posterior: Floats) -> float:
    """A Newton step on the cross-entropy against the posterior, limited to a factor of 2.

    One pseudo-row at the decision boundary keeps the scale finite when classes never overlap.
    """
    weighted = softmax(logit_scale * z, axis=1) * z
    mean = weighted.sum(axis=1)
    slope = mean.sum(dtype=float) - np.sum(posterior * z, dtype=float)
    slope -= np.median(np.partition(z, -2, axis=1)[:, -2]) / 2
    curvature = np.sum(weighted * z, dtype=float) - np.sum(mean**2, dtype=float)
    step = logit_scale - slope / max(curvature, 1e-9)
    return float(np.clip(np.clip(step, logit_scale / 2, logit_scale * 2), 1e-3, 1e3))


def _update_dependence(
    noise: NoiseModel, z: Floats, given: Ints, posterior: Floats, counts: Floats
) -> tuple[Floats, float]:
    """Return the counts corrected for instance dependence, and that after a Newton step."""
    tilt, transition = softmax(noise.instance_dependence * z, axis=1), noise.transition
    total = tilt @ transition.T
    share, mean = posterior / total, (tilt * z) @ transition.T / total
    slope = z[np.arange(len(z)), given].sum(dtype=float) - np.sum(posterior * mean, dtype=float)
    squares = np.sum(share @ transition * tilt * z**2, dtype=float)
    curvature = squares - np.sum(posterior * mean**2, dtype=float)
    rates = counts / (share.T @ tilt + 1e-9)
    rates /= rates.sum(axis=1, keepdims=True) + 1e-30
    return rates * counts.sum(axis=1, keepdims=True), noise.instance_dependence + slope / max(
        curvature, 1e-9
    )
