"""The issues of boxes."""

from dataclasses import replace
from functools import partial
from typing import cast

from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.report.issues import (
    OUTLIER,
    Finding,
    Findings,
    IssueKind,
    ScanData,
    find_outliers,
)


def _broken(data: ScanData) -> Findings:
    """Annotations that cannot be right, whatever their image shows."""
    boxes, scores = cast(Boxes, data.index.images), data.scores
    suspects = set(data.index.readable.rows[scores.suspect].tolist())
    for row, placed in enumerate(boxes.placed):
        fault = boxes.fault(row)
        if placed.broken or (fault and fault.status == "missing"):
            yield Finding(row, 0, placed.broken or "its image is missing")
        elif placed.conflicts_with is not None and row in suspects and scores.reliability == "good":
            other = row - (boxes.layout.rows[row][1] or 0) + placed.conflicts_with
            if other not in suspects:
                yield Finding(row, 0.5, f"the class of box {placed.conflicts_with} fits better")


def _odd(data: ScanData) -> Findings:
    """Annotations that need a look, but may well mark a real object."""
    for row, placed in enumerate(cast(Boxes, data.index.images).placed):
        if placed.oddities:
            yield Finding(row, 1 / (1 + len(placed.oddities)), "; ".join(placed.oddities))


EMPTY_BOX = replace(OUTLIER, find=partial(find_outliers, reason="holds nothing of any class"))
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
