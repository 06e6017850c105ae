"""A cleaning plan. `export` writes its rows, and `train` trains on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import CleaningConfig, ExportCleaningConfig

Areas = Callable[[list[int]], Mapping[int, Any]]
"""Gives the number of pixels of each of some rows. Of duplicates, the largest stays."""


class Change(NamedTuple):
    """`new_label` is None if the row is dropped. `reason` is a kind, and perhaps `: detail`."""

    row: int
    new_label: str | None
    reason: str
    action: str
    """`dropped` or `relabelled`, and for a box also `added` or `adjusted`."""

    @property
    def kind(self) -> str:
        return self.reason.partition(":")[0]


@dataclass
class CleaningPlan:
    """Each row's label and weight. A weight of 0 drops it. `reasons` explain every change.

    It starts with every row kept, and the rules of the report's task change it.
    """

    report: Report
    decisions: Decisions
    config: CleaningConfig
    areas: Areas
    threshold: float | None = None
    keep_unlabeled: bool = False
    scanned: Report | None = None
    """The report with its own splits, if `report` has new ones."""

    def __post_init__(self) -> None:
        self.given: Sequence[str | None] = self.report.given
        self.labels, self.weights = list(self.given), np.ones(len(self.report))
        self.held_out = self.report.held_out
        self.on_suspect = self.config.on_suspect or self.report.task.on_suspect
        statuses = ("ok", "unlabeled") if self.keep_unlabeled else ("ok",)
        self.usable = self.report.with_status(*statuses)
        self.reasons: dict[int, str] = {}
        self.asked: set[int] = set()
        """The rows whose change the user asked for, by a decision or by --drop."""
        self.without_image: set[int] = set()
        """If rows are regions: the dropped rows whose image goes too."""
        self.adjusted: dict[int, Corners] = {}
        """If rows are regions: the new corners of some."""
        self.warnings: list[str] = []

    def apply_rules(self) -> Self:
        for rule in self.report.task.cleaning_rules:
            rule(self)
        return self

    @property
    def written(self) -> Mask:
        """The rows that stay, without the proposals that no one has accepted."""
        stays = self.weights > 0
        stays[[row for row in np.flatnonzero(self.report.proposed) if not self.labels[row]]] = False
        return stays

    def drop(self, row: int, reason: str, asked: bool = False) -> None:
        self.weights[row], self.reasons[row] = 0, reason
        if asked:
            self.asked.add(row)

    def relabel(self, row: int, label: str | None, reason: str, asked: bool = False) -> None:
        self.labels[row], self.weights[row], self.reasons[row] = label, 1, reason
        if asked:
            self.asked.add(row)

    def names(self, label: str | None) -> set[str]:
        return set(self.report.names_in(label))

    def changes(self) -> Iterator[Change]:
        for row, reason in sorted(self.reasons.items()):
            if not self.weights[row]:
                yield Change(row, None, reason, "dropped")
            elif row in self.adjusted:
                yield Change(row, self.labels[row], reason, "adjusted")
            elif self.labels[row] != self.given[row]:
                action = "added" if self.report.proposed[row] else "relabelled"
                yield Change(row, self.labels[row], reason, action)


def default_export(
    report: Report,
    decisions: Decisions,
    keep_unlabeled: bool = False,
    config: CleaningConfig | None = None,
    areas: Areas | None = None,
) -> CleaningPlan:
    """The plan of an export with no options but `config`, without reading the data.

    If the report lacks the images' areas, another one of some duplicates may stay.
    """

    def stored(rows: list[int]) -> dict[int, int]:
        return {row: report.texts("area")[row] or 0 for row in rows}

    config, areas = config or ExportCleaningConfig(), areas or stored
    return CleaningPlan(report, decisions, config, areas, None, keep_unlabeled).apply_rules()
