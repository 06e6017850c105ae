"""What becomes of each sample, given a report and a reviewer's decisions."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.issues import KINDS
from cleanlab_lite.report.decisions import Decision
from cleanlab_lite.report.matching import UNSCANNED
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import OnSuspect

MIN_RELABEL_PROB = 0.8


@dataclass
class CleaningPlan:
    """Each row's label and weight. A weight of 0 drops it. `reasons` explain every change."""

    labels: list[str | None]
    weights: Floats
    reasons: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def drop(self, row: int, reason: str) -> None:
        self.weights[row], self.reasons[row] = 0, reason

    def relabel(self, row: int, label: str | None, reason: str) -> None:
        self.labels[row], self.weights[row], self.reasons[row] = label, 1, reason


def plan_cleaning(
    report: Report, decisions: dict[int, Decision], on_suspect: OnSuspect, threshold: float | None
) -> CleaningPlan:
    """Decide each row's label and weight.

    Validation and test rows change only by a decision, since dropping hard ones inflates accuracy.
    """
    labels, status = report.texts("label"), report.texts("status")
    suggested, suggested_prob = report.texts("suggested_label"), report.texts("suggested_prob")
    plan = CleaningPlan(list(labels), np.ones(len(report)))
    spared = held_out(report.texts("split")) & (report.command == "scan")
    training = ~spared & report.with_status("ok")
    if on_suspect == "weight":
        plan.weights[training] = report.numbers("inlier_prob")[training]
    elif on_suspect != "keep":
        may_relabel = on_suspect == "relabel" and report.reliability in (None, "good")
        off_topic = report.with_issue(*(k.name for k in KINDS if k.action == "drop_if_suspect"))
        suspects = np.flatnonzero(report.suspects(threshold) & training).tolist()
        for row in suspects:
            sure = suggested[row] != labels[row] and (suggested_prob[row] or 0) >= MIN_RELABEL_PROB
            if may_relabel and sure and not off_topic[row]:
                plan.relabel(row, suggested[row], "suspect")
            else:
                plan.drop(
                    row, "suspect: off-topic" if off_topic[row] and labels[row] else "suspect"
                )
        if on_suspect == "relabel" and not may_relabel and suspects:
            plan.warnings.append(
                f"The scan's reliability is '{report.reliability}', so suspects are dropped, not "
                "relabelled. To relabel some, review them and give --decisions."
            )
    if report.reliability == "none":
        plan.warnings.append("The scan could not score the labels, so wrong ones remain.")
    for kind in (kind for kind in KINDS if kind.action == "drop"):
        for row in np.flatnonzero(report.with_issue(kind.name) & training).tolist():
            plan.drop(row, kind.name)
    for row in np.flatnonzero(~report.with_status("ok")).tolist():
        plan.drop(row, status[row])
    for row, decision in decisions.items():
        has_pixels = status[row] in ("ok", "unlabeled", UNSCANNED)
        label = decision.label or labels[row]
        if decision.action == "drop":
            plan.drop(row, "decision")
        elif has_pixels and (label or report.command == "gan"):
            plan.relabel(row, label, "decision")
    return plan


def drop_copies(
    plan: CleaningPlan,
    report: Report,
    decisions: dict[int, Decision],
    areas: Callable[[list[int]], dict[int, int]],
) -> None:
    """Leave one training copy of each picture, or none if a validation or test split has it.

    A row that a reviewer kept stays. Otherwise the most probable label wins, then the largest.
    """
    copies = report.with_issue(*(kind.name for kind in KINDS if kind.action == "keep_one"))
    groups = [[r for r in rows if plan.weights[r] and copies[r]] for rows in report.copy_groups()]
    area = areas([row for rows in groups if len(rows) > 1 for row in rows])
    is_held_out = held_out(report.texts("split"))
    ids, inlier_prob = report.texts("id"), report.numbers("inlier_prob")
    for rows in (rows for rows in groups if len(rows) > 1):
        staying = [row for row in rows if is_held_out[row] or row in decisions]
        if not staying:
            likeliest = plan.labels[max(rows, key=lambda row: inlier_prob[row])]
            staying = [max((r for r in rows if plan.labels[r] == likeliest), key=area.__getitem__)]
        kept = max(staying, key=lambda row: bool(is_held_out[row]))
        for row in set(rows) - set(staying):
            same = plan.labels[row] == plan.labels[kept]
            issue = "leak" if is_held_out[kept] else "duplicate" if same else "conflict"
            plan.drop(row, f"{issue}: {ids[kept]} is kept")
