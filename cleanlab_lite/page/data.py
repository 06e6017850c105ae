"""What the review page shows of a report: its tabs, its cards and its examples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Ints
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.withdrawal import before_decisions
from cleanlab_lite.images.images import Overlay
from cleanlab_lite.page.tabs import UNLABELED, IssueScores, Tab, make_tabs
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.set_issues import MAX_SHOWN
from cleanlab_lite.report.summary import confused_rows

Card = dict[str, Any]

_TYPICAL_PER_CLASS = 3
_EXAMPLES_PER_CLUSTER = 12
_MAX_PAIRS = 200
_CARD_COLUMNS = (
    *("id", "sha256", "label", "split", "status", "inlier_prob", "suspect", "issues"),
    *("suggested_label", "suggested_prob", "detail", "cluster", "new", "neighbours"),
)


@dataclass(frozen=True)
class PageData:
    report: Report
    decisions: Decisions
    """Those that the report took as true."""
    keep_unlabeled: bool
    """Whether an export with no options has a place for an image with no label."""
    issues: IssueScores | None = None

    @cached_property
    def tabs(self) -> list[Tab]:
        return make_tabs(self.report, self.decisions, self.issues)

    @cached_property
    def unaided(self) -> Report:
        """A decided row's card shows the model's own scores, which hold again if it is cleared."""
        return before_decisions(self.report, self.report.decided)

    @cached_property
    def typical(self) -> dict[str, list[int]]:
        """The best-fitting images of each class, or else its surest suggestions."""
        report, typical = self.report, dict[str, list[int]]()
        has_issue = report.with_issue(*(kind.name for kind in report.task.issue_kinds))
        plain = report.table["selected"].to_numpy() & ~has_issue
        labels = report.texts("label")
        for row in np.flatnonzero(plain)[np.argsort(report.numbers("loss")[plain])].tolist():
            for name in report.names_in(labels[row]):
                if len(own := typical.setdefault(name, [])) < _TYPICAL_PER_CLASS:
                    own.append(row)
        surest = {name: rows for (label, name), rows in self.pairs.items() if not label}
        return {name: rows[:_TYPICAL_PER_CLASS].tolist() for name, rows in surest.items()} | typical

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Ints]:
        """The suspects of each label and suggested label, with the commonest pair first.

        Under the label "", the unlabeled rows of each suggested label follow.
        """
        report, unlabeled = self.report, defaultdict[tuple[str, str], list[int]](list)
        tab = next((tab for tab in self.tabs if tab.name == UNLABELED), None)
        if tab is not None and report.task.has_confusions:
            for row in tab.rows[~report.with_issue("outlier")[tab.rows]].tolist():
                if suggested := report.texts("suggested_label")[row]:
                    unlabeled["", suggested].append(row)
        return {
            pair: np.array(rows)
            for found in (confused_rows(report), unlabeled)
            for pair, rows in sorted(found.items(), key=lambda item: -len(item[1]))[:_MAX_PAIRS]
        }

    @cached_property
    def clusters(self) -> dict[int, Ints]:
        """The rows of each cluster of a corpus, with the most rejected cluster first."""
        numbers, rejected = self.report.numbers("cluster"), self.report.suspects()
        rng, found = np.random.default_rng(0), np.unique(numbers[~np.isnan(numbers)])
        members = {int(n): rng.permutation(np.flatnonzero(numbers == n)) for n in found}
        return dict(sorted(members.items(), key=lambda item: -rejected[item[1]].mean()))

    def examples(self, cluster: int) -> list[int]:
        """Rejected and kept images in their proportion, with one of each if there are any."""
        rows = self.clusters[cluster]
        rows = rows[np.argsort(~self.report.suspects()[rows], kind="stable")]
        places = np.linspace(0, len(rows) - 1, min(len(rows), _EXAMPLES_PER_CLUSTER))
        return rows[places.round().astype(int)].tolist()

    @property
    def set_issue_examples(self) -> list[int]:
        shown = self.report.set_issues[:MAX_SHOWN]
        return [row for each in shown for rows in each.examples.values() for row in rows]

    def cards(self, rows: Sequence[int]) -> list[Card]:
        report, further = self.report, self.report.task.column_types.items()
        columns = [*_CARD_COLUMNS, *(name for name, kind in further if kind != pa.binary())]
        cards = self.unaided.table.take(np.array(rows, int)).select(columns).to_pylist()
        for card, row in zip(cards, rows, strict=True):
            card |= {"row": row, "image": int(report.image_numbers[row])}
            card |= {"held_out": bool(report.held_out[row]), **self._task_fields.get(row, {})}
            hashes = card["neighbours"] if "outlier" in card["issues"] else None
            card["neighbours"] = [self._neighbour(digest) for digest in hashes or ()]
        return cards

    def rows_of_image(self, row: int) -> list[int]:
        return np.flatnonzero(self.report.image_numbers == self.report.image_numbers[row]).tolist()

    def siblings(self, row: int) -> Card:
        """For a card that stands for a whole image of several rows: all of its rows."""
        if self.report.task.one_row_per_image:
            return {}
        return {"siblings": self.short_cards(self.rows_of_image(row))}

    def short_cards(self, rows: Sequence[int]) -> list[Card]:
        """They have what a decision on the rows needs."""
        table = self.report.table.take(np.array(rows, int)).select(["id", "sha256", "label"])
        return [card | {"row": row} for card, row in zip(table.to_pylist(), rows, strict=True)]

    def outlines(self, row: int, overlay: Overlay | None) -> dict[int, Any]:
        """Where each row of this row's image lies. Empty if the image has other rows by now."""
        rows, found = self.rows_of_image(row), overlay.outlines if overlay else ()
        corners = (each for each, _ in found)
        return dict(zip(rows, corners, strict=True)) if len(rows) == len(found) else {}

    def outline(self) -> dict[str, Any]:
        """What the page needs before it asks for any rows."""
        rejected = self.report.suspects()
        return {
            "classes": sorted(self.report.classes),
            "takes_labels": self.report.task.is_labelled and self.report.task.labels_rows,
            "first_labels": self.report.has_first_labels,
            "views": [tab.outline for tab in self.tabs],
            "set_issues": [[*each.examples.items()] for each in self.report.set_issues[:MAX_SHOWN]],
            "new": int(self.report.new.sum()),
            "clusters": [
                {"number": number, "size": len(rows), "rejected": int(rejected[rows].sum())}
                | {"examples": [(row, bool(rejected[row])) for row in self.examples(number)]}
                for number, rows in self.clusters.items()
            ],
        }

    @cached_property
    def _task_fields(self) -> Mapping[int, Mapping[str, Any]]:
        return self.report.task.card_fields(self.report)

    @cached_property
    def _row_with_hash(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self.report.texts("sha256"))}

    def _neighbour(self, digest: str) -> Card:
        row = self._row_with_hash[digest]
        label, issues = (self.report.table[name][row].as_py() for name in ("label", "issues"))
        return {"row": row, "label": label, "off_topic": "outlier" in issues}
