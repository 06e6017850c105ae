"""Images whose best label is still in doubt, after all of their annotators' votes."""

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.cleaning.rules import MIN_RELABEL_PROB
from cleanlab_lite.report.issues import Finding, Findings, IssueKind, ScanData
from cleanlab_lite.text import plural


def _unsure(data: ScanData) -> Findings:
    """They are those that cleaning would not relabel."""
    scores = data.scores
    if scores.suggested_prob is None:
        return
    for at in np.flatnonzero((scores.suggested_prob < MIN_RELABEL_PROB) & ~scores.outlier):
        row, prob = int(data.index.readable.rows[at]), scores.suggested_prob[at]
        if row not in data.decided:
            own = data.index.samples.annotations[row]
            votes = plural(len(own.cast) if isinstance(own, Votes) else 0, "vote")
            yield Finding(
                row, prob, f"only {prob:.0%} sure of {scores.suggested[at]}, after {votes}"
            )


NEEDS_VOTE = IssueKind(
    "needs_vote",
    "Needs another vote",
    _unsure,
    sort_by="suggested_prob",
    note="The best label of these is the least sure. Another vote, or your decision, helps "
    "most here.",
)
