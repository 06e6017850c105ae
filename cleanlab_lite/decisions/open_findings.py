"""The findings that a reviewer's decisions have left open."""

from collections.abc import Iterable

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.report.issues import SHARED_GROUP, IssueKind
from cleanlab_lite.report.schema import Report
from cleanlab_lite.splits import split_key


def mark(rows: Iterable[int], count: int) -> Mask:
    found = np.zeros(count, dtype=bool)
    found[list(rows)] = True
    return found


def spans_splits(report: Report, rows: Iterable[int]) -> bool:
    return len({split_key(report.texts("split")[row]) for row in rows}) > 1


def group_leaks(report: Report) -> Mask:
    """The training rows whose --group-column value is in a held-out split too."""
    rows, details = np.flatnonzero(report.with_issue("leak")).tolist(), report.texts("detail")
    return mark((row for row in rows if SHARED_GROUP in (details[row] or "")), len(report))


def open_rows(report: Report, kind: IssueKind, decisions: Decisions) -> Mask:
    """The rows with this issue that still count.

    Any decision settles a row's own issue. Duplicates are settled once all are decided on, or all
    but one are dropped. A leak stays open for as long as it would be exported.
    """
    found = report.with_issue(kind.name)
    if not kind.grouped_by or not decisions:
        return found & ~mark(decisions, len(report))
    labels, still_open = report.texts("label"), []
    dropped = {row for row, each in decisions.items() if each.action == "drop"}
    for group in report.groups(kind.grouped_by):
        rows = [row for row in group if found[row] and row not in dropped]
        if kind.name == "leak":
            is_open = spans_splits(report, rows)
        else:
            several = len(set(report.image_numbers[rows])) > 1
            is_open = several and any(row not in decisions for row in rows)
        if kind.name == "conflict":
            classes = {(r in decisions and decisions[r].label) or labels[r] for r in rows}
            is_open = is_open and len(classes) > 1
        if is_open:
            still_open += rows
    if kind.name == "leak":
        still_open += set(np.flatnonzero(group_leaks(report)).tolist()) - dropped
    return mark(still_open, len(report))
