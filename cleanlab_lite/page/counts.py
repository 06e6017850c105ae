"""What a report and some decisions add up to: what is left to review, and what export will do."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.cleaning.classes import count_images
from cleanlab_lite.cleaning.plan import CleaningPlan, default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.page.data import PageData


@dataclass(frozen=True)
class Counts:
    page: PageData
    decisions: Decisions

    @cached_property
    def decided(self) -> Mask:
        return mark(self.decisions, len(self.page.report))

    @cached_property
    def plan(self) -> CleaningPlan:
        """That of an export with no options."""
        return default_export(self.page.report, self.decisions, self.page.keep_unlabeled)

    @cached_property
    def open_rows(self) -> dict[str, Mask]:
        """By the name of their tab."""
        report, tabs = self.page.report, self.page.tabs
        return {tab.name: tab.open_rows(report, self.decisions, self.decided) for tab in tabs}

    def left(self, among: Mask | bool = True) -> dict[str, Any]:
        """What waits for a decision, of the rows `among`. Duplicates count by their images."""
        page, undecided = self.page, ~self.decided & among
        numbers, tabs = page.report.image_numbers, {}
        for tab in page.tabs:
            rows = np.flatnonzero(self.open_rows[tab.name] & among)
            tabs[tab.name] = len(np.unique(numbers[rows]) if tab.grouped else rows)
        return {
            "open": int(np.sum(page.report.suspects() & undecided)),
            "tabs": tabs,
            "pairs": [(*pair, int(undecided[rows].sum())) for pair, rows in page.pairs.items()],
        }

    @cached_property
    def totals(self) -> dict[str, Any]:
        plan, written = self.plan, self.plan.written
        changed = [x for x in plan.changes() if not x.new_label or x.new_label != plan.given[x.row]]
        return {
            "decided": len(self.decisions),
            "written": int(written.sum()),
            "images": count_images(plan),
            "relabelled": sum(each.new_label is not None for each in changed),
            "dropped": dict(Counter(each.kind for each in changed if each.new_label is None)),
            "kept": {
                number: int(written[rows].sum()) for number, rows in self.page.clusters.items()
            },
        }


def outcome(plan: CleaningPlan, row: int) -> dict[str, Any]:
    """Why the row is `dropped`, and whether its image is `gone` too. Or else its new label."""
    if plan.weights[row]:
        return {} if plan.labels[row] == plan.given[row] else {"new_label": plan.labels[row]}
    dropped = {"dropped": plan.reasons[row].partition(":")[0]}
    return dropped | {"gone": True} if row in plan.without_image else dropped
