"""The cleaning plan of a detection set.

An object that loses its box becomes background to a detector. So a box goes only if it is broken,
or the user says so. What is wrong with a whole image drops the image, with all of its boxes.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from cleanlab_lite.cleaning.duplicates import drop_duplicates, warn_of_leaks
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import follow_decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.detection.placement import REPEATS
from cleanlab_lite.report.schema import Report


def treat_boxes(plan: CleaningPlan) -> None:
    """Keep what no one asked to drop, and drop the broken boxes of every split."""
    report, broken = plan.report, plan.report.with_issue("broken_box")
    whole = report.with_status("ok", "unlabeled") & ~broken
    for row in np.flatnonzero(whole & (plan.weights == 0)).tolist():
        if row not in plan.asked:
            plan.relabel(row, plan.given[row], "kept")
    for row in np.flatnonzero(broken).tolist():
        if "broken_box" not in plan.config.kinds_to_keep:
            plan.drop(row, f"broken_box: {report.texts('detail')[row]}", asked=True)
        elif row not in plan.asked:
            plan.relabel(row, plan.given[row], "kept")


def follow_box_decisions(plan: CleaningPlan) -> None:
    """A decision cannot keep a row that has no box. A proposed box is added by getting a label."""
    report, stuck = plan.report, []
    follow_decisions(plan, has_pixels=report.table["box"].is_valid().to_numpy())
    for row, decision in plan.decisions.items():
        if decision.action == "relabel" and report.proposed[row] and plan.weights[row]:
            label = decision.label or report.texts("suggested_label")[row]
            plan.relabel(row, label, "decision", asked=True)
        elif decision.action == "adjust" and (corners := report.texts("suggested_box")[row]):
            plan.adjusted[row] = tuple(corners)
        elif decision.action == "adjust":
            stuck.append(report.texts("id")[row])
    if stuck:
        plan.warnings.append(
            f"These boxes stay where they are, since the scan suggests no other place: "
            f"{listing(stuck, 3)}. To adjust them, scan with --predictions."
        )


def repeats(report: Report) -> dict[int, int]:
    """The row of each box that is drawn twice, with the row of the box that it repeats."""
    rows, details = np.flatnonzero(report.with_issue("broken_box")).tolist(), report.texts("detail")
    again = [row for row in rows if REPEATS in (details[row] or "")]
    if not again:
        return {}
    numbers, labels, sound = report.image_numbers, report.texts("label"), defaultdict(list)
    for row in np.flatnonzero(np.isin(numbers, numbers[again]) & report.with_status("ok")).tolist():
        sound[numbers[row], labels[row]].append(row)

    def nearest(row: int, rivals: list[int]) -> int:
        own, *others = report.table["box"].take([row, *rivals]).to_pylist()
        return rivals[int(np.argmin([math.dist(own, box) if box else np.inf for box in others]))]

    found = ((row, sound.get((numbers[row], labels[row]))) for row in again)
    return {row: nearest(row, rivals) for row, rivals in found if rivals}


def keep_one_of_repeats(plan: CleaningPlan) -> None:
    """If a reviewer drops the first of a box that is drawn twice, the next takes its place."""
    dropped = {row for row, each in plan.decisions.items() if each.action == "drop"}
    found = repeats(plan.report) if dropped else {}
    heirs = {first: row for row, first in reversed(found.items()) if row not in dropped}
    for first in dropped.intersection(heirs):
        plan.relabel(heirs[first], plan.given[heirs[first]], "kept")


def drop_images(plan: CleaningPlan) -> None:
    """Of duplicates, the one with the most boxes stays. One whose boxes are all dropped goes."""
    report, numbers = plan.report, plan.report.image_numbers
    rejected = mark((row for row, d in plan.decisions.items() if d.action == "drop"), len(report))
    unaccepted = report.proposed & np.array([label is None for label in plan.labels])
    first, sizes = np.unique(numbers, return_index=True, return_counts=True)[1:]
    counts, table = np.bincount(numbers, plan.written), report.table.take(first)
    unlabeled = {"id": table["image_id"], "label": [None] * len(first)}
    images = replace(report, table=table).with_columns(unlabeled)

    def boxes_and_area(wanted: list[int]) -> dict[int, tuple[int, int]]:
        area = plan.areas([int(first[number]) for number in wanted])
        return {n: (int(counts[n]), area[first[n]]) for n in wanted}

    own = CleaningPlan(images, {}, plan.config, boxes_and_area)
    is_empty = np.equal(images.texts("id"), np.array(report.texts("id"))[first])
    is_duplicate = images.table["duplicate_group"].is_valid().to_numpy()
    unusable = images.with_status("unreadable") & (is_empty | ~images.with_issue("broken_box"))
    reasons = {
        kind.name: images.with_issue(kind.name) & ~own.held_out
        for kind in report.task.issue_kinds
        if kind.of_image and kind.name in plan.config.kinds_to_drop and not kind.grouped_by
    }
    reasons["decision"] = (np.bincount(numbers, rejected | unaccepted) == sizes) & (
        is_empty | is_duplicate
    )
    reasons["unreadable"] = unusable | images.with_status("missing")
    for reason, found in reasons.items():
        for number in np.flatnonzero(found).tolist():
            own.drop(number, reason)
    drop_duplicates(own)
    warn_of_leaks(own)
    for row in np.flatnonzero(own.weights[numbers] == 0).tolist():
        plan.drop(row, plan.reasons[row] if not plan.weights[row] else own.reasons[numbers[row]])
        plan.without_image.add(row)
    plan.warnings += own.warnings


def warn_of_kept_suspects(plan: CleaningPlan) -> None:
    unchanged = np.equal(np.array(plan.labels), np.array(plan.given)) & (plan.weights > 0)
    unchanged[list(plan.decisions)] = False
    if count := int(np.sum(plan.report.proposed & unchanged)):
        plan.warnings.append(
            f"{count:,} proposed boxes are not added, since no one has accepted them. Review them."
        )
    if count := int(np.sum(plan.report.suspects() & unchanged & ~plan.report.proposed)):
        plan.warnings.append(
            f"{count:,} suspect boxes are kept as they are, since an object that loses its box "
            "becomes background. Review them, or use --on-suspect relabel or --drop outlier."
        )
