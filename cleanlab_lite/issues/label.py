"""A label that is probably wrong, on an image that belongs to some class."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    scores, samples = data.scores, data.index.samples
    for at in (scores.suspect & ~scores.outlier).nonzero()[0] if scores.suggested else ():
        row = int(data.index.readable.rows[at])
        reason = f"labelled {samples.labels[row]}, may be {scores.suggested[at]}"
        yield Finding(row, scores.inlier_prob[at], reason)


KIND = IssueKind("label", "Suspects", find, action="on_suspect")
