"""A label that is probably wrong, on an image that belongs to some class."""

from cleanlab_lite.data.tags import tags_of
from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData


def find(data: ScanData) -> Findings:
    scores, samples = data.scores, data.index.samples
    for at in (scores.suspect & ~scores.outlier).nonzero()[0] if scores.suggested else ():
        row = int(data.index.readable.rows[at])
        reason = f"labelled {samples.labels[row]}, may be {scores.suggested[at]}"
        if samples.multi_label:
            old, new = (set(tags_of(x)) for x in (samples.labels[row], scores.suggested[at]))
            doubts = [f"the tag {tag} may be missing" for tag in sorted(new - old)]
            reason = ", ".join(doubts + [f"the tag {t} may be wrong" for t in sorted(old - new)])
        elif scores.suggested[at] == samples.labels[row]:
            reason = f"labelled {samples.labels[row]}, which is in doubt"
        yield Finding(row, scores.inlier_prob[at], reason)


KIND = IssueKind(
    "label", "Suspect labels", find, action="on_suspect", note="Their labels are probably wrong."
)
