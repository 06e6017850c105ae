"""Choose the samples that the page shows, within a fixed budget of pictures."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from cleanlab_lite.report.schema import ISSUES, Report

MOST_PICTURES = 2000
_MOST_TYPICAL = 600
_TYPICAL_A_CLASS = 3
_MOST_OF_A_GROUP = 12
_MOST_FAULTS = 300
_COPY_ISSUES = ("duplicate", "conflict", "leak")


@dataclass(frozen=True)
class View:
    """A list of cards. Each item of `sets` is one row, or copies that stand side by side."""

    name: str
    sets: list[list[int]]
    total: int


@dataclass(frozen=True)
class Gallery:
    views: list[View]
    typical: dict[str, list[int]]

    @property
    def rows(self) -> list[int]:
        return sorted({row for view in self.views for rows in view.sets for row in rows})


def choose_gallery(report: Report, budget: int = MOST_PICTURES) -> Gallery:
    """Take the worst of each kind of finding in turn, so that no kind crowds out the others."""
    candidates = {issue: _worst_sets(report, issue) for issue in ISSUES}
    candidates["unlabeled"] = [[row] for row in _rows_with(report, "unlabeled")]
    typical = _typical(report)
    shown = set(chain.from_iterable(typical.values()))
    for rows in chain.from_iterable(zip_longest(*candidates.values(), fillvalue=[])):
        if len(shown) + _MOST_OF_A_GROUP > budget:
            break
        shown.update(rows[:_MOST_OF_A_GROUP])
    views = []
    for name, sets in candidates.items():
        cut = (rows[:_MOST_OF_A_GROUP] for rows in sets)
        views.append(View(name, [*filter(shown.issuperset, cut)], sum(map(len, sets))))
    faults = _rows_with(report, "unreadable", "missing")
    views.append(View("unreadable", [[row] for row in faults[:_MOST_FAULTS]], len(faults)))
    return Gallery([view for view in views if view.total], typical)


def _rows_with(report: Report, *statuses: str) -> list[int]:
    return np.flatnonzero(report.with_status(*statuses)).tolist()


def _worst_sets(report: Report, issue: str) -> list[list[int]]:
    flagged = report.with_issue(issue)
    if issue not in _COPY_ISSUES:
        return [[row] for row in report.worst_first(flagged).tolist()]
    issues = report.texts("issues")
    groups = [rows for rows in report.copy_groups() if flagged[rows[0]]]
    return sorted(groups, key=lambda rows: -sum(kind in issues[rows[0]] for kind in _COPY_ISSUES))


def _typical(report: Report) -> dict[str, list[int]]:
    """The best-fitting images of the classes that suspects are labelled as or taken for."""
    labels, suggested, issues = map(report.texts, ("label", "suggested_label", "issues"))
    doubted = report.worst_first(report.suspects() | report.with_status("unlabeled"))
    names = dict.fromkeys(name for row in doubted for name in (labels[row], suggested[row]) if name)
    wanted = set(list(names)[: _MOST_TYPICAL // _TYPICAL_A_CLASS])
    typical: dict[str, list[int]] = defaultdict(list)
    selected = np.flatnonzero(report.texts("selected"))
    for row in selected[np.argsort(report.numbers("loss")[selected], kind="stable")].tolist():
        label = labels[row]
        if label in wanted and not issues[row] and len(typical[label]) < _TYPICAL_A_CLASS:
            typical[label].append(row)
    return typical
