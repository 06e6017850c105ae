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
from typing import Any

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import NUMPY, ArrayBackend, Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.products import DenseProducts, Scores, make_products
from cleanlab_lite.selection.label_noise.transition import Transition
from cleanlab_lite.selection.rules import NO_LABEL

MAX_DEPENDENCE = 0.2
"""With more, the classifier's own mistakes would pass for noise."""

_HIDDEN_ERRORS = 50.0
_WHEN_CAPPED = 3.0
_PRIOR_ERRORS = 200
_BASE_RATE = 0.006
_BLOCK_VALUES = 1 << 19
_MIN_LOG_PROB = -60.0
"""Smaller probabilities lead to denormal floats, which are slow."""


@dataclass(frozen=True)
class NoiseModel:
    """`logit_scales` has a weight of 0 or more for each classifier. Scores are arrays (n, C)."""

    transition: Transition
    logit_scales: Floats
    instance_dependence: float
    backend: ArrayBackend = NUMPY

    def combine(self, log_probs: Sequence[Scores], xp: Any = np) -> Scores:
        """The stacked logits z, shifted so that each row's highest is 0."""
        logits = xp.zeros_like(log_probs[0], dtype=xp.float32)
        for scale, each in zip(self.logit_scales, log_probs, strict=True):
            logits += float(scale) * each
        logits -= xp.amax(logits, 1)[:, None]
        return logits

    def posterior(self, logits: Floats, given: Ints, candidates: Candidates) -> Floats:
        """The probability of each true class. A row with NO_LABEL gets the model's own."""
        own, send, xp = ranks.local_slice(), self.backend.send, self.backend.xp
        logits, given, candidates = logits[own], given[own], candidates[own]
        result = np.empty(logits.shape, np.float32)
        for rows in blocks(len(logits), _BLOCK_VALUES // logits.shape[1]):
            z = send(logits[rows].astype(np.float32))
            likelihood = self.likelihood(z, self._products(given[rows], candidates[rows]))
            joint = self.exp(z) * send(candidates.sizes)
            joint *= xp.where(send(given[rows, None] == NO_LABEL), 1, likelihood)
            result[rows] = self.backend.fetch(joint / joint.sum(1)[:, None])
        return ranks.gather_rows(result)

    def label_prob(self, log_probs: Floats, label: Ints, candidates: Candidates) -> Floats:
        """P(label | image), for one label of each row."""
        z, products = self.backend.send(log_probs), self._products(label, candidates)
        tilt = self.backend.fetch(self.exp(self.instance_dependence * products.floored(z)))
        mixed = self.backend.fetch(self.exp(z) * self.likelihood(z, products)) @ candidates.sizes
        return mixed * candidates.pick(tilt, label) + 1e-30

    def likelihood(self, z: Scores, products: DenseProducts) -> Scores:
        """P(given label | class, image), but for a factor that all of a row's classes share."""
        if not self.instance_dependence:
            return products.likelihood()
        tilt = self.exp(self.instance_dependence * products.floored(z))
        return products.likelihood() / products.mean_over_labels(tilt)

    def exp(self, logits: Scores) -> Scores:
        return self.backend.xp.exp(self.backend.xp.clip(logits, _MIN_LOG_PROB, None))

    def with_hidden_errors(self, labels: Labels) -> "NoiseModel":
        """Raise the error rates for the final scores, since maximum likelihood sets them too low.

        An error on an ambiguous image also fits as the classifier's own uncertainty, so the rates
        grow with instance dependence, as far as there are errors enough to have measured that. A
        small base rate lets a plain error be flagged in a set that has no others, and ranks such
        a set by the classifier's confidence.
        """
        count = float((1 - self.transition.diagonal) @ labels.counts) / labels.rows_per_image
        dependence = self.instance_dependence * count / (count + _PRIOR_ERRORS)
        # A fit that runs into the limit has more dependence than it is allowed to show.
        capped = np.interp(self.instance_dependence / MAX_DEPENDENCE, (0.8, 1), (1, _WHEN_CAPPED))
        factor = 1 + _HIDDEN_ERRORS * float(capped) * dependence
        return replace(self, transition=self.transition.raised(factor, _BASE_RATE))

    def true_classes(self, logits: Floats, labels: Labels) -> Floats:
        """The posterior for every row. A trusted row's label has probability 1."""
        posterior = self.posterior(logits, labels.given, labels.candidates)
        certain = np.flatnonzero(labels.trusted & (labels.given != NO_LABEL))
        posterior[certain] = 0
        posterior[certain, labels.columns[certain]] = 1
        return posterior

    def _products(self, given: Ints, candidates: Candidates) -> DenseProducts:
        cells, pairs = self.transition.cells, bool(self.instance_dependence)
        products = make_products(given, self.backend, candidates, cells, pairs)
        products.use(self.transition)
        return products
