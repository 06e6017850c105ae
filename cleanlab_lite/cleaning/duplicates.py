"""Choose which duplicates of an image stay."""

from collections.abc import Iterator

import numpy as np

from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.decisions.open_findings import group_leaks, spans_splits
from cleanlab_lite.errors import listing
from cleanlab_lite.report.issues import SHARED_GROUP
from cleanlab_lite.text import plural


def drop_duplicates(plan: CleaningPlan) -> None:
    """Leave each image once in training, or not at all if a held-out split has it or its group.

    Near-duplicates go only if they leak. A file that a reviewer has kept stays. Otherwise a label
    that was decided on wins, then the most probable label, then the best caption, then the largest
    image, and then the shortest name, as "a" before "a (1)".
    """
    report, decided, config, is_held_out = plan.report, plan.decisions, plan.config, plan.held_out
    ids, inlier_prob = report.texts("id"), np.nan_to_num(report.numbers("inlier_prob"), nan=0.5)
    has_caption = report.table["caption"].is_valid().to_numpy()
    caption = np.nan_to_num(report.numbers("caption_prob"), nan=0.5) + has_caption
    kept_files = {row for row, each in decided.items() if each.keeps_file}

    def staying(column: str) -> list[list[int]]:
        groups = ([row for row in rows if plan.weights[row]] for rows in report.groups(column))
        return [rows for rows in groups if len(rows) > 1]

    def drop(rows: list[int], kept: int, kind: str) -> None:
        for row in rows:
            if row != kept and not is_held_out[row] and row not in kept_files:
                plan.drop(row, f"{kind}: {ids[kept]} is kept", kind in config.kinds_to_drop)

    for row, reason in leaked_rows(plan).items():
        if "leak" not in config.kinds_to_keep and plan.weights[row] and row not in kept_files:
            plan.drop(row, f"leak: {reason}", "leak" in config.kinds_to_drop)
    if "conflict" in config.kinds_to_drop:
        for row in (report.with_issue("conflict") & ~is_held_out).nonzero()[0].tolist():
            if plan.weights[row] and row not in decided:
                plan.drop(row, "conflict", asked=True)

    thin_edits = "near_duplicate" in config.kinds_to_drop
    column = "duplicate_group" if thin_edits else "copy_group"
    area = plan.areas([row for rows in staying(column) for row in rows])

    def standing(row: int) -> tuple[bool, bool]:
        return row in kept_files, row in decided

    def best(rows: list[int]) -> int:
        likeliest = plan.labels[max(rows, key=lambda row: (*standing(row), inlier_prob[row]))]
        agreeing = (row for row in rows if plan.labels[row] == likeliest)
        return max(agreeing, key=lambda r: (*standing(r), caption[r], area[r], -len(ids[r])))

    def in_training(column: str) -> Iterator[list[int]]:
        return filter(None, ([r for r in rows if not is_held_out[r]] for rows in staying(column)))

    for rows in in_training("copy_group"):
        kept, by_label = best(rows), dict[str | None, list[int]]()
        for row in rows:
            by_label.setdefault(plan.labels[row], []).append(row)
        for label, own in by_label.items():
            if label != plan.labels[kept] and "conflict" not in config.kinds_to_keep:
                drop(own, kept, "conflict")
            elif "duplicate" not in config.kinds_to_keep:
                drop(own, best(own), "duplicate")
    if thin_edits:
        for rows in in_training("duplicate_group"):
            kept, version = best(rows), report.texts("copy_group")
            edits = [row for row in rows if not version[row] or version[row] != version[kept]]
            drop(edits, kept, "near_duplicate")


def leaked_rows(plan: CleaningPlan) -> dict[int, str]:
    """The training rows that share an image or a group with a held-out row, and the reasons.

    A held-out image counts even if it has no label, until a reviewer drops it.
    """
    report, ids, is_held_out = plan.report, plan.report.texts("id"), plan.held_out
    rejected = {r for r, why in plan.reasons.items() if why == "decision" and not plan.weights[r]}
    found = dict.fromkeys(np.flatnonzero(group_leaks(report)).tolist(), SHARED_GROUP)
    for rows in report.groups("duplicate_group"):
        if tested := [row for row in rows if is_held_out[row] and row not in rejected]:
            kept = next((row for row in tested if plan.weights[row]), tested[0])
            reason = f"{ids[kept]} is {'kept' if plan.weights[kept] else 'held out'}"
            found |= {row: reason for row in rows if not is_held_out[row]}
    return found


def warn_of_leaks(plan: CleaningPlan) -> None:
    report, ids = plan.report, plan.report.texts("id")
    groups = ([r for r in rows if plan.weights[r]] for rows in report.groups("duplicate_group"))
    if leaks := [ids[rows[0]] for rows in groups if spans_splits(report, rows)]:
        plan.warnings.append(
            f"Leaks remain: {plural(len(leaks), 'image')} in several splits "
            f"({listing(leaks, 3)}). To remove one, decide to drop all but one of its duplicates."
        )
    if leaks := [ids[row] for row in np.flatnonzero(group_leaks(report) & (plan.weights > 0))]:
        plan.warnings.append(
            f"Leaks remain: {plural(len(leaks), 'training image')} of a held-out group "
            f"({listing(leaks, 3)}). To remove one, decide to drop it."
        )
