"""The findings that a reviewer's decisions have left open."""

from collections.abc import Iterable

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.issues import IssueKind
from cleanlab_lite.report.decisions.decision import Decisions
from cleanlab_lite.report.schema import Report


def mark(rows: Iterable[int], count: int) -> Mask:
    found = np.zeros(count, dtype=bool)
    found[list(rows)] = True
    return found


def spans_splits(report: Report, rows: Iterable[int]) -> bool:
    return len({normalize_name(report.texts("split")[row] or "train") for row in rows}) > 1


def open_rows(report: Report, kind: IssueKind, decisions: Decisions) -> Mask:
    """The rows with this issue that still count.

    Any decision settles a row's own issue. Copies are settled once all are decided on, or all but
    one are dropped. A leak stays open for as long as it would be exported.
    """
    found = report.with_issue(kind.name)
    if not kind.grouped_by or not decisions:
        return found & ~mark(decisions, len(report))
    labels, still_open = report.texts("label"), []
    for group in report.groups(kind.grouped_by):
        rows = [
            r for r in group if found[r] and not (r in decisions and decisions[r].action == "drop")
        ]
        classes = {(r in decisions and decisions[r].label) or labels[r] for r in rows}
        undecided = len(set(report.picture_numbers[rows])) > 1 and any(
            row not in decisions for row in rows
        )
        remains = {"leak": spans_splits(report, rows), "conflict": undecided and len(classes) > 1}
        still_open += rows if remains.get(kind.name, undecided) else []
    return mark(still_open, len(report))
