"""The review page's tabs, each a list of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark, open_rows
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.schema import SURE, Report

ALL, AUDIT, SELECTION, UNLABELED = "all", "audit", "selection", "unlabeled"

_DOUBTFUL = 100

IssueScores = Mapping[str, Mapping[int, float]]
"""For each kind of issue, the score of each of its rows. The worst are lowest."""


@dataclass(frozen=True)
class Tab:
    """`rows` in the order of review. Those that share a number in `sets` stand side by side."""

    name: str
    title: str
    rows: Ints
    sets: Ints
    total: int
    kind: IssueKind | None = None

    @property
    def outline(self) -> dict[str, Any]:
        """For the tab's button. An issue's note gives the name by which options know it.

        `keep` is what the key K records: that the file stays, or only that its label is right.
        """
        kind = self.kind
        note = f"{kind.note} The report calls this issue '{kind.name}'.".strip() if kind else ""
        return {
            "name": self.name,
            "title": self.title,
            "total": self.total,
            "is_issue": bool(kind),
            "grouped_by": kind and kind.grouped_by,
            "note": note,
            "keep": "keep" if kind and (kind.grouped_by or kind.of_image) else "confirm",
        }

    @property
    def grouped(self) -> bool:
        return bool(self.kind and self.kind.grouped_by)

    @classmethod
    def of(cls, name: str, title: str, rows: Ints, kind: IssueKind | None = None) -> "Tab":
        return cls(name, title, rows, np.arange(len(rows)), len(rows), kind)

    def split(self, places: Ints) -> list[list[int]]:
        """The rows at the rising `places`, set by set."""
        starts = np.flatnonzero(np.diff(self.sets[places], prepend=-1))
        return [rows.tolist() for rows in np.split(self.rows[places], starts)[1:]]

    def open_rows(self, report: Report, decisions: Decisions, decided: Mask) -> Mask:
        """The rows of this tab that still wait for a decision."""
        if self.kind and self.grouped:
            return open_rows(report, self.kind, decisions) & ~decided
        found = np.zeros(len(report), bool)
        found[self.rows] = True
        return found & ~decided


def make_tabs(report: Report, decisions: Decisions, issues: IssueScores | None) -> list[Tab]:
    """`decisions` are those that the report took as true. The last tab has every row.

    With the scan's `issues`, each kind's tab is sorted by that kind's own score.
    """
    kinds = report.task.issue_kinds
    unscored = report.with_status("ok") & np.isnan(report.numbers("inlier_prob"))
    undecided = ~mark(decisions, len(report))
    # A row whose status has its reason in an issue is shown under that issue alone.
    left = undecided & ~report.with_issue(*(kind.name for kind in kinds if kind.explains_status))
    unreadable = report.with_status("unreadable", "missing")
    others = (
        ("doubtful", "Next most doubtful", report.most_doubtful(_DOUBTFUL)),
        ("unscored", "Not scored", report.worst_first(unscored)),
        (UNLABELED, "Unlabeled", _to_confirm(report, report.with_status("unlabeled") & left)),
        ("unreadable", "Unreadable", np.flatnonzero(unreadable & left)),
        (ALL, "All images", report.worst_first(np.ones(len(report), bool))),
    )
    tabs = [_kind_tab(report, kind, open_rows(report, kind, decisions), issues) for kind in kinds]
    tabs += [Tab.of(name, report.task.word(title), rows) for name, title, rows in others]
    return [tab for tab in tabs if tab.total]


def _to_confirm(report: Report, among: Mask) -> Ints:
    """The sure suggestions come first, class by class and surest first, and then the unsure."""
    rows, suggested = np.flatnonzero(among), report.texts("suggested_label")
    classes = np.unique([suggested[row] or "" for row in rows], return_inverse=True)[1]
    prob = np.nan_to_num(report.numbers("suggested_prob")[rows])
    return rows[np.lexsort((-prob, classes, prob < SURE, report.with_issue("outlier")[rows]))]


def _kind_tab(report: Report, kind: IssueKind, found: Mask, issues: IssueScores | None) -> Tab:
    if not kind.grouped_by:
        rows = report.worst_first(found)
        if kind.sort_by:
            rows = rows[np.argsort(report.numbers(kind.sort_by)[rows], kind="stable")]
        if issues:
            rows = rows[np.argsort([issues[kind.name][row] for row in rows], kind="stable")]
        return Tab.of(kind.name, kind.title, rows, kind)
    groups = report.groups("duplicate_group") if found.any() else []
    alone = found & report.table["duplicate_group"].is_null().to_numpy()
    groups += [[row] for row in np.flatnonzero(alone).tolist()]  # Leaks by --group-column.
    numbers = report.image_numbers  # The first row of an image stands for it.
    groups = [
        [r for r in rows if r == rows[0] or numbers[r] != numbers[r - 1]]
        for rows in groups
        if found[rows].any()
    ]
    groups.sort(key=len, reverse=True)
    sets = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    rows = np.fromiter(chain.from_iterable(groups), int)
    return Tab(kind.name, kind.title, rows, sets, len(set(numbers[found])), kind)
