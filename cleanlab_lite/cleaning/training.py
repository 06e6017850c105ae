"""The label and the weight with which each row is trained on."""

import numpy as np

from cleanlab_lite.arrays import Floats, first_equal
from cleanlab_lite.cleaning.duplicates import leaked_rows
from cleanlab_lite.cleaning.plan import CleaningPlan, default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import CleaningConfig


def drop_relabelled_leaks(plan: CleaningPlan) -> None:
    """A relabel keeps a leaked file in an export, but not in training."""
    for row in leaked_rows(plan):
        if plan.weights[row] and plan.labels[row] != plan.given[row]:
            plan.drop(row, "leak: a held-out split has its image or its group")


def training_weights(plan: CleaningPlan) -> Floats:
    """Duplicates that are kept share one row's weight, so that each image counts once."""
    report = plan.report
    used = (plan.weights > 0) & ~plan.held_out & report.with_status("ok", "unlabeled")
    if report.task.is_labelled:
        used &= [label is not None for label in plan.labels]
    images = report.texts("copy_group" if report.task.one_row_per_image else "sha256")
    keys = zip(images, plan.labels, used.tolist(), strict=True)
    first = first_equal((image, label) if image and uses else None for image, label, uses in keys)
    return plan.weights * used / np.bincount(first)[first]


def with_final_labels(report: Report, decisions: Decisions) -> Report:
    """Fill `final_label` and `weight`, as `train` with no options would use them."""
    plan = default_export(report, decisions, config=CleaningConfig())
    drop_relabelled_leaks(plan)
    labels = plan.labels if report.task.labels_rows else [None] * len(report)
    return report.with_columns({"final_label": labels, "weight": training_weights(plan)})
