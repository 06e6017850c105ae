"""What a reviewer's decisions tell a fit."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.scoring.labels import labelled_rows
from cleanlab_lite.selection.label_noise.labels import Labels, class_names
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.splits import held_out

_ENOUGH_DECISIONS = 50
"""From this many decided images on, what they teach has its full weight. A judgement: fewer let
a single decision move more rows, and more are slower to undo a systematic error."""


@dataclass(frozen=True)
class Feedback:
    """Each item follows `index.readable`. A decision holds for duplicates too."""

    approved: Mask
    """Kept or relabelled, so that the class in `truths` is known."""
    truths: list[str | None]
    rejected: Mask
    """Dropped. To drop some duplicates of an image says nothing against the image."""

    @classmethod
    def of(cls, index: DatasetIndex, decisions: Decisions) -> "Feedback":
        readable, given = index.readable, index.labels
        own = [decisions.get(row) for row in readable.rows.tolist()]
        dropped = np.array([bool(each and each.action == "drop") for each in own])
        decided = {at: d.label or given[at] for at, d in enumerate(own) if d and not dropped[at]}
        of_image = {readable.duplicates[at]: truth for at, truth in decided.items()}
        truths = [
            decided.get(at, of_image.get(image)) for at, image in enumerate(readable.duplicates)
        ]
        survives = np.bincount(readable.near_duplicates, ~dropped) > 0
        return cls(
            np.isin(readable.duplicates, [*of_image]), truths, ~survives[readable.near_duplicates]
        )

    def __bool__(self) -> bool:
        return bool(self.known.any())

    @property
    def confirmed(self) -> Mask:
        return labelled_rows(self.truths)

    def with_truths(self, given: list[str | None]) -> list[str | None]:
        """The `given` labels, with the known ones in their place."""
        return [truth or label for truth, label in zip(self.truths, given, strict=True)]

    def correct(self, index: DatasetIndex, labels: Labels) -> Labels:
        """`labels` with the known classes in place, and new ones after the others.

        Rejected rows teach no classifier.
        """
        if not self:
            return labels
        fixed = self.with_truths(index.labels)
        training = labels.training | (self.confirmed & ~held_out(index.splits))
        names = labels.names + sorted({*class_names(fixed, training)} - {*labels.names})
        new = Labels.of(fixed, names, training & ~self.rejected, labels.folds)
        if np.count_nonzero(new.counts) < 2:
            return labels
        old = Labels.of(index.labels, names, labels.training, labels.folds)
        return replace(new, confirmed=self.confirmed & (new.given != NO_LABEL), observed=old.noisy)

    def refit_share(self, index: DatasetIndex, training: Mask) -> float:
        """The weight of a fit to the decisions on `training` rows, against the fit without them.

        The rounds and the noise model amplify any change. That lets many decisions undo a
        systematic error, but it would let a single one move rows that have nothing to do with it.
        """
        images = np.unique(index.readable.duplicates[self.known & training])
        return min(len(images) / _ENOUGH_DECISIONS, 1)

    def strength(self, index: DatasetIndex) -> float:
        """How much of the learnt correction to apply. One decision is not yet a pattern.

        It grows sooner than a refit's share, since it mostly moves rows like the decided ones.
        """
        return self.refit_share(index, self.known) ** 0.5

    def right(self, given: list[str | None]) -> Mask:
        """The rows whose `given` label is known to be right."""
        return self.approved & [a == b for a, b in zip(self.truths, given, strict=True)]

    @property
    def known(self) -> Mask:
        return self.approved | self.rejected

    def settle(self, scores: SampleScores, given: list[str | None]) -> SampleScores:
        """Put what is known in place of the model's guesses."""
        if not self:
            return scores
        known = self.known
        inlier_prob = np.where(known, self.right(given), scores.inlier_prob)
        suggested = [
            truth or guess for truth, guess in zip(self.truths, scores.suggested, strict=False)
        ]
        sure = scores.suggested_prob
        return replace(
            scores,
            inlier_prob=inlier_prob,
            suspect=np.where(known, inlier_prob == 0, scores.suspect),
            outlier=scores.outlier & ~self.approved,
            suggested=suggested,
            suggested_prob=None if sure is None else np.where(self.confirmed, 1, sure),
        )
