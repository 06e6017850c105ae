"""An image, or a --group-column value, that lies in several splits."""

from cleanlab_lite.data.samples import split_key
from cleanlab_lite.errors import listing
from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData

SHARED_GROUP = "its group is held out too"
"""Stored in `detail`, where it tells a leak by --group-column from a leak by a duplicate."""


def find(data: ScanData) -> Findings:
    """Every duplicate of a leaked image is marked. Of a leaked group, the training rows are."""
    samples, reasons = data.index.samples, dict[int, Finding]()
    for rows in data.index.readable.near_copy_groups:
        splits = sorted({split_key(samples.splits[row]) for row in rows})
        for row in rows if len(splits) > 1 else ():
            reasons[row] = Finding(
                row, 1 / len(splits), f"the same image is in {listing(splits, 4)}"
            )
    for row, group in data.index.rows_of_held_out_groups().items():
        earlier = [reasons[row].reason] if row in reasons else []
        reasons[row] = Finding(row, 0.5, "; ".join([*earlier, f"{SHARED_GROUP}: {group}"]))
    yield from reasons.values()


KIND = IssueKind(
    "leak",
    "Leaks",
    find,
    action="keep_one",
    grouped_by="duplicate_group",
    gate_rule=("leaks", "in several splits"),
    about="picture",
    note="The same image, edited or not, or the same group is in several splits. That inflates"
    " accuracy.",
)
