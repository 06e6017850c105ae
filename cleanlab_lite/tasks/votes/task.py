"""The task of several annotators' classes for each image."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import MIN_RELABEL_PROB, Suspects
from cleanlab_lite.report.issues import Finding, Findings, IssueKind, ScanData
from cleanlab_lite.report.schema import Report
from cleanlab_lite.task import Table
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import percent, plural


def _unsure(data: ScanData) -> Findings:
    """Images whose best label is too doubtful for cleaning to give it to them."""
    scores = data.scores
    if scores.suggested_prob is None:
        return
    for at in np.flatnonzero((scores.suggested_prob < MIN_RELABEL_PROB) & ~scores.outlier):
        row, prob = int(data.index.readable.rows[at]), scores.suggested_prob[at]
        if row not in data.decided:
            own = data.index.samples.annotations[row]
            votes = plural(len(own.cast) if isinstance(own, Votes) else 0, "vote")
            reason = f"only {prob:.0%} sure of {scores.suggested[at]}, after {votes}"
            yield Finding(row, prob, reason)


NEEDS_VOTE = IssueKind(
    "needs_vote",
    "Needs another vote",
    _unsure,
    sort_by="suggested_prob",
    note="The best label of these is the least sure. Another vote, or your decision, helps "
    "most here.",
)


def take_best_labels(plan: CleaningPlan) -> None:
    """A row gets its best label even if it is no suspect, and stays if that is the majority's."""
    suspects, on_suspect = Suspects(plan), plan.config.on_suspect
    if on_suspect == "keep":
        return
    for row in np.flatnonzero(suspects.sure).tolist():
        plan.relabel(row, suspects.suggested[row], "label: the votes and the image favour it")
    suspects.rows &= ~suspects.sure
    suspects.flagged &= suspects.rows & (suspects.differs | suspects.off_topic)
    suspects.treat(plan, "weight" if on_suspect == "weight" else "relabel")


class VoteTask(ClassTask):
    name = "votes"
    annotation = Votes
    issue_kinds = (*ClassTask.issue_kinds, NEEDS_VOTE)
    cleaning_rules = (take_best_labels, *ClassTask.cleaning_rules[1:])

    def scorer(self) -> type:
        from cleanlab_lite.tasks.votes.scoring import VoteScorer

        return VoteScorer

    def terminal_tables(self, summary: Mapping[str, Any], report: Report) -> Iterator[Table]:
        rated = [each for each in summary["annotators"] if each["accuracy"] is not None][:10]
        rows = [(percent(each["accuracy"]), f"{each['count']:,}", each["name"]) for each in rated]
        yield Table("Annotators, least accurate first", ("accuracy", "votes", "name"), rows)
        prob, ids, best = map(report.texts, ("suggested_prob", "id", "suggested_label"))
        unsure = sorted(np.flatnonzero(report.with_issue(NEEDS_VOTE.name)), key=prob.__getitem__)
        rows = [(f"{prob[row]:.2f}", ids[row], best[row]) for row in unsure[:5]]
        yield Table("Most in need of another vote", ("sure", "id", "best label"), rows)

    def page_tables(self, summary: Mapping[str, Any]) -> Iterator[Table]:
        rows = [
            (a["name"], f"{a['count']:,}", percent(a["accuracy"])) for a in summary["annotators"]
        ]
        note = "By their estimated accuracy, lowest first."
        yield Table("Annotators", ("Name", "Votes", "Accuracy"), rows, note)
