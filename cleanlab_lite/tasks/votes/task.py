"""The task of several annotators' classes for each image."""

from collections.abc import Iterator, Mapping, Set
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Votes
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.rules import Suspects
from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.decisions import YES, Line
from cleanlab_lite.images.images import Images
from cleanlab_lite.report.issues import Finding, Findings, IssueKind, ScanData
from cleanlab_lite.report.schema import SCHEMA, SURE, Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.task import Table
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import percent, plural


def _unsure(data: ScanData) -> Findings:
    """Images whose best label is too doubtful for cleaning to give it to them."""
    scores = data.scores
    if scores.suggested_prob is None or scores.reliability == "none":
        return
    for at in np.flatnonzero((scores.suggested_prob < SURE) & ~scores.outlier):
        row, prob = int(data.index.readable.rows[at]), scores.suggested_prob[at]
        if row not in data.decided:
            own = data.index.samples.annotations[row]
            cast = own.cast if isinstance(own, Votes) else ()
            after = f", after {plural(len(cast), 'vote')}" if all(who for who, _ in cast) else ""
            reason = f"only {prob:.0%} sure of {scores.suggested[at]}{after}"
            yield Finding(row, prob, reason)


NEEDS_VOTE = IssueKind(
    "needs_vote",
    "Needs another vote",
    _unsure,
    sort_by="suggested_prob",
    note="The best label of these is the least sure. Another vote, or your decision, helps "
    "most here.",
)


def _tied(data: ScanData) -> Findings:
    for row, own in enumerate(data.index.samples.annotations):
        if isinstance(own, Votes) and own.tied and row not in data.decided:
            yield Finding(row, 1 / len(own.tied), f"the votes are tied: {listing(own.tied, 4)}")


TIE = IssueKind(
    "tie",
    "Tied votes",
    _tied,
    explains_status=True,
    sort_by="suggested_prob",
    note="No class has the most votes, so these have no label. Export gives a training image its "
    "best label where that is sure, and leaves out the others, unless you choose a class.",
)


def take_best_labels(plan: CleaningPlan) -> None:
    """A row gets its best label even if it is no suspect, and stays if that is the majority's."""
    suspects, on_suspect = Suspects(plan), plan.on_suspect
    if on_suspect == "keep":
        return
    if on_suspect == "drop" or plan.keep_unlabeled:  # The table of votes has no place for a label.
        suspects.flagged &= suspects.differs | suspects.off_topic
        suspects.treat(plan, "drop")
        return
    tied = plan.report.with_issue(TIE.name) & ~plan.held_out & ~suspects.off_topic
    tied &= suspects.is_trusted & (plan.report.numbers("suggested_prob") >= SURE)
    plan.usable = plan.usable | tied
    for row in np.flatnonzero(tied).tolist():
        plan.relabel(
            row, suspects.suggested[row], "tie: the annotators' records and the image favour it"
        )
    for row in np.flatnonzero(suspects.sure).tolist():
        plan.relabel(row, suspects.suggested[row], "label: the votes and the image favour it")
    suspects.rows &= ~suspects.sure
    suspects.flagged &= suspects.rows & (suspects.differs | suspects.off_topic)
    suspects.treat(plan, on_suspect)


def explain_dropped_ties(plan: CleaningPlan) -> None:
    for row in np.flatnonzero(plan.report.with_issue(TIE.name)).tolist():
        if plan.reasons.get(row) == "unlabeled":
            plan.drop(row, "tie: no class has the most votes")


class VoteTask(ClassTask):
    name = "votes"
    annotation = Votes
    issue_kinds = (*ClassTask.issue_kinds, NEEDS_VOTE, TIE)
    cleaning_rules = (take_best_labels, *ClassTask.cleaning_rules[1:], explain_dropped_ties)
    column_types: ClassVar = {name: SCHEMA.field(name).type for name in ("votes", "vote_counts")}
    on_suspect = "relabel"
    words: ClassVar = {"unlabeled": "tied or unlabeled"}

    def scorer(self) -> type:
        from cleanlab_lite.tasks.votes.scoring import VoteScorer

        return VoteScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        every = [own if isinstance(own, Votes) else None for own in samples.annotations]
        return {
            "votes": [own and [(who or None, label) for who, label in own.cast] for own in every],
            "vote_counts": [own.counts if own and {*own.counts} != {1} else None for own in every],
        }

    def decide(
        self, line: Line, today: str | None, classes: Set[str], where: str
    ) -> Decision | None:
        """A decision that was made on a majority's label still holds once the votes are tied."""
        if today is None and line.given_label in classes:
            if line.action in ("confirm", "keep"):
                only = YES if line.action == "confirm" else ""
                line = line._replace(decision="relabel", label=line.given_label, label_only=only)
            line = line._replace(given_label="")
        return super().decide(line, today, classes, where)

    def terminal_tables(self, summary: Mapping[str, Any], report: Report) -> Iterator[Table]:
        rated = [each for each in summary["annotators"] if each["accuracy"] is not None][:10]
        rows = [(percent(each["accuracy"]), f"{each['count']:,}", each["name"]) for each in rated]
        yield Table("Annotators, least accurate first", ("accuracy", "votes", "name"), rows)
        prob, ids, best = map(report.texts, ("suggested_prob", "id", "suggested_label"))
        scored = ~np.isnan(report.numbers("suggested_prob"))
        rows_in_need = np.flatnonzero(report.with_issue(NEEDS_VOTE.name) & scored)
        unsure = sorted(rows_in_need, key=prob.__getitem__)
        rows = [(f"{prob[row]:.2f}", ids[row], best[row]) for row in unsure[:5]]
        yield Table("Most in need of another vote", ("sure", "id", "best label"), rows)

    def page_tables(self, summary: Mapping[str, Any]) -> Iterator[Table]:
        rows = [
            (a["name"], f"{a['count']:,}", percent(a["accuracy"])) for a in summary["annotators"]
        ]
        note = "By their estimated accuracy, lowest first."
        if rows:
            yield Table("Annotators", ("Name", "Votes", "Accuracy"), rows, note)
