"""Make the cleaning plan. `export` writes its rows, and `train` trains on them."""

from collections.abc import Mapping

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.issues import KINDS
from cleanlab_lite.report.cleaning.boxes import drop_pictures, treat_boxes
from cleanlab_lite.report.cleaning.classes import class_warnings, rescue_emptied_classes
from cleanlab_lite.report.cleaning.copies import Areas, drop_copies, leak_warnings
from cleanlab_lite.report.cleaning.plan import CleaningPlan, Overrides
from cleanlab_lite.report.decisions.decision import Decision
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import CleaningConfig, ExportCleaningConfig, OnSuspect

MIN_RELABEL_PROB = 0.8


def plan_cleaning(
    report: Report,
    decisions: Mapping[int, Decision],
    config: CleaningConfig,
    threshold: float | None,
    areas: Areas,
    keep_unlabeled: bool = False,
) -> CleaningPlan:
    """Decide each row's label and weight.

    Held-out rows change only by a decision, since dropping hard ones inflates accuracy.
    """
    labels, status = report.texts("label"), report.texts("status")
    plan, overrides = CleaningPlan(labels, list(labels), np.ones(len(report))), Overrides.of(config)
    plan.multi_label = report.multi_label
    spared = held_out(report.texts("split"))
    usable = report.with_status("ok", *["unlabeled"] * keep_unlabeled)
    _treat_suspects(plan, report, usable & ~spared, config.on_suspect, threshold, overrides)
    unwanted: dict[int, str] = {}  # What --drop takes for something other than its label.
    for kind in (kind for kind in KINDS if not kind.grouped_by):
        asked = kind.name in overrides.drop
        if asked or (kind.action == "drop" and kind.name not in overrides.keep):
            for row in np.flatnonzero(report.with_issue(kind.name) & ~spared).tolist():
                plan.drop(row, kind.name, asked)
                unwanted |= {row: kind.name} if kind.about == "picture" else {}
    for row in np.flatnonzero(~usable).tolist():
        plan.drop(row, status[row])
    if report.has_boxes:
        treat_boxes(plan, report, overrides)
    for row, decision in decisions.items():
        has_pixels = status[row] in ("ok", "unlabeled")
        has_pixels &= not report.has_boxes or bool(report.texts("box")[row])
        label = decision.label or labels[row]
        if decision.action == "drop":
            plan.drop(row, "decision", asked=True)
        elif not decision.keeps_file and row in unwanted:
            plan.drop(row, unwanted[row], asked=True)
        elif has_pixels and (label or report.command == "gan"):
            plan.relabel(row, label, "decision", asked=True)
    if report.has_boxes:
        drop_pictures(plan, report, decisions, overrides, areas)
    else:
        drop_copies(plan, report, decisions, overrides, areas)
        rescue_emptied_classes(plan, report)
        plan.warnings += leak_warnings(plan, report)

    if spared.all():
        plan.warnings.append("Every row is held out, so suspects and duplicates are kept.")
    if report.reliability == "none":
        plan.warnings.append("The scan could not score the labels, so wrong ones remain.")
    if staying := int(np.sum(report.with_issue(*overrides.drop) & spared & (plan.weights > 0))):
        plan.warnings.append(
            f"--drop leaves {staying:,} held-out rows, which change only by a decision."
        )
    plan.warnings += class_warnings(plan, report)
    return plan


def default_export(report: Report, decisions: Mapping[int, Decision]) -> CleaningPlan:
    """The plan of an export with no options, as far as the report tells it.

    The report has no image sizes, so of equal copies another one may stay.
    """
    config = ExportCleaningConfig()
    return plan_cleaning(report, decisions, config, None, lambda rows: dict.fromkeys(rows, 0))


def _treat_suspects(
    plan: CleaningPlan,
    report: Report,
    rows: Mask,
    on_suspect: OnSuspect,
    threshold: float | None,
    overrides: Overrides,
) -> None:
    """Apply --on-suspect to `rows`. An off-topic picture is never relabelled."""
    off_topic_kinds = {kind.name for kind in KINDS if kind.action == "drop_if_suspect"}
    off_topic = report.with_issue(*off_topic_kinds)
    kept = np.where(off_topic, off_topic_kinds <= overrides.keep, "label" in overrides.keep)
    rows = rows & ~kept & report.with_status("ok")
    suggested, suggested_prob = report.texts("suggested_label"), report.numbers("suggested_prob")
    differs = np.array(
        [new not in (old, None) for old, new in zip(plan.given, suggested, strict=True)]
    )
    is_trusted = report.reliability in (None, "good")
    sure = rows & differs & ~off_topic & (suggested_prob >= MIN_RELABEL_PROB) & is_trusted
    suspects = report.suspects(threshold) & rows
    if report.has_votes and on_suspect != "keep":
        for row in np.flatnonzero(sure).tolist():
            plan.relabel(row, suggested[row], "label: the votes and the image favour it")
        rows &= ~sure
        suspects &= rows & (differs | off_topic)
    if on_suspect == "weight":
        plan.weights[rows] = np.nan_to_num(report.numbers("inlier_prob")[rows], nan=1)
    if on_suspect in ("weight", "keep"):
        return
    for row in np.flatnonzero(suspects).tolist():
        if on_suspect == "relabel" and sure[row]:
            plan.relabel(row, suggested[row], "suspect")
        else:
            plan.drop(
                row, "suspect: off-topic" if off_topic[row] and plan.given[row] else "suspect"
            )
    if (on_suspect == "relabel" or report.has_votes) and not is_trusted and suspects.any():
        plan.warnings.append(
            f"The scan's reliability is '{report.reliability}', so suspects are dropped, not "
            "relabelled. To relabel some, review them."
        )
