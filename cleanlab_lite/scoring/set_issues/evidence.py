"""What the tests for faults of the whole set are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.groups import one_of_each
from cleanlab_lite.scoring.labels import fitting_rows
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.selection.scores import SampleScores


@dataclass(frozen=True)
class Evidence:
    """Each item follows `index.readable`, whose order is random."""

    data: PreparedData
    scores: SampleScores
    labels: list[str | None]
    """As the decisions have corrected them."""
    rejected: Mask
    decided: Mask

    @classmethod
    def of(cls, data: PreparedData, scores: SampleScores, decisions: Decisions) -> "Evidence":
        feedback = Feedback.of(data.index, decisions)
        labels = feedback.with_truths(data.index.labels)
        return cls(data, scores, labels, feedback.rejected, feedback.known)

    @cached_property
    def training(self) -> Ints:
        """The labelled rows that a model would learn from, with one for each image."""
        index = self.data.index
        rows = np.flatnonzero(fitting_rows(self.labels, index.splits) & ~self.rejected)
        return one_of_each(rows, index.readable.near_duplicates)

    def names_in(self, label: str | None) -> tuple[str, ...]:
        return self.data.index.samples.annotation_type.names_in(label)

    def has_class(self, labels: Sequence[str | None], classes: Sequence[str]) -> Mask:
        """Whether each of `labels` holds any of `classes`."""
        wanted = set(classes)
        holding = {label for label in set(labels) if wanted.intersection(self.names_in(label))}
        return np.array([label in holding for label in labels], bool)

    def sample_rows(self, rows: Ints) -> list[int]:
        return self.data.index.readable.rows[rows].tolist()
