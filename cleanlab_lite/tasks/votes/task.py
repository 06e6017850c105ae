"""The task of several annotators' classes for each image."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.report.schema import Report
from cleanlab_lite.task import Table
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.tasks.votes.cleaning import take_best_labels
from cleanlab_lite.tasks.votes.issues import NEEDS_VOTE
from cleanlab_lite.text import percent

if TYPE_CHECKING:
    from cleanlab_lite.scoring.scorer import Scorer


class VoteTask(ClassTask):
    name = "votes"
    annotation = Votes
    issue_kinds = (*ClassTask.issue_kinds, NEEDS_VOTE)
    cleaning_rules = (take_best_labels, *ClassTask.cleaning_rules[1:])

    def scorer(self) -> type["Scorer"]:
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
