"""An annotation of a detection set that needs a look, but may well mark a real object."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    for row, placed in enumerate(data.boxes.placed if data.boxes else ()):
        if placed.oddities:
            yield Finding(row, 1 / (1 + len(placed.oddities)), "; ".join(placed.oddities))


KIND = IssueKind(
    "odd_box",
    "Odd boxes",
    find,
    gated_if_new=True,
    about="box",
    note="Export keeps these, unless you drop them.",
)
