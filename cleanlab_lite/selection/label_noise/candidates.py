"""The classes that each row is scored on: all of them, or with many classes a few candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.rules import NO_LABEL

# These values are judgements, with no recorded measurement.
MAX_DENSE_CLASSES = 128  # With more classes, rows get shortlists: quicker, a little less accurate.
N_CANDIDATES = 16  # A shortlist's columns. More are closer to scoring every class, but slower.
REST_SCALE = 0.25
"""The unlisted classes share one logit: their log-mean-exp at this scale. The noise model often
scales logits down, and at 1 it would then give those classes far too much probability."""

_MIN_LOG_PROB = -35.0
"""Products of smaller probabilities are denormal floats, which are slow."""


@dataclass(frozen=True)
class Candidates:
    """`classes` (n, C) gives the class of each column of a row's scores, out of K `n_classes`.

    A shortlist has the row's label first, and then its likeliest classes in falling order. The last
    column stands for all other classes: it holds their typical logit, or their total probability.
    Without that column, a label would seem likely just for being listed.
    """

    classes: Ints
    n_classes: int

    @classmethod
    def every(cls, count: int, n_classes: int) -> "Candidates":
        return cls(np.broadcast_to(np.arange(n_classes), (count, n_classes)), n_classes)

    @property
    def complete(self) -> bool:
        return self.classes.shape[1] == self.n_classes

    @property
    def sizes(self) -> Floats:
        """How many classes each column stands for, (C,)."""
        width = self.classes.shape[1]
        return np.append(np.ones(width - 1), self.n_classes - width + 1).astype(np.float32)

    def normalize(self, logits: Floats) -> Floats:
        """Turn `logits` (n, C) into log-probabilities."""
        logits = logits - logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits) @ self.sizes)[:, None]
        return logits

    def softmax(self, logits: Floats) -> Floats:
        """Probabilities, which sum to 1 over the columns."""
        probs = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _MIN_LOG_PROB))
        probs *= self.sizes
        probs /= probs.sum(axis=1, keepdims=True)
        return probs

    def shorten(self, logits: Floats) -> Floats:
        """Log-probabilities (n, C), from the logits (n, K) of every class."""
        if self.complete:
            return self.normalize(logits)
        listed, rest = np.take_along_axis(logits, self.classes, 1), logits.copy()
        np.put_along_axis(rest, self.classes[:, :-1], -np.inf, 1)
        top = rest.max(axis=1, keepdims=True)
        rest -= top
        mean = np.exp(REST_SCALE * rest).sum(axis=1) / self.sizes[-1]
        listed[:, -1] = top[:, 0] + np.log(mean) / REST_SCALE
        return self.normalize(listed)

    def named(self, posterior: Floats) -> Floats:
        """The `posterior` (n, C), with 0 in a shortlist's column for all other classes."""
        return np.where(self.sizes == 1, posterior, 0)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Candidates":
        if self.complete:
            return Candidates.every(len(self.classes[rows, 0]), self.n_classes)
        return Candidates(self.classes[rows], self.n_classes)

    def column(self, numbers: Ints | int) -> Ints:
        """The column of one class for each row. NO_LABEL stays as it is."""
        numbers = np.broadcast_to(numbers, len(self.classes))
        if self.complete:
            return numbers.copy()
        listed = self.classes == numbers[:, None]
        listed[:, -1] = True
        return np.where(numbers == NO_LABEL, NO_LABEL, listed.argmax(axis=1))

    def pick(self, scores: Floats, numbers: Ints | int) -> Floats:
        """Each row's score for one class."""
        return scores[np.arange(len(scores)), self.column(numbers)]

    def best(self, scores: Floats) -> Ints:
        """Each row's class with the highest score."""
        return self.classes[np.arange(len(scores)), scores.argmax(axis=1)]

    def spread(self, per_class: NDArray[Any]) -> NDArray[Any]:
        """Values (K,) as an array that broadcasts against class scores."""
        return per_class[None] if self.complete else per_class[self.classes]

    def totals(self, scores: Floats) -> NDArray[Any]:
        """The sum (K,) of each class's scores."""
        if self.complete:
            return scores.sum(axis=0)
        return np.bincount(self.classes.ravel(), scores.ravel(), self.n_classes)

    def carried(self, probs: Floats, old: "Candidates") -> Floats:
        """The `probs` of the `old` candidates, in these columns. A class that they lack gets 0."""
        if old.complete:
            padded = np.pad(probs, ((0, 0), (0, self.n_classes - old.n_classes)))
            found = np.take_along_axis(padded, self.classes, 1)
        else:
            listed = old.named(probs)
            columns = [listed.sum(axis=1, where=old.classes == x[:, None]) for x in self.classes.T]
            found = np.stack(columns, axis=1)
        if not self.complete:
            found[:, -1] = np.maximum(1 - found[:, :-1].sum(axis=1), 0)
        return found

    def widened(self, logits: Floats) -> Floats:
        """`shorten`, for `logits` that lack the last classes. Those get each row's mean."""
        return self.shorten(np.pad(logits, ((0, 0), (0, self.n_classes - logits.shape[1])), "mean"))

    def as_sparse(self, scores: Floats, floor: float = 0) -> csr_array:
        """The scores above `floor`, as a matrix (n, K)."""
        rows, columns = np.nonzero(scores > floor)
        places, shape = (rows, self.classes[rows, columns]), (len(scores), self.n_classes)
        return csr_array((scores[rows, columns], places), shape)


def heaviest_pairs(first: Ints, second: Ints, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """For each class in `first`, the class in `second` with which its `weights` sum highest.

    Returns those classes and sums, both (count,). A class c that is in no pair gets c - 1 and 0.
    """
    # One integer for each pair, since np.unique is slow on rows.
    pairs, pair_of = np.unique(first.astype(np.int64) * count + second, return_inverse=True)
    totals = np.bincount(pair_of, weights, len(pairs))
    rising = np.argsort(totals, kind="stable")
    firsts, seconds = np.divmod(pairs[rising], count)
    heaviest, total = np.roll(np.arange(count), 1), np.zeros(count)
    heaviest[firsts], total[firsts] = seconds, totals[rising]  # The last write is the largest.
    return heaviest, total
