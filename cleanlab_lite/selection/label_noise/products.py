"""The products of a transition matrix with rows of class scores, on any array backend.

Class scores are arrays (n, C) of the backend. Counts come back to NumPy, with one for each cell.
"""

from typing import Any

import numpy as np

from cleanlab_lite.arrays import ArrayBackend, Floats, Ints
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.label_noise.transition import Cells, Transition

Scores = Any


class DenseProducts:
    """For rows that are scored on every class. Call `use` first."""

    def __init__(self, given: Ints, backend: ArrayBackend) -> None:
        self._backend, self._given = backend, backend.send(given)

    def use(self, transition: Transition) -> None:
        self._matrix = self._backend.send(transition.dense())

    def floored(self, logits: Scores) -> Scores:
        """The logits on which the choice of a wrong label depends."""
        return logits

    def likelihood(self) -> Scores:
        """T[c, given] for each class c."""
        return self._matrix.T[self._given]

    def mean_over_labels(self, values: Scores) -> Scores:
        """The sum of T[c, y] * values[y] over the labels y, for each class c."""
        return values @ self._matrix.T

    def counts(self, posterior: Scores) -> Floats:
        """For cell (c, y): the sum of posterior[c] over the rows that have the label y."""
        labelled = self._given[:, None] == self._backend.send(np.arange(posterior.shape[1]))
        return self.outer(posterior, labelled * self._backend.xp.ones_like(posterior))

    def outer(self, of_class: Scores, of_label: Scores) -> Floats:
        """For cell (c, y): the sum of of_class[c] * of_label[y] over the rows."""
        return self._backend.fetch(of_class.T @ of_label).ravel()


class ShortlistProducts(DenseProducts):
    """For rows with a shortlist. A class that is not listed has the value of the last column."""

    def __init__(
        self, given: Ints, backend: ArrayBackend, candidates: Candidates, cells: Cells, pairs: bool
    ) -> None:
        """Without `pairs`, only `likelihood` and `counts` can be used."""
        super().__init__(given, backend)
        classes, self._cells = candidates.classes, cells
        self._classes = backend.send(classes.astype(np.int64))
        own = cells.find(classes, given[:, None] % cells.n_classes)
        own[:, -1] = len(cells.keys)  # The rest have only the background rate.
        self._own = backend.send(own)
        if pairs:
            self._pairs = backend.send(cells.find(classes[:, :, None], classes[:, None]))

    def use(self, transition: Transition) -> None:
        parts = (transition.excess, transition.background, transition.frequencies)
        self._excess, background, self._frequencies = (
            self._backend.send(part.astype(np.float32)) for part in parts
        )
        self._background, self._local = background[self._classes], None

    def floored(self, logits: Scores) -> Scores:
        """No class counts as less alike than the last one listed, as a label may be any."""
        return self._backend.xp.maximum(logits, logits[:, -2:-1])

    def likelihood(self) -> Scores:
        return self._excess[self._own] + self._background * self._frequencies[self._given][:, None]

    def mean_over_labels(self, values: Scores) -> Scores:
        if self._local is None:
            self._local = self._backend.xp.take(self._excess, self._pairs)
        above = values - values[:, -1:]
        random = (above * self._frequencies[self._classes]).sum(1)[:, None] * self._background
        return values[:, -1:] + random + (self._local @ above[:, :, None])[:, :, 0]

    def counts(self, posterior: Scores) -> Floats:
        return self._add_up(self._own, posterior, len(self._cells.keys))

    def outer(self, of_class: Scores, of_label: Scores) -> Floats:
        rest, cells = of_label[:, -1:], self._cells
        listed = of_class[:, :, None] * (of_label - rest)[:, None]
        unlisted = self._add_up(self._classes, of_class * rest, cells.n_classes)
        return self._add_up(self._pairs, listed, len(cells.keys)) + unlisted[cells.true]

    def _add_up(self, places: Scores, values: Scores, count: int) -> Floats:
        sums = self._backend.xp.bincount(places.ravel(), values.ravel(), minlength=count)
        return self._backend.fetch(sums)[:count]


def make_products(
    given: Ints, backend: ArrayBackend, candidates: Candidates, cells: Cells, pairs: bool
) -> DenseProducts:
    if candidates.complete:
        return DenseProducts(given, backend)
    return ShortlistProducts(given, backend, candidates, cells, pairs)
