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
            yield Finding(row, 0, placed.broken or "its picture is missing")
        elif placed.rival is not None and row in suspects and scores.reliability == "good":
            rival = row - (boxes.layout.rows[row][1] or 0) + placed.rival
            if rival not in suspects:
                yield Finding(row, 0.5, f"the class of box {placed.rival} fits better")


KIND = IssueKind(
    "broken_box",
    "Broken boxes",
    find,
    action="drop",
    gate_rule=("broken_box", "with a broken annotation"),
    about="box",
)
