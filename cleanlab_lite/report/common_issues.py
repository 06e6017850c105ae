"""The issue kinds that every task has."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.errors import listing
from cleanlab_lite.report.issues import Finding, Findings, IssueKind, ScanData
from cleanlab_lite.splits import split_key

SHARED_GROUP = "its group is held out too"
"""Stored in `detail`, where it tells a leak by --group-column from a leak by a duplicate."""


def find_labels(data: ScanData) -> Findings:
    """Labels that are probably wrong, on images that belong to some class."""
    scores, labels = data.scores, data.index.labels
    for at in np.flatnonzero(scores.suspect & ~scores.outlier):
        suggested = scores.suggested[at]
        doubt = "which is in doubt" if suggested == labels[at] else f"may be {suggested}"
        row = int(data.index.readable.rows[at])
        yield Finding(row, scores.inlier_prob[at], f"labelled {labels[at]}, {doubt}")


def find_outliers(data: ScanData, reason: str = "off-topic: fits no class") -> Findings:
    for at in np.flatnonzero(data.scores.outlier):
        yield Finding(int(data.index.readable.rows[at]), data.scores.inlier_prob[at], reason)


def _duplicates(data: ScanData) -> Findings:
    for rows in data.index.readable.duplicate_sets:
        more = f" and {len(rows) - 2} more" if len(rows) > 2 else ""
        for row in rows:
            other = data.index.samples.ids[rows[1] if row == rows[0] else rows[0]]
            yield Finding(row, 1 / len(rows), f"the same image as {other}{more}")


def _near_duplicates(data: ScanData) -> Findings:
    """Which of them is the original cannot be told, so all are marked."""
    readable = data.index.readable
    version = dict(zip(readable.rows.tolist(), readable.duplicates.tolist(), strict=True))
    for rows in readable.near_duplicate_sets:
        edited = [row for row in rows if version[row] != version[rows[0]]]
        for row in rows if edited else ():
            other = data.index.samples.ids[
                edited[0] if version[row] == version[rows[0]] else rows[0]
            ]
            yield Finding(row, 1 / len(rows), f"the same image as {other}, but edited")


def _conflicts(data: ScanData) -> Findings:
    for rows in () if data.index.whole else data.index.readable.duplicate_sets:
        labels = sorted({label for row in rows if (label := data.index.samples.labels[row])})
        for row in rows if len(labels) > 1 else ():
            yield Finding(row, 1 / len(labels), f"its duplicates are labelled {listing(labels, 4)}")


def _leaks(data: ScanData) -> Findings:
    """Every duplicate of a leaked image is marked. Of a leaked group, the training rows are."""
    samples, reasons = data.index.samples, dict[int, Finding]()
    for rows in data.index.readable.near_duplicate_sets:
        splits = sorted({split_key(samples.splits[row]) for row in rows})
        for row in rows if len(splits) > 1 else ():
            reasons[row] = Finding(
                row, 1 / len(splits), f"the same image is in {listing(splits, 4)}"
            )
    for row, group in data.index.rows_of_held_out_groups().items():
        earlier = [reasons[row].reason] if row in reasons else []
        reasons[row] = Finding(row, 0.5, "; ".join([*earlier, f"{SHARED_GROUP}: {group}"]))
    yield from reasons.values()


@dataclass(frozen=True)
class BelowQuartile:
    """Finds the images whose `stat` is under `share` of the set's lower quartile, or under `floor`.

    The cut is relative so that, for example, a set of small images is not all tiny.
    """

    stat: str
    share: float
    reason: str
    floor: float = 0

    def __call__(self, data: ScanData) -> Findings:
        if data.index.images:
            rows = data.index.readable.rows
            values = data.index.images.stats()[self.stat][rows]
            cut = max(self.share * np.percentile(values, 25), self.floor)
            for at in np.flatnonzero(values < cut):
                yield Finding(int(rows[at]), values[at] / cut, self.reason)


LABEL = IssueKind(
    "label",
    "Suspect labels",
    find_labels,
    action="on_suspect",
    note="Their labels are probably wrong.",
)
OUTLIER = IssueKind(
    "outlier",
    "Off-topic outliers",
    find_outliers,
    action="drop_if_suspect",
    gated_if_new=True,
    note="They seem not to belong in this set.",
)
IMAGE_ISSUES = (
    IssueKind(
        "duplicate",
        "Duplicates",
        _duplicates,
        action="keep_one",
        grouped_by="copy_group",
        gated_if_new=True,
        of_image=True,
        note="The same image, perhaps resized or saved again.",
    ),
    IssueKind(
        "near_duplicate",
        "Near-duplicates",
        _near_duplicates,
        grouped_by="duplicate_group",
        of_image=True,
        note="Mirrored, cropped or otherwise edited. Within one split, all of them stay unless you"
        " drop some.",
    ),
    IssueKind(
        "conflict",
        "Conflicts",
        _conflicts,
        action="keep_one",
        grouped_by="copy_group",
        note="Duplicates that have different labels.",
    ),
    IssueKind(
        "leak",
        "Leaks",
        _leaks,
        action="keep_one",
        grouped_by="duplicate_group",
        gate_rule=("leaks", "in several splits"),
        of_image=True,
        note="The same image, edited or not, or the same group is in several splits. That inflates"
        " accuracy.",
    ),
    IssueKind(
        "blank",
        "Blank",
        BelowQuartile("contrast", 0.05, "nearly all one shade", floor=1),
        gated_if_new=True,
        of_image=True,
    ),
    IssueKind(
        "dark",
        "Dark",
        BelowQuartile("highlight", 0.35, "far darker than the rest of the set"),
        gated_if_new=True,
        of_image=True,
    ),
    IssueKind(
        "blurry",
        "Blurry",
        BelowQuartile("sharpness", 0.42, "far less sharp than the rest of the set"),
        explained_by=("blank", "dark", "tiny"),
        of_image=True,
    ),
    IssueKind(
        "tiny",
        "Tiny",
        BelowQuartile("area", 0.3**2, "far smaller than the rest of the set"),
        of_image=True,
    ),
    IssueKind(
        "narrow",
        "Narrow",
        BelowQuartile("squareness", 0.45, "far narrower than the rest of the set"),
        of_image=True,
    ),
)
