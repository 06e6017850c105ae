"""Copies of one picture, edited or not, that lie in different splits."""

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.errors import listing
from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    for rows in data.index.readable.near_copy_groups:
        splits = sorted({normalize_name(data.index.samples.splits[r] or "train") for r in rows})
        for row in rows if len(splits) > 1 else ():
            yield Finding(row, 1 / len(splits), f"the same image is in {listing(splits, 4)}")


KIND = IssueKind(
    "leak",
    "Leaks",
    find,
    action="keep_one",
    grouped_by="duplicate_group",
    gate_rule=("leaks", "in several splits"),
    about="picture",
    note="The same image, edited or not, is in several splits. That inflates accuracy.",
)
