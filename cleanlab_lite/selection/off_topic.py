"""The probability that an image does not belong in its set, with or without labels.

ILFB finds the core of each class. A corpus with no labels is one class. The log-likelihood ratio
of being off-topic is linear in a few similarities, each relative to what is usual in the set. EM
infers the share of off-topic images, as RLVI infers a noise rate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

OFF_TOPIC_CUT = 0.5
NEIGHBOURS = 10

STATISTICS = (
    "constant",
    "breadth",
    "nearest class",
    "nearest",
    "neighbours' breadth",
    "neighbours' other class",
    "neighbours' agreement",
)
WITH_LABELS = np.array([-3.0, -7.31, -0.26, -0.28, -0.47, -5.56, -0.84])
WITHOUT_LABELS = np.array([-4.32, -8.46, -0.26, -0.48, -0.67, 0, 0])
"""A weight for each of STATISTICS, fitted by `benchmarks/off_topic.py`."""

_CORE_SHARE = 0.6
_CORE_ROUNDS = 4
_REFERENCE_ROWS = 1500
_BROAD_SHARE = 0.25
_NEAREST = 3
_CLOSE = 5
_EM_STEPS = 20
_PRIOR_ROWS = 3
"""Off-topic rows that every set is taken to have, so that a small set's few strays stand out."""

_SHARES = (0.002, 0.45)
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class OffTopicModel:
    """`vectors` (n, d) have unit length, and their rows are in random order.

    Only the `fitted` rows teach the model, and `neighbours` (n, k) are the nearest of those. Rows
    of one of the `groups` do not vouch for each other. `approved` rows are known to belong.
    """

    vectors: Floats
    classes: Ints
    fitted: Mask
    neighbours: Ints
    groups: Ints
    approved: Mask

    def probabilities(self, weights: Floats) -> Floats:
        return self._infer(self.statistics(self.probably_on_topic(weights)) @ weights)

    def probably_on_topic(self, weights: Floats) -> Mask:
        """A first pass, against the cores alone. Its typical images then vouch for the rest."""
        core = self._cores(self.fitted)
        return core | (self.fitted & (self._infer(self.statistics(core) @ weights) < OFF_TOPIC_CUT))

    def statistics(self, on_topic: Mask) -> Floats:
        """The STATISTICS (n, 7) against the rows taken to be `on_topic`. Lower is odder."""
        breadth, nearest = self._to_reference(on_topic)
        own, other, classes = self._to_centres(self._cores(self.fitted))
        agrees = (classes[self.neighbours[:, :_CLOSE]] == classes[:, None]).sum(axis=1)
        best = np.maximum(own, other)  # A wrong label alone does not make an image off-topic.
        unit = max(float(np.median(breadth[self.fitted])), 1e-3)

        def excess(values: Floats) -> Floats:
            return values - self._usual(values, classes)

        def in_units(values: Floats) -> Floats:
            return np.clip(excess(values) / unit, -1.5, 0.3)

        def in_spreads(values: Floats) -> Floats:
            spread = -float(np.quantile(excess(values)[self.fitted], 0.2))
            return np.clip(excess(values) / max(spread, 1e-6), -8, 1)

        def around(values: Floats) -> Floats:
            return values[self.neighbours[:, :_CLOSE]].mean(axis=1)[self.neighbours].mean(axis=1)

        columns = [np.ones(len(own)), in_units(breadth), in_spreads(best), in_spreads(nearest)]
        columns += [around(in_spreads(breadth)), around(in_units(other))]
        return np.stack([*columns, excess(around(np.log(agrees + 0.5)))], axis=1)

    def _infer(self, log_ratios: Floats) -> Floats:
        """With labels, a row adds the cube of its probability to the share.

        The odd photos in a clean set then do not raise the share that would condemn them. A corpus
        can spare such photos, but a classifier learns from them.
        """
        share = 0.05
        power = 3 if self.classes.any() else 1
        for _ in range(_EM_STEPS):
            prob = np.where(self.approved, 0, expit(log_ratios + logit(share)))
            expected = np.sum(prob[self.fitted] ** power) + _PRIOR_ROWS
            share = float(np.clip(expected / self.fitted.sum(), *_SHARES))
        return prob

    def _cores(self, among: Mask) -> Mask:
        """ILFB on the cosine to the class's mean. Junk stays out while it is under 40% of it."""
        core, classes = among, np.where(among, self.classes, NO_LABEL)
        for _ in range(_CORE_ROUNDS):
            sums, sizes = self._class_sums(core)
            cosines = np.concatenate(
                [np.vecdot(self.vectors[b], sums[self.classes[b]]) for b in self._blocks(sums)]
            )
            core = lowest_loss(
                -_mean_of_others(cosines, sizes[self.classes], core), classes, _CORE_SHARE
            )
        return core | (self.approved & among)

    def _class_sums(self, rows: Mask) -> tuple[Floats, Floats]:
        members = np.flatnonzero(rows)
        shape, places = (self.classes.max() + 1, len(rows)), (self.classes[members], members)
        matrix = csr_array((np.ones(len(members), np.float32), places), shape)
        return matrix @ self.vectors, matrix.sum(axis=1)

    def _to_centres(self, core: Mask) -> tuple[Floats, Floats, Ints]:
        """The mean cosine to the core of a row's own class, and to the nearest other core.

        A row with no label is taken to be of the class that is nearest.
        """
        (sums, sizes), classes = self._class_sums(core), self.classes.copy()
        own, other = np.empty((2, len(core)), np.float32)
        for block in self._blocks(sums):
            totals = self.vectors[block] @ sums.T
            means = totals / np.maximum(sizes, 1)
            classes[block] = np.where(classes[block] == NO_LABEL, means.argmax(1), classes[block])
            places = np.arange(len(means)), classes[block]
            own[block] = _mean_of_others(totals[places], sizes[classes[block]], core[block])
            means[places] = -1
            other[block] = means.max(axis=1)
        return own, other, classes

    def _to_reference(self, on_topic: Mask) -> tuple[Floats, Floats]:
        """The mean cosine to the nearest quarter of a sample of those rows, and the nearest 3."""
        rows = np.flatnonzero(on_topic)[:_REFERENCE_ROWS]
        rows = np.union1d(rows, np.flatnonzero(on_topic & self.approved)[:_REFERENCE_ROWS])
        reference, count = self.vectors[rows], max(int(_BROAD_SHARE * len(rows)), 1)
        breadth, nearest = np.empty((2, len(on_topic)), np.float32)
        for block in self._blocks(reference):
            cosines = self.vectors[block] @ reference.T
            cosines[self.groups[block, None] == self.groups[rows]] = 0
            top = np.sort(cosines, axis=1)[:, -count:]
            breadth[block], nearest[block] = top.mean(axis=1), top[:, -_NEAREST:].mean(axis=1)
        return breadth, nearest

    def _usual(self, values: Floats, classes: Ints) -> Floats:
        """The median of the set, or of the row's class if that is lower.

        A class such as "other" is spread widely or lies apart, and is not off-topic for that.
        """
        known, labels = values[self.fitted], self.classes[self.fitted]
        sizes = np.bincount(labels, minlength=self.classes.max() + 1)
        middles = np.minimum(np.cumsum(sizes) - (sizes + 1) // 2, len(known) - 1)
        medians = np.where(sizes > 0, known[np.lexsort((known, labels))][middles], np.inf)
        return np.minimum(medians, np.median(known))[classes]

    def _blocks(self, others: Floats) -> list[slice]:
        return blocks(len(self.vectors), _BLOCK_VALUES // max(others.shape))


def _mean_of_others(totals: Floats, sizes: Floats, member: Mask) -> Floats:
    """Turn summed cosines to a core into means. A `member` leaves out its own cosine of 1."""
    return np.where(member, totals - 1, totals) / np.maximum(np.where(member, sizes - 1, sizes), 1)
