"""Choose the samples that the page shows, within a fixed budget of pictures."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from cleanlab_lite.issues import KINDS, Finding, IssueKind, Issues
from cleanlab_lite.report.schema import Report

MAX_PICTURES = 2000
_MAX_TYPICAL = 600
_TYPICAL_PER_CLASS = 3
_MAX_PER_GROUP = 12
_MAX_FAULTS = 300
_DOUBTFUL = 50


@dataclass(frozen=True)
class View:
    """A list of cards. Each item of `sets` is one row, or copies that stand side by side."""

    name: str
    title: str
    sets: list[list[int]]
    total: int


@dataclass(frozen=True)
class Gallery:
    views: list[View]
    typical: dict[str, list[int]]

    @property
    def rows(self) -> list[int]:
        return sorted({row for view in self.views for rows in view.sets for row in rows})


def choose_gallery(report: Report, issues: Issues, budget: int = MAX_PICTURES) -> Gallery:
    """Take the worst of each kind of finding in turn, so that no kind crowds out the others."""
    candidates = {kind.name: _worst_sets(report, kind, issues[kind.name]) for kind in KINDS}
    if report.command == "scan":
        candidates["doubtful"] = [[row] for row in report.most_doubtful(_DOUBTFUL).tolist()]
    candidates["unlabeled"] = [[row] for row in _rows_with(report, "unlabeled")]
    typical = _typical(report)
    shown = set(chain.from_iterable(typical.values()))
    for rows in chain.from_iterable(zip_longest(*candidates.values(), fillvalue=[])):
        if len(shown) + _MAX_PER_GROUP > budget:
            break
        shown.update(rows[:_MAX_PER_GROUP])
    views, titles = (
        [],
        {kind.name: kind.title for kind in KINDS} | {"doubtful": "Next most doubtful"},
    )
    for name, sets in candidates.items():
        cut = (rows[:_MAX_PER_GROUP] for rows in sets)
        title = titles.get(name, name.title())
        views.append(View(name, title, [*filter(shown.issuperset, cut)], sum(map(len, sets))))
    faults = _rows_with(report, "unreadable", "missing")
    views.append(View("unreadable", "Unreadable", [[r] for r in faults[:_MAX_FAULTS]], len(faults)))
    return Gallery([view for view in views if view.total], typical)


def _rows_with(report: Report, *statuses: str) -> list[int]:
    return np.flatnonzero(report.with_status(*statuses)).tolist()


def _worst_sets(report: Report, kind: IssueKind, found: dict[int, Finding]) -> list[list[int]]:
    if kind.grouped_by:
        sets = [rows for rows in report.groups(kind.grouped_by) if rows[0] in found]
    else:
        sets = [[row] for row in report.worst_first(report.with_issue(kind.name)).tolist()]
    return sorted(sets, key=lambda rows: found[rows[0]].score)


def _typical(report: Report) -> dict[str, list[int]]:
    """The best-fitting images of the classes that suspects are labelled as or taken for."""
    labels, suggested, issues = map(report.texts, ("label", "suggested_label", "issues"))
    doubted = report.worst_first(report.suspects() | report.with_status("unlabeled"))
    names = dict.fromkeys(name for row in doubted for name in (labels[row], suggested[row]) if name)
    wanted = set(list(names)[: _MAX_TYPICAL // _TYPICAL_PER_CLASS])
    typical: dict[str, list[int]] = defaultdict(list)
    selected = np.flatnonzero(report.texts("selected"))
    for row in selected[np.argsort(report.numbers("loss")[selected], kind="stable")].tolist():
        label = labels[row]
        if label in wanted and not issues[row] and len(typical[label]) < _TYPICAL_PER_CLASS:
            typical[label].append(row)
    return typical
