"""An annotation of a detection set that cannot be right, whatever its picture shows."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    if not (boxes := data.boxes):
        return
    scores = data.scores
    suspects = set(data.index.readable.rows[scores.suspect].tolist())
    for row, placed in enumerate(boxes.placed):
        fault = boxes.fault(row)
        if placed.broken or (fault and fault.status == "missing"):
            yield Finding(row, 0, placed.broken or "its image is missing")
        elif placed.conflicts_with is not None and row in suspects and scores.reliability == "good":
            other = row - (boxes.layout.rows[row][1] or 0) + placed.conflicts_with
            if other not in suspects:
                yield Finding(row, 0.5, f"the class of box {placed.conflicts_with} fits better")


KIND = IssueKind(
    "broken_box",
    "Broken boxes",
    find,
    action="drop",
    gate_rule=("broken_box", "with a broken annotation"),
    about="box",
    note="Export drops these. If only its class is at fault, relabel a box to keep it.",
)
