"""A picture and its edited copies. Which is the original cannot be told, so all are marked."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    readable = data.index.readable
    version = dict(zip(readable.rows.tolist(), readable.copies.tolist(), strict=True))
    for rows in readable.near_copy_groups:
        edited = [row for row in rows if version[row] != version[rows[0]]]
        for row in rows if edited else ():
            other = data.index.samples.ids[
                edited[0] if version[row] == version[rows[0]] else rows[0]
            ]
            yield Finding(row, 1 / len(rows), f"the same image as {other}, but edited")


KIND = IssueKind(
    "near_duplicate",
    "Near-duplicates",
    find,
    grouped_by="duplicate_group",
    about="picture",
    note="Mirrored, cropped or otherwise edited. Within one split, all of them stay unless you"
    " drop some.",
)
