"""The issues of boxes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from cleanlab_lite.arrays import Mask
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.report.issues import (
    LABEL,
    OUTLIER,
    Finding,
    Findings,
    IssueKind,
    ScanData,
    find_labels,
    find_outliers,
)
from cleanlab_lite.selection.scores import SampleScores


@dataclass(frozen=True, kw_only=True)
class BoxScores(SampleScores):
    """A suspect has the `wrong_class`, or its sample row is among the `loose`, or both."""

    wrong_class: Mask
    loose: list[int]


def _wrong_classes(data: ScanData) -> Findings:
    scores = data.scores
    suspect = scores.wrong_class if isinstance(scores, BoxScores) else scores.suspect
    return find_labels(replace(data, scores=replace(scores, suspect=suspect)))


def _loose(data: ScanData) -> Findings:
    scores = data.scores
    for row in scores.loose if isinstance(scores, BoxScores) else ():
        reason = "the detector puts its object in another place"
        yield Finding(row, 1 - scores.columns["loose_prob"][row], reason)


def _missing(data: ScanData) -> Findings:
    columns = data.scores.columns
    for row, box in enumerate(data.index.samples.annotations):
        if box and box.is_proposed:
            reason = f"an object with no box, perhaps {columns['suggested_label'][row]}"
            yield Finding(row, columns["inlier_prob"][row], reason)


def _broken(data: ScanData) -> Findings:
    """Annotations that cannot be right, whatever their image shows."""
    boxes, scores = cast(Boxes, data.index.images), data.scores
    suspects = set(data.index.readable.rows[scores.suspect].tolist())
    for row, placed in enumerate(boxes.placed):
        fault = boxes.fault(row)
        if placed.broken or (fault and fault.status == "missing"):
            yield Finding(row, 0, placed.broken or "its image is missing")
        elif placed.conflicts_with is not None and row in suspects and scores.reliability == "good":
            other = row - boxes.layout.rows[row][1] + placed.conflicts_with
            if other not in suspects:
                yield Finding(row, 0.5, f"the class of box {placed.conflicts_with} fits better")


def _odd(data: ScanData) -> Findings:
    """Annotations that need a look, but may well mark a real object."""
    for row, placed in enumerate(cast(Boxes, data.index.images).placed):
        if placed.oddities:
            yield Finding(row, 1 / (1 + len(placed.oddities)), "; ".join(placed.oddities))


WRONG_CLASS = replace(LABEL, find=_wrong_classes)
MISSING_BOX = IssueKind(
    "missing_box",
    "Missing boxes",
    _missing,
    explains_status=True,
    proposes=True,
    note="The detector sees an object that has no box. R adds the box, and D rejects it.",
)
LOOSE_BOX = IssueKind(
    "loose_box",
    "Loose boxes",
    _loose,
    note="The box is orange, and the detector's green. T takes the green one, and K keeps the box.",
)
EMPTY_BOX = replace(
    OUTLIER, title="Empty boxes", find=partial(find_outliers, reason="holds nothing of any class")
)
BROKEN_BOX = IssueKind(
    "broken_box",
    "Broken boxes",
    _broken,
    action="drop",
    explains_status=True,
    gate_rule=("broken_box", "with a broken annotation"),
    note="Export drops these. If only its class is at fault, relabel a box to keep it.",
)
ODD_BOX = IssueKind(
    "odd_box",
    "Odd boxes",
    _odd,
    gated_if_new=True,
    note="Export keeps these, unless you drop them.",
)
