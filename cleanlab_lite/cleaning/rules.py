"""The cleaning rules for suspects, issues and decisions.

Held-out rows change only by a decision, since dropping hard ones inflates accuracy.
"""

from collections.abc import Iterator

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.schema import SURE
from cleanlab_lite.settings import OnSuspect


class Suspects:
    """The `rows` under --on-suspect, the `flagged` ones, and those whose suggestion is `sure`."""

    def __init__(self, plan: CleaningPlan) -> None:
        report, keep = plan.report, plan.config.kinds_to_keep
        kinds = {kind.name for kind in report.task.issue_kinds if kind.action == "drop_if_suspect"}
        self.off_topic, self.suggested = report.with_issue(*kinds), report.texts("suggested_label")
        kept = np.where(self.off_topic, kinds <= keep, "label" in keep)
        self.rows = report.with_status("ok") & ~plan.held_out & ~kept
        self.flagged = report.suspects(plan.threshold) & self.rows
        pairs = zip(plan.given, self.suggested, strict=True)
        self.differs = np.array([new not in (old, None) for old, new in pairs])
        self.is_trusted = report.reliability in (None, "good")
        self.sure = self.rows & self.differs & ~self.off_topic & self.is_trusted
        self.sure &= report.numbers("suggested_prob") >= SURE

    def treat(self, plan: CleaningPlan, on_suspect: OnSuspect) -> None:
        if on_suspect == "weight":
            prob = plan.report.numbers("inlier_prob")
            plan.weights[self.rows] = np.nan_to_num(prob[self.rows], nan=1)
        if on_suspect in ("weight", "keep"):
            return
        for row in np.flatnonzero(self.flagged).tolist():
            if on_suspect == "relabel" and self.sure[row]:
                plan.relabel(row, self.suggested[row], "suspect")
            elif self.off_topic[row] and plan.given[row]:
                plan.drop(row, "suspect: off-topic")
            else:
                plan.drop(row, "suspect")
        if on_suspect == "relabel" and not self.is_trusted and self.flagged.any():
            plan.warnings.append(
                f"The scan's reliability is '{plan.report.reliability}', so suspects are dropped, "
                "not relabelled. To relabel some, review them."
            )


def treat_suspects(plan: CleaningPlan) -> None:
    """Apply --on-suspect. An off-topic image is never relabelled."""
    Suspects(plan).treat(plan, plan.on_suspect)


def drop_issues(plan: CleaningPlan) -> None:
    """Drop the unusable rows, and those with an issue that goes by default or by --drop."""
    for row, kind in _rows_with_unwanted_issues(plan):
        plan.drop(row, kind.name, kind.name in plan.config.kinds_to_drop)
    for row in np.flatnonzero(~plan.usable).tolist():
        plan.drop(row, plan.report.texts("status")[row])


def follow_decisions(plan: CleaningPlan, has_pixels: Mask | bool = True) -> None:
    """A decision on a label alone does not bring back a file that is dropped for its own issue."""
    report = plan.report
    unwanted = {row: kind.name for row, kind in _rows_with_unwanted_issues(plan) if kind.of_image}
    readable = report.with_status("ok", "unlabeled") & has_pixels
    for row, decision in plan.decisions.items():
        label = decision.label or plan.given[row]
        if decision.action == "drop":
            plan.drop(row, "decision", asked=True)
        elif not decision.keeps_file and row in unwanted:
            plan.drop(row, unwanted[row], asked=True)
        elif readable[row] and (label or not report.task.is_labelled):
            plan.relabel(row, label, "decision", asked=True)


def warn_of_what_stays(plan: CleaningPlan) -> None:
    if plan.held_out.all():
        plan.warnings.append("Every row is held out, so suspects and duplicates are kept.")
    if plan.report.reliability == "none" and not plan.report.has_first_labels:
        plan.warnings.append("The scan could not score the labels, so wrong ones remain.")
    unwanted = plan.report.with_issue(*plan.config.kinds_to_drop)
    if staying := int(np.sum(unwanted & plan.held_out & (plan.weights > 0))):
        plan.warnings.append(
            f"--drop leaves {staying:,} held-out rows, which change only by a decision."
        )


def unwanted_kinds(plan: CleaningPlan) -> list[IssueKind]:
    """Those that --drop names, and those that go by default unless --keep-issue names them."""
    drop, keep = plan.config.kinds_to_drop, plan.config.kinds_to_keep
    return [
        kind
        for kind in plan.report.task.issue_kinds
        if kind.name in drop or (kind.action == "drop" and kind.name not in keep)
    ]


def _rows_with_unwanted_issues(plan: CleaningPlan) -> Iterator[tuple[int, IssueKind]]:
    for kind in unwanted_kinds(plan):
        if not kind.grouped_by:
            for row in np.flatnonzero(plan.report.with_issue(kind.name) & ~plan.held_out).tolist():
                yield row, kind
