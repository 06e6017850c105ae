"""The lists of rows that the review page offers, and the card that it shows for a row."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.issues import KINDS, IssueKind, Issues
from cleanlab_lite.report.cleaning.rules import default_export
from cleanlab_lite.report.decisions.decision import Decisions
from cleanlab_lite.report.decisions.withdrawal import before_decisions
from cleanlab_lite.report.open_findings import open_rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import confusions

_TYPICAL_PER_CLASS = 3
_EXAMPLES_PER_CLUSTER = 12
_DOUBTFUL = 100
_CARD_COLUMNS = (
    *("id", "sha256", "label", "split", "status", "inlier_prob", "suspect", "issues"),
    *("suggested_label", "suggested_prob", "detail", "copy_group", "cluster"),
    *("image_id", "box", "labels", "suggested_labels"),
)


@dataclass(frozen=True)
class View:
    """`rows` in the order of review. Those that share a number in `sets` stand side by side."""

    name: str
    title: str
    rows: Ints
    sets: Ints
    total: int

    @property
    def outline(self) -> dict[str, Any]:
        """For the view's button. An issue's note gives the name by which options know it.

        `keep` is what the key K records: that the file stays, or only that its label is right.
        """
        kinds = [kind for kind in KINDS if kind.name == self.name]
        note = "".join(f"{kind.note} The report calls this issue '{kind.name}'." for kind in kinds)
        outline = {"name": self.name, "title": self.title, "total": self.total}
        is_about_files = any(k.grouped_by or k.about == "picture" for k in kinds)
        return outline | {"note": note.strip(), "keep": "keep" if is_about_files else "confirm"}

    @classmethod
    def of(cls, name: str, title: str, rows: Ints) -> "View":
        return cls(name, title, rows, np.arange(len(rows)), len(rows))

    def split(self, places: Ints) -> list[list[int]]:
        """The rows at the rising `places`, set by set."""
        starts = np.flatnonzero(np.diff(self.sets[places], prepend=-1))
        return [rows.tolist() for rows in np.split(self.rows[places], starts)[1:]]


@dataclass(frozen=True)
class PageData:
    """With the scan's `issues`, each kind's view is sorted by that kind's own score."""

    report: Report
    decisions: Decisions
    """Those that the report took as true."""
    issues: Issues | None = None

    @cached_property
    def views(self) -> list[View]:
        report, decisions = self.report, self.decisions
        views = [self._kind_view(kind, open_rows(report, kind, decisions)) for kind in KINDS]
        title = "Next most doubtful" if report.command == "scan" else "Least typical"
        views.append(View.of("doubtful", title, report.most_doubtful(_DOUBTFUL)))
        unscored = report.with_status("ok") & np.isnan(report.numbers("inlier_prob"))
        views.append(View.of("unscored", "Not scored", report.worst_first(unscored)))
        broken = report.with_issue("broken_box")
        for name, statuses in (
            ("unlabeled", ["unlabeled"]),
            ("unreadable", ["unreadable", "missing"]),
        ):
            rows = np.flatnonzero(report.with_status(*statuses) & ~report.decided & ~broken)
            title = "No boxes" if report.has_boxes and name == "unlabeled" else name.title()
            views.append(View.of(name, title, rows))
        views.append(
            View.of(
                "all",
                "All rows" if report.has_boxes else "All images",
                report.worst_first(np.ones(len(report), bool)),
            )
        )
        return [view for view in views if view.total]

    @cached_property
    def exported(self) -> Mask:
        """The rows that an export with no options and no further decisions would write."""
        return default_export(self.report, self.decisions).weights > 0

    @cached_property
    def typical(self) -> dict[str, list[int]]:
        """The best-fitting images of each class."""
        report, typical = self.report, dict[str, list[int]]()
        plain = report.table["selected"].to_numpy() & ~report.with_issue(*(k.name for k in KINDS))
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
        cards = self._unaided.table.take(np.array(rows, int)).select(_CARD_COLUMNS).to_pylist()
        tested = held_out(card["split"] for card in cards).tolist()
        return [
            card | {"row": row, "held_out": is_tested, "exported": bool(self.exported[row])}
            for card, row, is_tested in zip(cards, rows, tested, strict=True)
        ]

    def siblings(self, row: int) -> dict[str, Any]:
        """For a card that stands for a whole picture of a detection set: all of its rows."""
        if not self.report.has_boxes:
            return {}
        rows = np.flatnonzero(self.report.picture_numbers == self.report.picture_numbers[row])
        return {
            "siblings": self.report.table.take(rows).select(["id", "sha256", "label"]).to_pylist()
        }

    def members(self, cluster: int) -> list[dict[str, Any]]:
        """Short cards, for deciding on a whole cluster."""
        names = ("id", "sha256", "suspect", "copy_group", "exported")
        return [{n: card[n] for n in names} for card in self.cards(self.clusters[cluster].tolist())]

    def outline(self) -> dict[str, Any]:
        """What the page needs before it asks for any rows."""
        pairs = confusions(self.report)
        return {
            "has_boxes": self.report.has_boxes,
            "has_votes": self.report.has_votes,
            "multi_label": self.report.multi_label,
            "classes": sorted(self.report.class_sizes),
            "views": [view.outline for view in self.views],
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

    def _kind_view(self, kind: IssueKind, found: Mask) -> View:
        title = "Rejected" if (self.report.command, kind.name) == ("gan", "outlier") else kind.title
        if not kind.grouped_by:
            rows = self.report.worst_first(found)
            if kind.about == "votes":
                rows = rows[np.argsort(self.report.numbers("suggested_prob")[rows], kind="stable")]
            scores = [self.issues[kind.name][row].score for row in rows] if self.issues else []
            return View.of(
                kind.name, title, rows[np.argsort(scores, kind="stable")] if scores else rows
            )
        groups = self.report.groups("duplicate_group") if found.any() else []
        alone = found & self.report.table["duplicate_group"].is_null().to_numpy()
        groups += [[row] for row in np.flatnonzero(alone).tolist()]  # Leaks by --group-column.
        numbers = self.report.picture_numbers  # The first row of a picture stands for it.
        groups = [
            [r for r in rows if r == rows[0] or numbers[r] != numbers[r - 1]]
            for rows in groups
            if found[rows].any()
        ]
        groups.sort(key=len, reverse=True)
        sets = np.repeat(np.arange(len(groups)), [*map(len, groups)])
        rows = np.fromiter(chain.from_iterable(groups), int)
        return View(kind.name, title, rows, sets, len(set(numbers[found])))
