"""The probability that an image belongs to none of the classes.

The model is a mixture of on-topic images and three kinds of off-topic ones:

- scattered: a group of similar images whose labels look drawn at random;
- distant: a group that is far from the core of every class, whatever its labels;
- lone: a single image that is far from every class, and does not look like its label.

Each kind's log-likelihood ratio is a linear function of statistics that are standardised within
the set. The coefficients were tuned on the sets of benchmarks/off_topic.py. The
shares of the two kinds of group are inferred by EM, as RLVI infers a noise rate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln, softmax

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks, l2_normalize
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

OFF_TOPIC_CUT = 0.5
CORE_NEIGHBOURS = 5
NEIGHBOURS = 20

_CORE_SHARE = 0.6
_CORE_ROUNDS = 4
_SMOOTHING_NEIGHBOURS = 10
_MIN_SHARE = 0.001
_MIN_TAIL = 0.08
_EM_STEPS = 50
_CONCENTRATIONS = np.geomspace(0.3, 300, 16)
_BLOCK_ROWS = 8192


def class_cores(features: Floats, scores: LabelScores) -> Mask:
    """Mark each class's most central rows, by ILFB on the cosine to the class's mean.

    `features` (n, d) have unit length. A group of off-topic images under one label stays outside
    the core as long as it is under about 40% of its class.
    """
    labels = scores.labels
    agrees = (scores.log_probs.argmax(axis=1) == labels.columns) & (scores.inlier_prob > 0.5)
    core = candidates = labels.training & agrees
    for _ in range(_CORE_ROUNDS):
        rows, shape = np.flatnonzero(core), (len(labels.names), len(features))
        members = csr_array((np.ones(len(rows), np.float32), (labels.given[rows], rows)), shape)
        means = l2_normalize(members @ features)
        cosines = [
            np.vecdot(features[b], means[labels.given[b]]) for b in blocks(len(core), _BLOCK_ROWS)
        ]
        core = lowest_loss(
            -np.concatenate(cosines), np.where(candidates, labels.given, NO_LABEL), _CORE_SHARE
        )
    return core | (labels.confirmed & labels.training)


@dataclass(frozen=True)
class OffTopicModel:
    """`similarity` (n,) is each row's mean cosine to its nearest core rows.

    `neighbours` (n, k) are its nearest training rows, nearest first.
    """

    labels: Labels
    similarity: Floats
    neighbours: Ints

    def probabilities(self, scores: LabelScores) -> Floats:
        """One for each row, and 0 where the row's class is too small to have a core."""
        labels, training = self.labels, self.labels.training
        typical = max(float(np.median(self.similarity[training])), 1e-3)
        distance = self._excess(-np.log(np.maximum(self.similarity / typical, 0.05)))
        # Off-topic rows widen only the upper side of the distribution, so the lower sets the scale.
        sigmas = distance / max(-float(np.percentile(distance[training], 16)), 1e-4)
        tail = distance / max(float(np.percentile(distance[training], 95)), _MIN_TAIL)
        mismatch, flatness = self._label_mismatch(scores), self._flatness(scores)
        randomness, purity = (self._smooth(each) for each in self._neighbour_labels())

        scattered = 0.9 * mismatch + distance + 0.5 * sigmas + 0.6 * randomness - 4.5 * purity
        distant = self._smooth(self._smooth(4.5 * distance + 0.67 * sigmas)) - 4.5
        lone = 0.9 * mismatch + 0.5 * flatness + 2.5 * tail - 3
        log_ratios = np.stack([np.zeros(len(lone)), scattered, distant, lone], axis=1)

        shares = np.array([0.9, 0.03, 0.03, _MIN_SHARE])
        for _ in range(_EM_STEPS):
            found = softmax(log_ratios[training] + np.log(shares), axis=1).mean(axis=0)
            # The share of lone images stays fixed, or it would take in the set's own hard images.
            shares[:3] = np.maximum(found[:3], _MIN_SHARE)
        off_topic = softmax(log_ratios + np.log(shares), axis=1)[:, 1:].sum(axis=1)
        return np.where(labels.trusted & (labels.given != NO_LABEL), 0, np.minimum(off_topic, 1))

    def _excess(self, distance: Floats) -> Floats:
        """Subtract the median of the row's class, or of the set if that is higher.

        A class such as "other" is spread widely, and its images are not off-topic for that.
        """
        training, given = self.labels.training, self.labels.given
        overall = np.median(distance[training])
        medians = np.full(len(self.labels.names) + 1, overall)  # The last is for NO_LABEL.
        order = np.argsort(given[training], kind="stable")
        for number, own in enumerate(
            np.split(distance[training][order], np.cumsum(self.labels.counts)[:-1])
        ):
            medians[number] = max(np.median(own), overall) if len(own) else overall
        return distance - medians[given]

    def _smooth(self, values: Floats) -> Floats:
        return values[self.neighbours[:, :_SMOOTHING_NEIGHBOURS]].mean(axis=1)

    def _label_mismatch(self, scores: LabelScores) -> Floats:
        """The log-ratio of the label's probability if drawn at random, and given the image."""
        given, frequencies = self.labels.given, self.labels.counts / self.labels.counts.sum()
        transition, classes = scores.noise.transition, self.labels.candidates.classes
        label, sizes = np.maximum(given, 0)[:, None], self.labels.candidates.sizes
        predicted = [
            np.vecdot(np.exp(scores.log_probs[b]) * sizes, transition.at(classes[b], label[b]))
            for b in blocks(len(given), _BLOCK_ROWS)
        ]
        ratio = np.clip(
            frequencies[given] / (np.concatenate(predicted) + 1e-30), np.exp(-3), np.exp(3)
        )
        return np.log(ratio) * (given != NO_LABEL)

    def _flatness(self, scores: LabelScores) -> Floats:
        """How little the best class's logit stands out, in standard deviations of the set."""
        logits, training = scores.views[0].robust[0], self.labels.training
        usual = logits.mean(axis=1) if self.labels.candidates.complete else logits[:, -1]
        flatness = -np.log(logits.max(axis=1) - usual + 1e-6)
        low, median = np.percentile(flatness[training], [16, 50])
        return np.minimum((flatness - median) / max(median - low, 1e-4), 10)

    def _neighbour_labels(self) -> tuple[Floats, Floats]:
        """How random the neighbours' labels look, and how pure they are as a share of the usual.

        The first compares independent draws with a Dirichlet-multinomial fitted to the set, so
        that mixed labels count for little where there are few classes, or they overlap anyway.
        """
        votes, training = self.labels.given[self.neighbours], self.labels.training
        count, frequencies = votes.shape[1], self.labels.counts / self.labels.counts.sum()
        earlier = np.stack(
            [(votes[:, :n] == votes[:, n, None]).sum(axis=1) for n in range(count)], axis=1
        )

        def log_ratio(strength: float, rows: Mask | slice) -> Floats:
            gains = np.log1p(earlier[rows] / (strength * frequencies[votes[rows]])).sum(axis=1)
            return gains + count * np.log(strength) + gammaln(strength) - gammaln(strength + count)

        sample = training & (np.cumsum(training) <= _BLOCK_ROWS)
        strength = max(_CONCENTRATIONS, key=lambda each: np.median(log_ratio(each, sample)))
        purity = earlier.sum(axis=1) / max(count * (count - 1) / 2, 1) - frequencies @ frequencies
        usual = np.median(purity[training])
        relative = np.clip(purity / usual, 0, 1) if usual > 0.01 else np.ones(len(purity))
        return np.logaddexp(-log_ratio(strength, slice(None)), 0), relative
