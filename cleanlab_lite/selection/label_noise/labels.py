"""Class labels as integers, with each row's role in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

MIN_CLASS_SIZE = 5
"""Smaller classes are not scored. A judgement: lower scores more rows, with more false flags."""


@dataclass(frozen=True)
class Labels:
    """`names` are the classes that have training rows, and `given` (n,) indexes into them.

    A row with no label, or with one that no training row has, is NO_LABEL.
    """

    names: list[str]
    given: Ints
    training: Mask
    folds: Ints
    confirmed: Mask
    """Rows whose label a reviewer has settled."""
    observed: Ints | None = None
    """If a reviewer has corrected `given`, this is `noisy` from before the corrections."""
    shortlist: Candidates | None = None

    @classmethod
    def of(
        cls, labels: Sequence[str | None], names: list[str], training: Mask, folds: Ints
    ) -> "Labels":
        given = class_numbers(labels, names)
        return cls(names, given, training & (given != NO_LABEL), folds, np.zeros_like(training))

    @cached_property
    def candidates(self) -> Candidates:
        return self.shortlist or Candidates.every(len(self.given), len(self.names))

    @cached_property
    def columns(self) -> Ints:
        """`given`, as columns of the class scores."""
        return self.candidates.column(self.given)

    @cached_property
    def fitted(self) -> Ints:
        """`given`, with NO_LABEL for validation and test rows."""
        return np.where(self.training, self.given, NO_LABEL)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.given[self.training], minlength=len(self.names))

    @cached_property
    def balance(self) -> Floats:
        """Class weights (K,): the square root of each class's inverse frequency."""
        # Unweighted, small classes look mislabelled. At the full inverse frequency, large ones do.
        return np.sqrt(self.counts.mean() / np.maximum(self.counts, 1)).astype(np.float32)

    @cached_property
    def unscored(self) -> Mask:
        """Rows whose class is too small to score, or is nearly absent from the other folds."""
        by_fold = np.zeros((len(self.names), self.folds.max() + 1), dtype=int)
        np.add.at(by_fold, (self.given[self.training], self.folds[self.training]), 1)
        size = self.counts[self.given]
        elsewhere = size - by_fold[self.given, self.folds] if self.folds.any() else size
        return (self.given == NO_LABEL) | (size < MIN_CLASS_SIZE) | (elsewhere < 2)

    @cached_property
    def trusted(self) -> Mask:
        """Rows that are never suspects."""
        return self.unscored | self.confirmed

    @cached_property
    def certain(self) -> Mask:
        """The trusted rows that have a class."""
        return self.trusted & (self.given != NO_LABEL)

    @cached_property
    def noisy(self) -> Ints:
        """The labels from which the noise is estimated, with NO_LABEL for the other rows.

        A corrected row counts with its old label and its known class. Reviewers correct the most
        obvious errors first, so the remaining labels alone would give too low a noise rate.
        """
        if self.observed is not None:
            return self.observed
        scored = self.training & ~self.unscored
        return np.where(scored if scored.any() else self.training, self.given, NO_LABEL)

    def excluding(self, rows: Mask) -> "Labels":
        """The same labels, with `rows` left out of every fit. They are still scored."""
        observed = None if self.observed is None else np.where(rows, NO_LABEL, self.observed)
        return replace(self, training=self.training & ~rows, observed=observed)

    def losses(self, log_probs: Floats) -> Floats:
        return label_losses(log_probs, self.columns)

    def class_weights(self, targets: Targets) -> Floats:
        """The total weight (K,) that `targets` give to each class."""
        if targets.soft_labels is not None:
            return self.candidates.totals(targets.weights[:, None] * targets.soft_labels)
        used = self.given != NO_LABEL
        return np.bincount(self.given[used], targets.weights[used], len(self.names)).astype(float)

    def log_prior(self, targets: Targets) -> Floats:
        """The centred log (K,) of each class's total weight, which is taken to be at least 1.

        A classifier that is fitted with this added to its logits, and used without it, treats all
        classes as equally likely. That is logit adjustment (Menon and others, ICLR 2021).
        """
        logs = np.log(np.maximum(self.class_weights(targets), 1), dtype=np.float32)
        return logs - logs.mean()

    def as_given(self) -> Targets:
        return Targets(self.training.astype(float))


@dataclass
class LowestOfEachClass:
    """ILFB's rule on the training rows, which always keeps the trusted ones."""

    keep: float
    labels: Labels
    name: str = "ilfb"

    def update(self, output: FitOutput) -> Targets:
        kept = lowest_loss(output.losses, self.labels.fitted, self.keep) | self.labels.trusted
        return Targets((kept & self.labels.training).astype(float))


def class_names(labels: Sequence[str | None], training: Mask) -> list[str]:
    return sorted({label for label, used in zip(labels, training, strict=True) if used and label})


def class_numbers(labels: Sequence[str | None], names: Sequence[str]) -> Ints:
    """Each label's place among `names`, or NO_LABEL."""
    number: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    return np.array([number.get(label, NO_LABEL) for label in labels], dtype=np.int64)


def label_losses(log_probs: Floats, labels: Ints) -> Floats:
    """The cross-entropy of each row's label, and 0 where there is none."""
    return np.where(labels == NO_LABEL, 0, -log_probs[np.arange(len(labels)), labels])
