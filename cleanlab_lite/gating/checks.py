"""The gate's rules: suspects, unreadable files, issues that have a limit, labels and classes."""

import difflib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import group_leaks, mark, open_rows, spans_splits
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.gating.baseline import Baseline, keys, missing_classes
from cleanlab_lite.gating.check import MAX_CASES, Case, Check
from cleanlab_lite.gating.limits import Limit
from cleanlab_lite.gating.relabels import relabel_check
from cleanlab_lite.report.held_out import leaked_held_out
from cleanlab_lite.report.issues import IssueKind
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.set_issues import MISNAMED_CLASS, TITLES
from cleanlab_lite.settings import DEFAULT_SUSPECT_RATE, GateConfig
from cleanlab_lite.text import plural, printable

CONFIDENT = 0.1
"""Below this inlier probability, a new suspect fails a gate that has a baseline."""

BORDERLINE = 0.95
"""Below this, a baseline accepts a row though it is no suspect, since a rescan may tip it."""

MAX_PLAUSIBLE_NOISE = 3 * DEFAULT_SUSPECT_RATE
"""With no limit given, a weak scan passes only if its noise rate is surely under this."""

_FALSE_ALARM_RATE = 0.01  # A judgement: the share of good rows that a rescan may tip.
_MOST = 0.5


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
    task, found = report.task, findings(report, config.threshold, decisions)
    suspects = _unaccepted(report, baseline, found["suspect"], "suspect", "borderline")
    if baseline:
        suspects &= ~baseline.judged_otherwise(report)
    checks = [_suspect_check(report, suspects, config, baseline)]
    if report.reliability == "none":
        message = "the labels could not be scored; see the scan's warnings"
        checks = [Check("suspects", False, message, [], 0)]
    checks.append(_unreadable_check(report, found["unreadable"], config.max_unreadable, baseline))
    for kind in _limited_kinds(report, limits, baseline):
        if kind.name in found:
            rows = _new_cases(report, baseline, kind, found[kind.name])
        else:
            rows = suspects & report.with_issue(kind.name)
        if kind.name == "leak":
            checks.append(_leak_check(report, found["leak"], rows, limits["leak"], baseline))
        elif kind.judges and kind.sort_by and np.isnan(report.numbers(kind.sort_by)).all():
            checks += [_unchecked(kind, config)] if any(report.texts(kind.judges)) else []
        else:
            checks.append(_issue_check(report, kind, rows, limits[kind.name], baseline))
    faults = [name for name in _possible_faults(report) if name in limits]
    checks += [_set_check(report, name, limits[name], baseline) for name in faults]
    if baseline and task.is_labelled:
        if baseline.knows_labels and task.labels_rows:
            checks.append(relabel_check(report, baseline))
        checks.append(_label_check(report, baseline))
        if not baseline.is_version_1:
            checks.append(_class_check(report, baseline))
    return checks


def _limited_kinds(
    report: Report, limits: Mapping[str, Limit], baseline: Baseline | None
) -> list[IssueKind]:
    """The kinds of issue to check, with leaks first."""
    kinds = [kind for kind in report.task.issue_kinds if kind.name in limits]
    if baseline and baseline.is_version_1:
        kinds = [kind for kind in kinds if kind.name in ("leak", "label")]
    return sorted(kinds, key=lambda kind: kind.name != "leak")


def _possible_faults(report: Report) -> list[str]:
    """The faults of the whole set to check. Only a row's one class can be misnamed."""
    task = report.task
    if not (task.is_labelled or report.set_issues):
        return []
    has_one_class = task.is_labelled and task.labels_rows and not task.annotation.multiple
    return [name for name in TITLES if has_one_class or name != MISNAMED_CLASS]


def _unaccepted(report: Report, baseline: Baseline | None, found: Mask, *kinds: str) -> Mask:
    """The rows of `found` that the baseline has not accepted as any of `kinds`."""
    rows = found.copy()
    if baseline is None:
        return rows
    unused, by_id = Counter(baseline.accepted), baseline.is_version_1 and not report.saw_images
    for row in np.flatnonzero(found):
        known = (key for kind in kinds for key in keys(report, kind, row, by_id))
        if accepted := next((key for key in known if unused[key]), None):
            unused[accepted] -= 1
            rows[row] = False
    return rows


def _new_cases(report: Report, baseline: Baseline | None, kind: IssueKind, found: Mask) -> Mask:
    """The rows of `found` that count against the limit of their kind."""
    if baseline is None:
        return found
    rows = _unaccepted(report, baseline, found, kind.name)
    if baseline.is_version_1 and kind.name == "leak":  # It could not record near-duplicates.
        leaks = (group for group in report.groups("copy_group") if spans_splits(report, group))
        return rows & mark(chain.from_iterable(leaks), len(report))
    if kind.grouped_by or kind.arises_by_edit:
        return rows
    return rows & baseline.new_images(report)


def _unreadable_check(report: Report, found: Mask, limit: int, baseline: Baseline | None) -> Check:
    rows = _unaccepted(report, baseline, found, "unreadable")
    counted = _counted(
        int(rows.sum()), "file" if report.task.one_row_per_image else "row", baseline
    )
    message = f"{counted} unreadable or missing, limit {limit}"
    return _check(report, "unreadable", rows, rows.sum() <= limit, message)


def _leak_check(
    report: Report, still_open: Mask, new: Mask, limit: Limit, baseline: Baseline | None
) -> Check:
    """Count the held-out images that are in training, as the scan does, and the rarer leaks."""
    images, leaked = report.image_numbers, leaked_held_out(report, still_open)
    in_training = between_held_out = 0
    for rows in (np.array(rows) for rows in report.groups("duplicate_group") if new[rows].any()):
        if leaked[rows].any():  # If only the duplicate in training is new, that is one new leak.
            in_training += max(len(set(images[rows[leaked[rows] & new[rows]]])), 1)
        else:
            between_held_out += spans_splits(report, rows[still_open[rows]])
    by_group = len(set(images[group_leaks(report) & new]))
    parts = [f"{_counted(in_training, 'held-out image', baseline)} in training"]
    if between_held_out:
        parts.append(f"{_counted(between_held_out, 'image', baseline)} in several held-out splits")
    if by_group:
        parts.append(f"{_counted(by_group, 'training image', baseline)} of a held-out group")
    count = in_training + between_held_out + by_group
    passed = limit.allows(count, _scored(report))
    check = _check(report, "leaks", new, passed, f"{', '.join(parts)}, limit {limit}")
    return replace(check, count=count)


def _unchecked(kind: IssueKind, config: GateConfig) -> Check:
    """It fails only if a limit was asked for."""
    is_asked = kind.name in str(config.max_issues).lower()
    message = f"not checked, since the scan judged no {kind.judges}"
    return Check(kind.name, not is_asked, message, [], 0)


def _set_check(report: Report, name: str, limit: Limit, baseline: Baseline | None) -> Check:
    accepted = set(baseline.set_issues.get(name, ()) if baseline else ())
    found = [x for x in report.set_issues if x.name == name and not accepted.issuperset(x.subjects)]
    cases = [Case(printable(listing(x.subjects)), printable(x.detail)) for x in found]
    message = f"{_counted(len(found), 'fault', baseline)} of the set, limit {limit}"
    if name == MISNAMED_CLASS and not report.settings.get("text_model"):
        message = "not checked, since the scan read no class names"
    return Check(name, limit.allows(len(found), 1), message, cases[:MAX_CASES], len(found))


def _issue_check(
    report: Report, kind: IssueKind, rows: Mask, limit: Limit, baseline: Baseline | None
) -> Check:
    """Duplicates count beyond the first."""
    rule, words = kind.gate_rule or (kind.name, f"with the issue {kind.name}")
    images, of_rows = report.image_numbers, not (report.task.one_row_per_image or kind.of_image)
    count = int(rows.sum()) if of_rows else len(set(images[rows]))
    if kind.grouped_by:
        groups = ((images[group], rows[group]) for group in report.groups(kind.grouped_by))
        counts = [(len(set(every[found])), len(set(every))) for every, found in groups]
        count = sum(min(n, size - 1) for n, size in counts)
    message = f"{_counted(count, 'row' if of_rows else 'image', baseline)} {words}, limit {limit}"
    return _check(report, rule, rows, limit.allows(count, _scored(report)), message)


def _label_check(report: Report, baseline: Baseline) -> Check:
    """A row with no label cannot be a suspect, so a change that loses labels would pass unseen."""
    blank = np.array([not classes for classes in report.row_classes])
    blank &= report.with_status("ok", "unlabeled") & ~report.proposed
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
        reason = f"a new class of {plural(sizes[name], 'image')}"
        if close := difflib.get_close_matches(name, known, 1):
            reason += f", spelt much like {close[0]}"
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
    report: Report, suspects: Mask, config: GateConfig, baseline: Baseline | None
) -> Check:
    fixed_rate = report.settings["keep"] is not None and config.threshold is None
    limit = config.max_suspect_rate
    if fixed_rate and limit is not None:
        raise InputError(
            "This scan used --keep, which fixes the suspect rate, so --max-suspect-rate says "
            "nothing. Scan without --keep, or give the gate a --threshold."
        )
    if baseline and limit is None:
        return _new_suspect_check(report, suspects, baseline)
    rate = suspects.sum() / max(_scored(report), 1)
    message = f"{_counted(int(suspects.sum()), 'suspect', baseline)} ({rate:.2%})"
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
    # A range that reaches 1 says that the scan cannot vouch for even a small change.
    least = 0 if report.noise_bounds["noise_high"] == 1 else DEFAULT_SUSPECT_RATE
    is_large = not baseline.is_version_1 and changed.mean() > least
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
    settled = np.sum(report.suspects() & ~still_open) / max(_scored(report), 1)
    high = report.noise_range[1] - settled
    return high if high > MAX_PLAUSIBLE_NOISE else None


def _scored(report: Report) -> int:
    """The number of rows that a rate is a share of."""
    return int(report.with_status("ok").sum())


def _counted(count: int, noun: str, baseline: Baseline | None) -> str:
    return plural(count, f"new {noun}" if baseline else noun)


def _check(report: Report, rule: str, rows: Mask, passed: bool, message: str) -> Check:
    ids, details, inlier_prob = map(report.shared.texts, ("id", "detail", "inlier_prob"))

    def case(row: int) -> Case:
        parts = [details[row]] if details[row] else []
        if rule == "suspects" and inlier_prob[row] is not None:
            parts.append(f"inlier_prob {inlier_prob[row]:.3f}")
        return Case(printable(ids[row]), printable("; ".join(parts) or "no label"))

    worst = [] if passed else report.worst_first(rows)[:MAX_CASES].tolist()
    return Check(rule, bool(passed), message, [*map(case, worst)], int(rows.sum()))
