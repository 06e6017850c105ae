"""An image that belongs to no class, or that `gan` rejected."""

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    reason = "holds nothing of any class" if data.boxes else "off-topic: fits no class"
    reason = reason if data.scores.suggested else "unlike the images that were kept"
    for at in data.scores.outlier.nonzero()[0]:
        yield Finding(int(data.index.readable.rows[at]), data.scores.inlier_prob[at], reason)


KIND = IssueKind(
    "outlier",
    "Off-topic outliers",
    find,
    action="drop_if_suspect",
    gated_if_new=True,
    note="They seem not to belong in this set.",
)
