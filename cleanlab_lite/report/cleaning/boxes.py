"""The cleaning plan of a detection set.

An object that loses its box becomes background to a detector. So a box goes only if it is broken,
or the user says so. What is wrong with a whole picture drops the picture, with all of its boxes.
"""

from collections.abc import Mapping

import numpy as np

from cleanlab_lite.data.samples import held_out
from cleanlab_lite.issues import KINDS
from cleanlab_lite.report.cleaning.copies import Areas, drop_copies, leak_warnings
from cleanlab_lite.report.cleaning.plan import CleaningPlan, Overrides
from cleanlab_lite.report.decisions.decision import Decision
from cleanlab_lite.report.schema import Report


def treat_boxes(plan: CleaningPlan, report: Report, overrides: Overrides) -> None:
    """Keep what no one asked to drop, and drop the broken boxes of every split."""
    broken = report.with_issue("broken_box")
    whole = report.with_status("ok", "unlabeled") & ~broken
    spared = [
        r for r in np.flatnonzero(whole & (plan.weights == 0)).tolist() if r not in plan.asked
    ]
    for row in spared:
        plan.relabel(row, plan.given[row], "kept")
    for row in np.flatnonzero(broken).tolist():
        if "broken_box" not in overrides.keep:
            plan.drop(row, f"broken_box: {report.texts('detail')[row]}", asked=True)
        elif row not in plan.asked:
            plan.relabel(row, plan.given[row], "kept")


def drop_pictures(
    plan: CleaningPlan,
    report: Report,
    decisions: Mapping[int, Decision],
    overrides: Overrides,
    areas: Areas,
) -> None:
    """Of copies, the one with the most boxes stays. One whose boxes are all dropped goes."""
    numbers, rejected = report.picture_numbers, np.zeros(len(report), bool)
    rejected[[row for row, each in decisions.items() if each.action == "drop"]] = True
    first, sizes = np.unique(numbers, return_index=True, return_counts=True)[1:]
    table = report.table.take(first)
    counts = np.bincount(numbers, plan.weights > 0)
    table = table.set_column(0, "id", table["image_id"])
    pictures = Report(table, report.command, report.settings)
    labels: list[str | None] = [None] * len(first)
    own = CleaningPlan(labels, list(labels), np.ones(len(first)))
    is_empty = np.equal(pictures.texts("id"), np.array(report.texts("id"))[first])
    is_copy = pictures.table["duplicate_group"].is_valid().to_numpy()
    unusable = pictures.with_status("missing") | (is_empty & pictures.with_status("unreadable"))
    unusable |= pictures.with_status("unreadable") & ~pictures.with_issue("broken_box")
    reasons = {
        k.name: pictures.with_issue(k.name) & ~held_out(pictures.texts("split"))
        for k in KINDS
        if k.about == "picture" and k.name in overrides.drop and not k.grouped_by
    }
    reasons |= {"decision": (np.bincount(numbers, rejected) == sizes) & (is_empty | is_copy)}
    for reason, found in (reasons | {"unreadable": unusable}).items():
        for number in np.flatnonzero(found).tolist():
            own.drop(number, reason)

    def richness(wanted: list[int]) -> dict[int, int]:
        area = areas([int(first[number]) for number in wanted])
        return {n: (int(counts[n]) << 32) + area[first[n]] for n in wanted}

    drop_copies(own, pictures, {}, overrides, richness)
    for row in np.flatnonzero(own.weights[numbers] == 0).tolist():
        plan.drop(row, plan.reasons[row] if not plan.weights[row] else own.reasons[numbers[row]])
        plan.without_picture.add(row)
    plan.warnings += leak_warnings(own, pictures)
    unchanged = np.equal(np.array(plan.labels), np.array(plan.given)) & (plan.weights > 0)
    unchanged[list(decisions)] = False
    if count := int(np.sum(report.suspects() & unchanged)):
        plan.warnings.append(
            f"{count:,} suspect boxes are kept as they are, since an object that loses its box "
            "becomes background. Review them, or use --on-suspect relabel or --drop outlier."
        )
