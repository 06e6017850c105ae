"""Take a decision out of a report's scores, once a person has cleared or changed it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.matching import stored_decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.report.schema import SCORE_COLUMNS, SUGGESTION_COLUMNS, Report
from cleanlab_lite.report.set_issues import from_header
from cleanlab_lite.text import plural

_MUCH = 0.1
"""A share of the decisions. If fewer are withdrawn, the scores that the rest moved are kept."""


def withdrawn_from(stored: Decisions, decisions: Decisions) -> list[int]:
    """The rows that a scan scored by a `stored` decision which is not among `decisions`."""
    return [
        row
        for row, old in stored.items()
        if (new := decisions.get(row)) is None or (new.action, new.label) != (old.action, old.label)
    ]


def without_withdrawn(report: Report, decisions: Decisions) -> tuple[Report, list[str]]:
    """The report as far as `decisions` still bear it out, and a warning if that differs.

    A decision also settled its image's duplicates, and moved the scores of similar images. Those
    moves are undone too, unless nearly all the decisions behind them still hold.
    """
    if not (withdrawn := withdrawn_from(stored_decisions(report), decisions)):
        return report, []
    rows = mark(withdrawn, len(report))
    is_much = len(withdrawn) >= _MUCH * report.decided.sum()
    if is_much and report.scores_before_decisions is not None:
        rows |= ~report.decided
    whole = report.source.get("before_decisions", {})
    if is_much and (faults := from_header(whole)):
        report = replace(report, set_issues=faults, reliability=whole["reliability"])
    groups = report.numbers("copy_group")
    rows |= np.isin(groups, groups[withdrawn]) & ~report.decided
    cleared = sum(row not in decisions for row in withdrawn)
    warning = (
        f"The scan took {plural(cleared, 'decision')} as true that decisions.csv no longer has. "
        "To bring the scores up to date, scan again."
    )
    return before_decisions(report, rows), [warning] if cleared else []


def before_decisions(report: Report, rows: Mask) -> Report:
    """The report with the model's own scores for `rows`. Where it lacks those, there are none."""
    if not rows.any():
        return report
    if (own := report.scores_before_decisions) is None:
        unknown = ("inlier_prob", "decision", *SUGGESTION_COLUMNS)
        blank = {name: [None] * len(report) for name in unknown}
        blank |= {"suspect": [False] * len(report), "selected": report.with_status("ok").tolist()}
        own = report.with_columns(blank).table.select(SCORE_COLUMNS)
    both = pa.concat_tables([report.table.select(SCORE_COLUMNS), own])
    chosen = both.take(np.arange(len(report)) + np.where(rows, len(report), 0))
    return report.with_columns({name: chosen[name] for name in SCORE_COLUMNS})
