"""The gate's rules: suspects, unreadable files, issues that have a limit, and new classes."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark, open_rows, spans_splits
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.gating.baseline import Baseline, keys, missing_classes
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import DEFAULT_SUSPECT_RATE, GateConfig
from cleanlab_lite.text import plural, printable

CONFIDENT = 0.1
"""Below this inlier probability, a new suspect fails a gate that has a baseline."""

BORDERLINE = 0.95
"""Below this, a baseline accepts a row though it is no suspect, since a rescan may tip it."""

MAX_PLAUSIBLE_NOISE = 3 * DEFAULT_SUSPECT_RATE
"""With no limit given, a weak scan passes only if its noise rate is surely under this."""

MAX_CASES = 20
_FALSE_ALARM_RATE = 0.01  # A judgement: the share of good rows that a rescan may tip.
_MOST = 0.5
_LIMIT = re.compile(r"\s*([\w-]+)\s*=\s*(\d*\.?\d+)\s*(%?)\s*", re.ASCII)


@dataclass(frozen=True)
class Limit:
    value: float
    is_rate: bool = False

    def allows(self, count: int, total: int) -> bool:
        return count <= self.value * (total if self.is_rate else 1) + 1e-9

    def __str__(self) -> str:
        return f"{self.value:.2%}" if self.is_rate else f"{self.value:.0f}"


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


def findings(report: Report, threshold: float | None, decisions: Decisions) -> dict[str, Mask]:
    """The findings that are still open, by kind."""
    undecided = ~mark(decisions, len(report))
    suspects = report.suspects(threshold) & undecided
    kinds = (kind for kind in report.task.issue_kinds if kind.action != "on_suspect")
    return {
        "suspect": suspects,
        "borderline": report.suspects(BORDERLINE) & undecided & ~suspects,
        "unreadable": report.with_status("unreadable", "missing") & undecided,
        **{kind.name: open_rows(report, kind, decisions) for kind in kinds},
    }


def findings_to_accept(report: Report, threshold: float | None) -> dict[str, Mask]:
    """What a baseline records. It has the decided rows too, since CI may lack the decisions."""
    found = findings(report, threshold, {})
    return found | {"borderline": (found["borderline"] | report.decided) & ~found["suspect"]}


def run_checks(
    report: Report,
    decisions: Decisions,
    config: GateConfig,
    limits: Mapping[str, Limit],
    baseline: Baseline | None,
) -> list[Check]:
    found = findings(report, config.threshold, decisions)
    is_old = baseline is not None and baseline.images is None

    def new(kind: str, *accepted_as: str) -> Mask:
        rows, unused = found[kind].copy(), Counter(baseline.accepted if baseline else ())
        by_id = is_old and not report.saw_images
        for row in np.flatnonzero(rows):
            known = (key for each in (kind, *accepted_as) for key in keys(report, each, row, by_id))
            if accepted := next((each for each in known if unused[each]), None):
                unused[accepted] -= 1
                rows[row] = False
        return rows

    word, suspects = "new " if baseline else "", new("suspect", "borderline")
    if baseline:
        suspects &= ~baseline.judged_otherwise(report)
    checks = [_suspect_check(report, suspects, config, baseline)]
    if report.reliability == "none":
        message = "the labels could not be scored; see the scan's warnings"
        checks = [Check("suspects", False, message, [], 0)]
    rows, limit = new("unreadable"), config.max_unreadable
    noun = word + ("file" if report.task.one_row_per_image else "row")
    message = f"{plural(int(rows.sum()), noun)} unreadable or missing, limit {limit}"
    checks.append(_check(report, "unreadable", rows, rows.sum() <= limit, message))
    for kind in sorted(report.task.issue_kinds, key=lambda kind: kind.name != "leak"):
        if kind.name not in limits or (is_old and kind.name not in ("leak", "label")):
            continue
        rows = new(kind.name) if kind.name in found else suspects & report.with_issue(kind.name)
        if baseline and is_old and kind.name == "leak":  # It could not record near-duplicates.
            groups = report.groups("copy_group")
            rows &= mark((r for g in groups if spans_splits(report, g) for r in g), len(report))
        elif baseline and kind.name in found and not kind.grouped_by:
            rows &= (added := baseline.new_images(report))
            if kind.action == "drop_if_suspect" and _may_be_false_alarms(report, rows, added):
                rows[:] = False
        checks.append(_issue_check(report, kind, rows, limits[kind.name], word))
    if baseline and report.task.is_labelled:
        checks.append(_label_check(report, baseline))
    if baseline and baseline.classes is not None and report.task.is_labelled:
        checks.append(_class_check(report, baseline))
    return checks


def _may_be_false_alarms(report: Report, off_topic: Mask, added: Mask) -> bool:
    """A few good images in any batch look off-topic, though never confidently."""
    few = off_topic.sum() <= max(1, _FALSE_ALARM_RATE * added.sum())
    return bool(few and not (off_topic & report.suspects(CONFIDENT)).any())


def _issue_check(report: Report, kind: IssueKind, rows: Mask, limit: Limit, word: str) -> Check:
    """A leak counts once, however many files it has. Other duplicates count beyond the first."""
    rule, words = kind.gate_rule or (kind.name, f"with the issue {kind.name}")
    images, of_rows = report.image_numbers, not (report.task.one_row_per_image or kind.of_image)
    count = int(rows.sum()) if of_rows else len(set(images[rows]))
    if kind.grouped_by:
        groups = ((images[group], rows[group]) for group in report.groups(kind.grouped_by))
        counts = [(len(set(every[found])), len(set(every))) for every, found in groups]
        count = sum(min(n, 1 if kind.gate_rule else size - 1) for n, size in counts)
        count += int(np.sum(rows & report.table[kind.grouped_by].is_null().to_numpy()))
    passed = limit.allows(count, int(report.with_status("ok").sum()))
    message = f"{plural(count, word + ('row' if of_rows else 'image'))} {words}, limit {limit}"
    return _check(report, rule, rows, passed, message)


def _label_check(report: Report, baseline: Baseline) -> Check:
    """A row with no label cannot be a suspect, so a change that loses labels would pass unseen."""
    blank = np.array([not report.names_in(label) for label in report.texts("label")])
    blank &= report.with_status("ok", "unlabeled")
    limit = DEFAULT_SUSPECT_RATE if baseline.knows_labels else _MOST
    new = blank & baseline.changed_rows(report) if baseline.knows_labels else blank
    if len(report) < _MOST * len(baseline.images or ()):
        message = f"only {len(report):,} rows are left of {len(baseline.images or ()):,}"
        return Check("labels", False, message, [], 0)
    message = f"{plural(int(new.sum()), 'new row')} with no label, limit {limit:.2%}"
    return _check(report, "labels", new, new.mean() <= limit, message)


def _class_check(report: Report, baseline: Baseline) -> Check:
    """Training must keep each class, and the set each held-out split."""
    sizes, known = report.class_sizes, baseline.classes or []
    cases = []
    for name in sorted(sizes.keys() - set(known)):
        close = "".join(
            f", spelt much like {each}" for each in difflib.get_close_matches(name, known, 1)
        )
        reason = f"a new class of {plural(sizes[name], 'image')}{close}"
        cases.append(Case(printable(name), printable(reason)))
    gone = [Case(printable(name), "has no image now") for name in sorted({*known} - {*sizes})]
    if baseline.splits:
        now = missing_classes(report)
        lost = {*now.get("train", ())}.intersection(known) - {*baseline.splits.get("train", known)}
        gone += [Case(printable(name), "has no training image now") for name in sorted(lost)]
        splits = sorted(baseline.splits.keys() - now.keys())
        gone += [Case(printable(name), "this split has no image now") for name in splits]
    message, cases = f"{len(cases):,} new and {len(gone):,} gone, limit 0", cases + gone
    return Check("classes", not cases, message, cases[:MAX_CASES], len(cases))


def _suspect_check(
    report: Report, suspects: Mask, limits: GateConfig, baseline: Baseline | None
) -> Check:
    word = "new " if baseline else ""
    fixed_rate = report.settings["keep"] is not None and limits.threshold is None
    limit = limits.max_suspect_rate
    if fixed_rate and limit is not None:
        raise InputError(
            "This scan used --keep, which fixes the suspect rate, so --max-suspect-rate says "
            "nothing. Scan without --keep, or give the gate a --threshold."
        )
    if baseline and limit is None:
        return _new_suspect_check(report, suspects, baseline)
    rate = suspects.sum() / report.with_status("ok").sum()
    message = f"{plural(int(suspects.sum()), f'{word}suspect')} ({rate:.2%})"
    if fixed_rate:
        return _check(report, "suspects", suspects, True, f"{message}, no limit: --keep fixes it")
    if limit is None and rate <= DEFAULT_SUSPECT_RATE and (high := _may_be_wrong(report, suspects)):
        message += (
            f", but the scan is weak, and up to {high:.0%} of the labels may be wrong. Measure "
            "that with ilfb audit, or accept it with --max-suspect-rate or a baseline"
        )
        return _check(report, "suspects", suspects, False, message)
    limit = DEFAULT_SUSPECT_RATE if limit is None else limit
    return _check(report, "suspects", suspects, rate <= limit, f"{message}, limit {limit:.2%}")


def _new_suspect_check(report: Report, suspects: Mask, baseline: Baseline) -> Check:
    """Any confident suspect fails. So do more doubtful ones than a good change would bring."""
    confident, changed = suspects & report.suspects(CONFIDENT), baseline.changed_rows(report)
    message = f"{plural(int(confident.sum()), 'new confident suspect')}, limit 0"
    if report.settings["keep"] is None:
        for rows, rate in ((changed, DEFAULT_SUSPECT_RATE), (~changed, _FALSE_ALARM_RATE)):
            count, limit = int(np.sum(suspects & rows & ~confident)), _by_chance(rate * rows.sum())
            if count > limit:
                message += f", and {count:,} more in doubt, limit {limit:,}"
                return _check(report, "suspects", suspects, False, message)
    least = 0 if report.noise_bounds["noise_high"] == 1 else DEFAULT_SUSPECT_RATE
    is_large = baseline.images is not None and changed.mean() > least
    if is_large and not confident.any() and (high := _may_be_wrong(report, report.open_suspects)):
        message += (
            f", but the scan is too weak to check {int(changed.sum()):,} changed rows: up to "
            f"{high:.0%} of the labels may be wrong. Review them, or give --max-suspect-rate"
        )
        return _check(report, "suspects", changed, False, message)
    if doubtful := int(np.sum(suspects & ~confident)):
        message += f" (not counted: {doubtful:,} new but in doubt)"
    return _check(report, "suspects", confident, not confident.any(), message)


def _by_chance(mean: float) -> int:
    """The count that a Poisson variable with this mean stays within, about 99 times in 100."""
    return math.ceil(mean + 2.33 * math.sqrt(mean))


def _may_be_wrong(report: Report, still_open: Mask) -> float | None:
    """The top of a weak scan's range, less the suspects since decided, if that is far too high."""
    if report.reliability != "weak" or report.noise_range is None:
        return None
    settled = np.sum(report.suspects() & ~still_open) / report.with_status("ok").sum()
    high = report.noise_range[1] - settled
    return high if high > MAX_PLAUSIBLE_NOISE else None


def _check(report: Report, rule: str, rows: Mask, passed: bool, message: str) -> Check:
    ids, details, inlier_prob = map(report.shared.texts, ("id", "detail", "inlier_prob"))

    def case(row: int) -> Case:
        parts = [details[row]] if details[row] else []
        if rule == "suspects" and inlier_prob[row] is not None:
            parts.append(f"inlier_prob {inlier_prob[row]:.3f}")
        return Case(printable(ids[row]), printable("; ".join(parts) or "no label"))

    worst = [] if passed else report.worst_first(rows)[:MAX_CASES].tolist()
    return Check(rule, bool(passed), message, [*map(case, worst)], int(rows.sum()))


def issue_limits(config: GateConfig, kinds: Sequence[IssueKind]) -> dict[str, Limit]:
    """The limit of each issue kind that has one, by default or from the options."""
    gated = (k for k in kinds if k.gate_rule or (k.gated_if_new and config.baseline))
    limits = {kind.name: Limit(0) for kind in gated} | {"leak": Limit(config.max_leaks)}
    known, given = [kind.name for kind in kinds], config.max_issues or ()
    for text in [given] if isinstance(given, str) else given:
        found = _LIMIT.fullmatch(text)
        name = found[1].lower().replace("-", "_") if found else None
        is_rate = bool(found and (found[3] or "." in found[2]))
        value = float(found[2]) / (100 if found[3] else 1) if found else 0
        if name not in known or (is_rate and value > 1):
            raise InputError(
                f"--max-issues takes KIND=N, such as blurry=10 or duplicate=2%, not '{text}'. "
                f"The kinds are: {listing(known, 30)}."
            )
        limits[name] = Limit(value, is_rate)
    return limits
