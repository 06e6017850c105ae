"""The probability that an image does not belong in its set, with or without labels.

ILFB finds the core of each class. A corpus with no labels is one class. The log-likelihood ratio
of being off-topic is linear in a few similarities, each relative to what is usual in the set. EM
infers the share of off-topic images, as RLVI infers a noise rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

OFF_TOPIC_CUT = 0.5  # Even odds.
NEIGHBOURS = 10  # A judgement: more are steadier, but reach beyond a small group.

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

# These values are judgements. The weights above were fitted with them, so refit after a change.
_CORE_SHARE = 0.6  # Lower withstands more junk in a class, but describes less of the class.
_CORE_ROUNDS = 4  # ILFB rounds for the cores. More take longer.
_REFERENCE_ROWS = 1500  # The on-topic sample that rows are compared with. More are slower.
_BROAD_SHARE = 0.25  # "breadth" is the mean cosine to this nearest share of the sample,
_NEAREST = 3  # and "nearest" is that to this many rows.
_CLOSE = 5  # The neighbours that each of the neighbours' statistics is first averaged over.
_EM_STEPS = 20  # For the off-topic share. More converge further.
_PRIOR_ROWS = 3  # Off-topic rows assumed in every set, so that a few in a small set are found.
_SHARES = (0.002, 0.45)  # The limits of the off-topic share: never 0, and always a minority.
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class OffTopicModel:
    """`vectors` (n, d) have unit length, and their rows are in random order.

    The model is fitted on the `fitted` rows, and `neighbours` (n, k) are the nearest of those. The
    similarity of two rows in one of the `groups` is ignored. `approved` rows are known to belong.
    """

    vectors: Floats
    classes: Ints
    fitted: Mask
    neighbours: Ints
    groups: Ints
    approved: Mask

    def probabilities(self, weights: Floats) -> Floats:
        """Each row's probability (n,) of being off-topic, given a weight for each of STATISTICS."""
        return self._infer(self.statistics(self.probably_on_topic(weights)) @ weights)

    def probably_on_topic(self, weights: Floats) -> Mask:
        """A first pass, against the cores alone. The second compares with the rows it accepts."""
        core = self._cores
        return core | (self.fitted & (self._infer(self.statistics(core) @ weights) < OFF_TOPIC_CUT))

    def statistics(self, on_topic: Mask) -> Floats:
        """The STATISTICS (n, 7), relative to the `on_topic` rows. Lower is more unusual."""
        breadth, nearest = self._to_reference(on_topic)
        own, other, classes = self._to_centres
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
        """Turn log-likelihood ratios into probabilities, inferring the off-topic share by EM."""
        share = 0.05  # Where EM starts.
        # With labels, a row adds only its probability cubed to the share, so that a clean set keeps
        # its unusual images. A corpus can spare those, but a classifier learns from them.
        power = 3 if self.classes.any() else 1
        for _ in range(_EM_STEPS):
            prob = np.where(self.approved, 0, expit(log_ratios + logit(share)))
            expected = np.sum(prob[self.fitted] ** power) + _PRIOR_ROWS
            share = float(np.clip(expected / self.fitted.sum(), *_SHARES))
        return prob

    @cached_property
    def _cores(self) -> Mask:
        """Each class's core, by ILFB on the cosine to its mean. It withstands up to 40% of junk."""
        core, classes = self.fitted, np.where(self.fitted, self.classes, NO_LABEL)
        for _ in range(_CORE_ROUNDS):
            sums, sizes = self._class_sums(core)
            cosines = np.concatenate(
                [np.vecdot(self.vectors[b], sums[self.classes[b]]) for b in self._blocks(sums)]
            )
            core = lowest_loss(
                -_mean_of_others(cosines, sizes[self.classes], core), classes, _CORE_SHARE
            )
        return core | (self.approved & self.fitted)

    def _class_sums(self, rows: Mask) -> tuple[Floats, Floats]:
        members = np.flatnonzero(rows)
        shape, places = (self.classes.max() + 1, len(rows)), (self.classes[members], members)
        matrix = csr_array((np.ones(len(members), np.float32), places), shape)
        return matrix @ self.vectors, matrix.sum(axis=1)

    @cached_property
    def _to_centres(self) -> tuple[Floats, Floats, Ints]:
        """Mean cosines to the row's own core and to the nearest other one, and the row's class."""
        core, classes = self._cores, self.classes.copy()
        sums, sizes = self._class_sums(core)
        own, other = np.empty((2, len(core)), np.float32)
        for block in self._blocks(sums):
            totals = self.vectors[block] @ sums.T
            means = totals / np.maximum(sizes, 1)
            # A row with no label gets the nearest class.
            classes[block] = np.where(classes[block] == NO_LABEL, means.argmax(1), classes[block])
            places = np.arange(len(means)), classes[block]
            own[block] = _mean_of_others(totals[places], sizes[classes[block]], core[block])
            means[places] = -1
            other[block] = means.max(axis=1)
        return own, other, classes

    def _to_reference(self, on_topic: Mask) -> tuple[Floats, Floats]:
        """The statistics "breadth" and "nearest", from a sample of the `on_topic` rows."""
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
        """The median of the set, or of the row's class if that is lower."""
        # A class such as "other" is spread widely or lies apart, which does not make it off-topic.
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
