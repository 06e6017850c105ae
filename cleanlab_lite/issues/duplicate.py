"""A picture that occurs more than once, perhaps resized or re-encoded."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    for rows in data.index.readable.copy_groups:
        more = f" and {len(rows) - 2} more" if len(rows) > 2 else ""
        for row in rows:
            other = data.index.samples.ids[rows[1] if row == rows[0] else rows[0]]
            yield Finding(row, 1 / len(rows), f"the same image as {other}{more}")


KIND = IssueKind(
    "duplicate",
    "Duplicates",
    find,
    action="keep_one",
    grouped_by="copy_group",
    gated_if_new=True,
    about="picture",
    note="The same image, perhaps resized or saved again.",
)
