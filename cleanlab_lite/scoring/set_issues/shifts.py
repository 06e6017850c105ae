"""Test each held-out split for images that differ from the training images of their class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cleanlab_lite.annotations import ClassLabel
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.errors import listing
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import normalize_rows
from cleanlab_lite.report.set_issues import EXAMPLES, SHIFT, SetIssue
from cleanlab_lite.scoring.groups import held_out_duplicates, one_of_each, related_groups
from cleanlab_lite.scoring.set_issues.evidence import Evidence
from cleanlab_lite.selection.shift import MIN_ROWS, find_shift
from cleanlab_lite.splits import held_out, split_key

Names = NDArray[np.str_]

_FOLDS = 5
_MAX_ROWS = 10_000  # On each side. A judgement: more would only show shifts too slight to report.


@dataclass(frozen=True)
class _Comparison:
    """Independent readable rows of the whole images' `index`, of one split and of training."""

    index: DatasetIndex
    features: Floats
    held: Ints
    training: Ints
    folds: Ints

    def sides(self, classes: Names) -> list[Ints]:
        """The rows of the classes that both have."""
        shared = np.intersect1d(classes[self.held], classes[self.training])
        return [side[np.isin(classes[side], shared)] for side in (self.held, self.training)]

    def can_test(self, classes: Names) -> bool:
        return min(map(len, self.sides(classes))) >= MIN_ROWS

    def test(self, classes: Names, evidence: Evidence) -> SetIssue | None:
        if not self.can_test(classes):
            return None
        rows = np.concatenate(self.sides(classes))
        names, numbers = np.unique(classes[rows], return_inverse=True)
        tested = np.isin(rows, self.held)
        shift = find_shift(normalize_rows(self.features[rows]), numbers, tested, self.folds[rows])
        if shift is None:
            return None
        split, differing = self.index.splits[rows[0]], shift.classes or [*range(len(names))]
        order = np.argsort(-shift.ranks, kind="stable")
        order, images = order[np.isin(numbers[order], differing)], self.index.readable.rows[rows]
        ends = {split: order[tested[order]], "training": order[~tested[order]][::-1]}
        examples = {
            f"Typical of {side}": _report_rows(evidence, images[places[:EXAMPLES]])
            for side, places in ends.items()
        }
        own = [*filter(None, names[differing].tolist())]
        where = f" in {listing(own, 5)}" if 0 < len(own) < len(names) else ""
        detail = (
            f"The images of {split} differ from those of training{where}: a classifier tells the "
            f"two apart at an AUC of {shift.auc:.2f}, where 0.5 is chance. So accuracy on it "
            "measures how well a model carries over to another source. If that is not meant, draw "
            "new splits with export --split."
        )
        return SetIssue(SHIFT, own, detail, split_key(split), examples)


def find_shifts(evidence: Evidence) -> dict[str, SetIssue | None]:
    """By its `split_key`, the result of each split that could be tested."""
    index, features = evidence.data.index.whole or evidence.data.index, evidence.data.whole_features
    is_held_out = held_out(index.splits)
    if features is None or is_held_out.all() or not is_held_out.any():
        return {}
    counted = ~held_out_duplicates(index)
    if not evidence.data.index.whole:
        counted &= ~evidence.rejected & (is_held_out | ~evidence.scores.outlier)
    keys, groups = np.array([*map(split_key, index.splits)]), related_groups(index)
    training = _independent(counted & ~is_held_out, groups, index)
    given, likely = _classes(evidence, index)
    found: dict[str, SetIssue | None] = {}
    for key in np.unique(keys[is_held_out]).tolist():
        held = _independent(counted & (keys == key), groups, index)
        comparison = _Comparison(index, features, held, training, groups % _FOLDS)
        if comparison.can_test(likely):
            # Wrong labels alone must not pass for a shift, but the given ones say where it is.
            shift = comparison.test(likely, evidence)
            found[key] = shift and (comparison.test(given, evidence) or shift)
    return found


def _classes(evidence: Evidence, index: DatasetIndex) -> tuple[Names, Names]:
    """Each image's given class and its likely one. All are "", unless each image has one class."""
    scores, annotation = evidence.scores, evidence.data.index.samples.annotation_type
    if not (issubclass(annotation, ClassLabel) and scores.suggested):
        none = np.full(len(index.readable), "")
        return none, none
    pairs = zip(evidence.labels, scores.suggested, strict=True)
    given = np.array([label or guess for label, guess in pairs])
    return given, np.where(scores.suspect, scores.suggested, given)


def _independent(among: Mask, groups: Ints, index: DatasetIndex) -> Ints:
    """One row of each group. If that leaves too few, the shift is one of those few groups.

    Then only similar images count as one.
    """
    assert index.similar is not None
    rows = one_of_each(np.flatnonzero(among), groups)
    if len(rows) < MIN_ROWS:
        rows = one_of_each(np.flatnonzero(among), index.similar)
    return rows[:_MAX_ROWS]


def _report_rows(evidence: Evidence, images: Ints) -> list[int]:
    """The first row of each of these images."""
    index = evidence.data.index
    if not (index.whole and index.images):
        return images.tolist()
    return np.searchsorted(index.images.image_numbers, images).tolist()
