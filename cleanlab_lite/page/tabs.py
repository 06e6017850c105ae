"""The review page's tabs, each a list of rows, and the card that it shows for a row."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import open_rows
from cleanlab_lite.decisions.withdrawal import before_decisions
from cleanlab_lite.report.issues import IssueKind, Issues
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import confusions
from cleanlab_lite.splits import held_out

_TYPICAL_PER_CLASS = 3
_EXAMPLES_PER_CLUSTER = 12
_DOUBTFUL = 100
_CARD_COLUMNS = (
    *("id", "sha256", "label", "split", "status", "inlier_prob", "suspect", "issues"),
    *("suggested_label", "suggested_prob", "detail", "copy_group", "cluster"),
)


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
        kind, outline = self.kind, {"name": self.name, "title": self.title, "total": self.total}
        note = f"{kind.note} The report calls this issue '{kind.name}'.".strip() if kind else ""
        is_about_files = kind and (kind.grouped_by or kind.of_image)
        return outline | {"note": note, "keep": "keep" if is_about_files else "confirm"}

    @classmethod
    def of(cls, name: str, title: str, rows: Ints, kind: IssueKind | None = None) -> "Tab":
        return cls(name, title, rows, np.arange(len(rows)), len(rows), kind)

    def split(self, places: Ints) -> list[list[int]]:
        """The rows at the rising `places`, set by set."""
        starts = np.flatnonzero(np.diff(self.sets[places], prepend=-1))
        return [rows.tolist() for rows in np.split(self.rows[places], starts)[1:]]


@dataclass(frozen=True)
class PageData:
    """With the scan's `issues`, each kind's tab is sorted by that kind's own score."""

    report: Report
    decisions: Decisions
    """Those that the report took as true."""
    issues: Issues | None = None

    @cached_property
    def tabs(self) -> list[Tab]:
        report, kinds = self.report, self.report.task.issue_kinds
        unscored = report.with_status("ok") & np.isnan(report.numbers("inlier_prob"))
        unreadable = report.with_status("unreadable", "missing")
        # A row that is dropped for an issue is shown under that issue alone.
        left = ~report.decided & ~report.with_issue(*(k.name for k in kinds if k.action == "drop"))
        others = (
            ("doubtful", "Next most doubtful", report.most_doubtful(_DOUBTFUL)),
            ("unscored", "Not scored", report.worst_first(unscored)),
            ("unlabeled", "Unlabeled", np.flatnonzero(report.with_status("unlabeled") & left)),
            ("unreadable", "Unreadable", np.flatnonzero(unreadable & left)),
            ("all", "All images", report.worst_first(np.ones(len(report), bool))),
        )
        tabs = [self._kind_tab(kind, open_rows(report, kind, self.decisions)) for kind in kinds]
        tabs += [Tab.of(name, report.task.word(title), rows) for name, title, rows in others]
        return [tab for tab in tabs if tab.total]

    @cached_property
    def exported(self) -> Mask:
        """The rows that an export with no options and no further decisions would write."""
        return default_export(self.report, self.decisions).weights > 0

    @cached_property
    def typical(self) -> dict[str, list[int]]:
        """The best-fitting images of each class."""
        report, typical = self.report, dict[str, list[int]]()
        has_issue = report.with_issue(*(kind.name for kind in report.task.issue_kinds))
        plain = report.table["selected"].to_numpy() & ~has_issue
        labels = report.texts("label")
        for row in np.flatnonzero(plain)[np.argsort(report.numbers("loss")[plain])].tolist():
            for name in report.names_in(labels[row]):
                if len(own := typical.setdefault(name, [])) < _TYPICAL_PER_CLASS:
                    own.append(row)
        return typical

    @cached_property
    def clusters(self) -> dict[int, Ints]:
        """The rows of each cluster of a corpus, with the most rejected cluster first."""
        numbers, rejected = self.report.numbers("cluster"), self.report.suspects()
        rng, found = np.random.default_rng(0), np.unique(numbers[~np.isnan(numbers)])
        members = {int(n): rng.permutation(np.flatnonzero(numbers == n)) for n in found}
        return dict(sorted(members.items(), key=lambda item: -rejected[item[1]].mean()))

    def examples(self, cluster: int) -> list[int]:
        return self.clusters[cluster][:_EXAMPLES_PER_CLUSTER].tolist()

    def cards(self, rows: list[int]) -> list[dict[str, Any]]:
        columns = [*_CARD_COLUMNS, *self.report.task.column_types]
        cards = self._unaided.table.take(np.array(rows, int)).select(columns).to_pylist()
        tested = held_out(card["split"] for card in cards).tolist()
        return [
            card | {"row": row, "held_out": is_tested, "exported": bool(self.exported[row])}
            for card, row, is_tested in zip(cards, rows, tested, strict=True)
        ]

    def siblings(self, row: int) -> dict[str, Any]:
        """For a card that stands for a whole image of several rows: all of its rows."""
        if self.report.task.one_row_per_image:
            return {}
        rows = np.flatnonzero(self.report.image_numbers == self.report.image_numbers[row])
        table = self.report.table.take(rows).select(["id", "sha256", "label"])
        return {"siblings": table.to_pylist()}

    def members(self, cluster: int) -> list[dict[str, Any]]:
        """Short cards, for deciding on a whole cluster."""
        names = ("id", "sha256", "suspect", "copy_group", "exported")
        return [{n: card[n] for n in names} for card in self.cards(self.clusters[cluster].tolist())]

    def outline(self) -> dict[str, Any]:
        """What the page needs before it asks for any rows."""
        pairs = confusions(self.report)
        return {
            "classes": sorted(self.report.class_sizes),
            "views": [tab.outline for tab in self.tabs],
            "pairs": [(*pair, count) for pair, count in pairs.most_common(200)],
            "clusters": [
                {"number": number, "size": len(rows), "examples": self.examples(number)}
                | {"kept": int(np.sum(~self.report.suspects()[rows]))}
                for number, rows in self.clusters.items()
            ],
        }

    @cached_property
    def _unaided(self) -> Report:
        """A decided row's card shows the model's own scores, which hold again if it is cleared."""
        return before_decisions(self.report, self.report.decided)

    def _kind_tab(self, kind: IssueKind, found: Mask) -> Tab:
        if not kind.grouped_by:
            rows = self.report.worst_first(found)
            if kind.sort_by:
                rows = rows[np.argsort(self.report.numbers(kind.sort_by)[rows], kind="stable")]
            scores = [self.issues[kind.name][row].score for row in rows] if self.issues else []
            rows = rows[np.argsort(scores, kind="stable")] if scores else rows
            return Tab.of(kind.name, kind.title, rows, kind)
        groups = self.report.groups("duplicate_group") if found.any() else []
        alone = found & self.report.table["duplicate_group"].is_null().to_numpy()
        groups += [[row] for row in np.flatnonzero(alone).tolist()]  # Leaks by --group-column.
        numbers = self.report.image_numbers  # The first row of an image stands for it.
        groups = [
            [r for r in rows if r == rows[0] or numbers[r] != numbers[r - 1]]
            for rows in groups
            if found[rows].any()
        ]
        groups.sort(key=len, reverse=True)
        sets = np.repeat(np.arange(len(groups)), [*map(len, groups)])
        rows = np.fromiter(chain.from_iterable(groups), int)
        return Tab(kind.name, kind.title, rows, sets, len(set(numbers[found])), kind)
