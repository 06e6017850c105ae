"""RLVI for labels: learn how true classes turn into given labels, then infer each true class.

With z a weighted sum of one or more classifiers' log-probabilities for an image, the model is

    P(class c | image)          = softmax(z)[c]
    P(label y | class c, image) ~ transition[c, y] * exp(instance_dependence * z[y])

The weights are fitted with the rest, so they stack the classifiers without any true label.
`instance_dependence` is how far wrong labels tend towards what the image resembles. It is 0 for a
fault in a script, and above 0 for people, who err on the images that are hard to tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.transition import estimate_transition, label_frequencies
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL

MAX_DEPENDENCE = 0.2
"""With more, the classifier's own mistakes would pass for noise."""

_HIDDEN_ERRORS = 50.0
_WHEN_CAPPED = 3.0
_PRIOR_ERRORS = 200
_BASE_RATE = 0.006
_FIRST_RATE = 0.2
_STEPS = 12
_STEPS_WITH_DEPENDENCE = 30
_MAX_ROWS = 50_000
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class NoiseModel:
    """`transition` is (K, K), and `logit_scales` has a weight of 0 or more for each classifier."""

    transition: Floats
    logit_scales: Floats
    instance_dependence: float

    def combine(self, log_probs: Sequence[Floats]) -> Floats:
        """The stacked logits z (n, K), shifted so that each row's highest is 0."""
        logits = np.zeros(log_probs[0].shape, np.float32)
        for scale, each in zip(self.logit_scales, log_probs, strict=True):
            logits += np.float32(scale) * each
        logits -= logits.max(axis=1, keepdims=True)
        return logits

    def posterior(self, logits: Floats, given: Ints) -> Floats:
        """The probability (n, K) of each true class. A row with NO_LABEL gets the model's own."""
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            joint = softmax(logits[rows], axis=1)
            likelihood = self.transition.T[given[rows]]
            if self.instance_dependence:
                tilt = softmax(self.instance_dependence * logits[rows], axis=1)
                likelihood = likelihood / (tilt @ self.transition.T)
            joint *= np.where(given[rows, None] == NO_LABEL, 1, likelihood)
            result[rows] = joint / joint.sum(axis=1, keepdims=True)
        return result

    def with_hidden_errors(self, class_sizes: Ints) -> "NoiseModel":
        """Raise the error rates for the final scores, since maximum likelihood sets them too low.

        An error on an ambiguous image also fits as the classifier's own uncertainty, so the rates
        grow with instance dependence, as far as there are errors enough to have measured that. A
        small base rate lets a plain error be flagged in a set that has no others, and ranks such
        a set by the classifier's confidence.
        """
        errors = self.transition * ~np.eye(len(class_sizes), dtype=bool)
        count = float(errors.sum(axis=1) @ class_sizes)
        dependence = self.instance_dependence * count / (count + _PRIOR_ERRORS)
        # A fit that runs into the limit has more dependence than it is allowed to show.
        capped = np.interp(self.instance_dependence / MAX_DEPENDENCE, (0.8, 1), (1, _WHEN_CAPPED))
        raised = self.transition + _HIDDEN_ERRORS * float(capped) * dependence * errors
        raised += _BASE_RATE * label_frequencies(class_sizes)
        return replace(self, transition=raised / raised.sum(axis=1, keepdims=True))


def estimate_noise(
    log_probs: Sequence[Floats],
    labels: Labels,
    max_dependence: float = 0,
    start: Sequence[float] = (1,),
) -> NoiseModel:
    """Fit the noise model by EM on the training rows, or on a random sample of them.

    `log_probs` has an array (n, K) for each classifier, and `start` its first logit scale.
    """
    rows = np.flatnonzero(labels.noisy != NO_LABEL)[:_MAX_ROWS]
    known = labels.confirmed[rows]
    inputs = [each[rows].astype(np.float32) for each in log_probs]
    given, classes = labels.noisy[rows], len(labels.names)
    for each in inputs:
        each -= each.max(axis=1, keepdims=True)
    own = np.eye(classes, dtype=np.float32)
    transition = own * (1 - _FIRST_RATE) + (1 - own) * _FIRST_RATE / (classes - 1)
    noise = NoiseModel(transition, np.array(start, dtype=float), 0.0)
    for _ in range(_STEPS_WITH_DEPENDENCE if max_dependence else _STEPS):
        z = noise.combine(inputs)
        posterior = noise.posterior(z, given)
        posterior[known] = own[labels.given[rows[known]]]
        counts, dependence = np.zeros((classes, classes), np.float32), 0.0
        np.add.at(counts.T, given, posterior)
        if max_dependence:
            counts, dependence = _update_dependence(noise, z, given, posterior, counts)
        noise = NoiseModel(
            estimate_transition(counts, labels.counts),
            _update_logit_scales(noise.logit_scales, inputs, z, posterior),
            float(np.clip(dependence, 0, max_dependence)),
        )
    return noise


def true_classes(noise: NoiseModel, logits: Floats, labels: Labels) -> Floats:
    """The posterior (n, K) for every row. A trusted row's label has probability 1."""
    posterior = noise.posterior(logits, labels.given)
    certain = np.flatnonzero(labels.trusted & (labels.given != NO_LABEL))
    posterior[certain] = 0
    posterior[certain, labels.given[certain]] = 1
    return posterior


def infer_classes(log_probs: Floats, labels: Labels) -> Floats:
    """Fit a noise model to one classifier's `log_probs`, and return the posterior (n, K)."""
    noise = estimate_noise([log_probs], labels)
    return true_classes(noise, noise.combine([log_probs]), labels)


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
        labels = self.labels
        posterior = infer_classes(output.log_probs, labels)
        inlier_prob = posterior[labels.training, labels.given[labels.training]]
        weights = labels.training.astype(float)
        if self.memorises:
            weights[labels.training] = inlier_prob
        return Targets(weights, posterior, float(1 - inlier_prob.mean()))


def _update_logit_scales(
    scales: Floats, inputs: list[Floats], z: Floats, posterior: Floats
) -> Floats:
    """A Newton step on the cross-entropy against the posterior. No scale goes below 0.

    The step is at most half of their sum. One pseudo-row at the decision boundary keeps them
    finite when classes never overlap.
    """
    probs, rows = softmax(z, axis=1), np.arange(len(z))
    second, best = np.argpartition(z, -2, axis=1)[:, -2:].T
    means = np.stack([np.vecdot(each, probs) for each in inputs]).astype(float)
    slope = means.sum(axis=1) - [np.vecdot(each, posterior).sum(dtype=float) for each in inputs]
    slope += [np.median(each[rows, best] - each[rows, second]) / 2 for each in inputs]
    weighted = (each * probs for each in inputs)
    products = [[np.vecdot(one, other).sum(dtype=float) for other in inputs] for one in weighted]
    values, axes = np.linalg.eigh(products - means @ means.T)
    roots = np.sqrt(np.maximum(values, 1e-6 * abs(values[-1]) + 1e-9))
    factor = roots[:, None] * axes.T
    step = nnls(factor, factor @ scales - axes.T @ slope / roots)[0] - scales
    return np.minimum(scales + step * min(1, scales.sum() / (2 * np.abs(step).sum() + 1e-30)), 1e3)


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
