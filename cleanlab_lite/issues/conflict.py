"""Copies of one picture that have different labels."""

from cleanlab_lite.errors import listing
from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    for rows in () if data.index.pictures else data.index.readable.copy_groups:
        labels = sorted({label for row in rows if (label := data.index.samples.labels[row])})
        for row in rows if len(labels) > 1 else ():
            yield Finding(row, 1 / len(labels), f"its duplicates are labelled {listing(labels, 4)}")


KIND = IssueKind(
    "conflict",
    "Conflicts",
    find,
    action="keep_one",
    grouped_by="copy_group",
    note="Duplicates that have different labels.",
)
