"""An image whose best label is still in doubt, after all of its annotators' votes."""

from collections import Counter

from cleanlab_lite.issues.base import Finding, Findings, IssueKind, ScanData

_SURE = 0.8


def find(data: ScanData) -> Findings:
    scores, counts = data.scores, Counter(vote.row for vote in data.index.samples.votes)
    if counts and scores.suggested_prob is not None:
        for at in ((scores.suggested_prob < _SURE) & ~scores.outlier).nonzero()[0]:
            row, prob = int(data.index.readable.rows[at]), scores.suggested_prob[at]
            if row not in data.decided:
                votes = f"{counts[row]} vote{'s' * (counts[row] != 1)}"
                yield Finding(
                    row, prob, f"only {prob:.0%} sure of {scores.suggested[at]}, after {votes}"
                )


KIND = IssueKind(
    "needs_vote",
    "Needs another vote",
    find,
    about="votes",
    note="The best label of these is the least sure. Another vote, or your decision, helps "
    "most here.",
)
