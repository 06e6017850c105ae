"""The gate's rules: suspects, unreadable files, and each issue kind that has a rule."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.issues import KINDS
from cleanlab_lite.report.gate.baseline import Baseline, key
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.text import plural, printable
from cleanlab_lite.settings import DEFAULT_SUSPECT_RATE, GateConfig

CONFIDENT = 0.1
"""Below this inlier probability, a new suspect fails a gate that has a baseline."""

BORDERLINE = 0.95
"""Below this, a baseline accepts a row though it is no suspect, since a rescan may tip it."""

MAX_CASES = 20


@dataclass(frozen=True)
class Case:
    id: str
    reason: str


@dataclass(frozen=True)
class Check:
    """`cases` are the worst few of `count`, safe to print."""

    rule: str
    passed: bool
    message: str
    cases: list[Case]
    count: int


def findings(report: Report, threshold: float | None) -> dict[str, Mask]:
    """The rows that a baseline records, by kind."""
    suspects = report.suspects(threshold)
    return {
        "suspect": suspects,
        "borderline": report.suspects(BORDERLINE) & ~suspects,
        "unreadable": report.with_status("unreadable", "missing"),
        **{kind.name: report.with_issue(kind.name) for kind in KINDS if kind.gate_rule},
    }


def run_checks(report: Report, limits: GateConfig, baseline: Baseline | None) -> list[Check]:
    found = findings(report, limits.threshold)

    def new(kind: str, *accepted_as: str) -> Mask:
        rows, unused = found[kind].copy(), Counter(baseline.accepted if baseline else ())
        for row in np.flatnonzero(rows):
            keys = (key(report, each, row) for each in (kind, *accepted_as))
            if accepted := next((each for each in keys if unused[each]), None):
                unused[accepted] -= 1
                rows[row] = False
        return rows

    word = "new " if baseline else ""
    checks = [_suspect_check(report, new("suspect", "borderline"), limits, word)]
    if report.reliability == "none":
        checks = [
            Check(
                "suspects", False, "the labels could not be scored; see the scan's warnings", [], 0
            )
        ]
    rows, limit = new("unreadable"), limits.max_unreadable
    message = f"{plural(int(rows.sum()), f'{word}file')} unreadable or missing, limit {limit}"
    checks.append(_check(report, "unreadable", rows, rows.sum() <= limit, message))
    for name, (rule, words) in ((kind.name, kind.gate_rule) for kind in KINDS if kind.gate_rule):
        rows, limit = new(name), limits.max_issues(name)
        # Copies count as one picture. Their groups are numbered from 1.
        count = len({report.texts("duplicate_group")[row] or -row for row in np.flatnonzero(rows)})
        message = f"{plural(count, f'{word}picture')} {words}, limit {limit}"
        checks.append(_check(report, rule, rows, count <= limit, message))
    return checks


def _suspect_check(report: Report, suspects: Mask, limits: GateConfig, word: str) -> Check:
    fixed_rate = report.settings["keep"] is not None and limits.threshold is None
    limit = limits.max_suspect_rate
    if fixed_rate and limit is not None:
        raise InputError(
            "This scan used --keep, which fixes the suspect rate, so --max-suspect-rate says "
            "nothing. Scan without --keep, or give the gate a --threshold."
        )
    if word and limit is None:
        confident = suspects & report.suspects(CONFIDENT)
        doubtful = int((suspects & ~confident).sum())
        message = f"{plural(int(confident.sum()), 'new confident suspect')}, limit 0"
        message += f" (not counted: {doubtful:,} new but in doubt)" if doubtful else ""
        return _check(report, "suspects", confident, not confident.any(), message)
    rate = suspects.sum() / report.with_status("ok").sum()
    message = f"{plural(int(suspects.sum()), f'{word}suspect')} ({rate:.2%})"
    if fixed_rate:
        return _check(report, "suspects", suspects, True, f"{message}, no limit: --keep fixes it")
    limit = DEFAULT_SUSPECT_RATE if limit is None else limit
    return _check(report, "suspects", suspects, rate <= limit, f"{message}, limit {limit:.2%}")


def _check(report: Report, rule: str, rows: Mask, passed: bool, message: str) -> Check:
    ids, details, inlier_prob = map(report.texts, ("id", "detail", "inlier_prob"))

    def case(row: int) -> Case:
        prob = f"inlier probability {inlier_prob[row]:.3f}" if rule == "suspects" else None
        return Case(printable(ids[row]), printable("; ".join(filter(None, (details[row], prob)))))

    worst = [] if passed else report.worst_first(rows)[:MAX_CASES].tolist()
    return Check(rule, bool(passed), message, [*map(case, worst)], int(rows.sum()))
