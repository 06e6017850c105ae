"""Give unlabeled images their suggested labels."""

import numpy as np

from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import CleaningConfig, ExportCleaningConfig
from cleanlab_lite.text import plural


def suggested_labels(
    report: Report, decisions: Decisions, config: CleaningConfig
) -> dict[int, str]:
    """By row. An export takes them if asked, and `train` if the set has no label of its own."""
    is_wanted = (
        config.label_unlabeled
        if isinstance(config, ExportCleaningConfig)
        else not report.class_sizes
    )
    if not is_wanted:
        return {}
    rows = np.flatnonzero(report.sure_suggestions & ~report.held_out).tolist()
    return {row: report.texts("suggested_label")[row] for row in rows if row not in decisions}


def label_unlabeled(plan: CleaningPlan) -> None:
    """A row that was held out when it was scanned changes only by a decision."""
    report = plan.scanned or plan.report
    labels = suggested_labels(report, plan.decisions, plan.config)
    plan.usable = plan.usable | mark(labels, len(report))
    for row, label in labels.items():
        plan.relabel(row, label, f"suggested: {report.texts('suggested_prob')[row]:.0%} sure")
    if plan.held_out[[*labels]].any():
        plan.warnings.append(
            "Some held-out labels are ilfb's suggestions, which flatters any model's accuracy. "
            "Check those by eye."
        )
    waiting = report.with_status("unlabeled") & ~mark([*labels, *plan.decisions], len(report))
    is_asked = isinstance(plan.config, ExportCleaningConfig) and plan.config.label_unlabeled
    if is_asked and waiting.any():
        plan.warnings.append(f"{plural(int(waiting.sum()), 'image')} get no label, {_why(report)}")
    elif report.has_first_labels and (sure := int(np.sum(waiting & report.sure_suggestions))):
        plan.warnings.append(
            f"{plural(sure, 'unlabeled image')} have a sure suggestion, which is not used. "
            "ilfb export --label-unlabeled gives it to them."
        )


def _why(report: Report) -> str:
    if not report.trusts_suggestions:
        return f"since the scan's reliability is '{report.reliability}'. Label them in ilfb review."
    return "since they are unsure, off-topic or held out. Label them in ilfb review."
