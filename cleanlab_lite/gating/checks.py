"""The gate's rules: suspects, unreadable files, issues that have a limit, labels and classes."""

import difflib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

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
        elif baseline and kind.name in found and not (kind.grouped_by or kind.arises_by_edit):
            rows &= baseline.new_images(report)
        if kind.name == "leak":
            checks.append(_leak_check(report, found["leak"], rows, limits["leak"], word))
        elif kind.name == "caption" and np.isnan(report.numbers("caption_prob")).all():
            checks += _unchecked_captions(report, config)
        else:
            checks.append(_issue_check(report, kind, rows, limits[kind.name], word))
    if report.task.is_labelled or report.set_issues:
        checks += [_set_check(report, x, limits[x], baseline) for x in TITLES if x in limits]
    if baseline and baseline.knows_labels and report.task.is_labelled and report.task.labels_rows:
        checks.append(relabel_check(report, baseline))
    if baseline and report.task.is_labelled:
        checks.append(_label_check(report, baseline))
    if baseline and baseline.classes is not None and report.task.is_labelled:
        checks.append(_class_check(report, baseline))
    return checks


def _leak_check(report: Report, still_open: Mask, new: Mask, limit: Limit, word: str) -> Check:
    """Count the held-out images that are in training, as the scan does, and the rarer leaks."""
    images, leaked = report.image_numbers, leaked_held_out(report, still_open)
    in_training = between_held_out = 0
    for rows in (np.array(rows) for rows in report.groups("duplicate_group") if new[rows].any()):
        if leaked[rows].any():  # If only the copy in training is new, that is still one new leak.
            in_training += max(len(set(images[rows[leaked[rows] & new[rows]]])), 1)
        else:
            between_held_out += spans_splits(report, rows[still_open[rows]])
    counts = {
        "held-out image in training": in_training,
        "image in several held-out splits": between_held_out,
        "training image of a held-out group": len(set(images[group_leaks(report) & new])),
    }
    parts = [
        f"{count:,} {word}{what.replace('image', 'image' if count == 1 else 'images')}"
        for place, (what, count) in enumerate(counts.items())
        if count or not place
    ]
    count = sum(counts.values())
    passed = limit.allows(count, int(report.with_status("ok").sum()))
    check = _check(report, "leaks", new, passed, f"{', '.join(parts)}, limit {limit}")
    return replace(check, count=count)


def _unchecked_captions(report: Report, config: GateConfig) -> list[Check]:
    """If the corpus has some. They fail only a limit that was asked for."""
    is_asked = "caption" in str(config.max_issues).lower()
    check = Check("caption", not is_asked, "not checked, since the scan judged no caption", [], 0)
    return [check] if any(report.texts("caption")) else []


def _set_check(report: Report, name: str, limit: Limit, baseline: Baseline | None) -> Check:
    accepted = set(baseline.set_issues.get(name, ()) if baseline else ())
    found = [x for x in report.set_issues if x.name == name and not accepted.issuperset(x.subjects)]
    cases = [Case(printable(listing(x.subjects)), printable(x.detail)) for x in found]
    message = (
        f"{plural(len(found), 'new fault' if baseline else 'fault')} of the set, limit {limit}"
    )
    if name == MISNAMED_CLASS and not report.settings.get("text_model"):
        message = "not checked, since the scan read no class names"
    return Check(name, limit.allows(len(found), 1), message, cases[:MAX_CASES], len(found))


def _issue_check(report: Report, kind: IssueKind, rows: Mask, limit: Limit, word: str) -> Check:
    """Duplicates count beyond the first."""
    rule, words = kind.gate_rule or (kind.name, f"with the issue {kind.name}")
    images, of_rows = report.image_numbers, not (report.task.one_row_per_image or kind.of_image)
    count = int(rows.sum()) if of_rows else len(set(images[rows]))
    if kind.grouped_by:
        groups = ((images[group], rows[group]) for group in report.groups(kind.grouped_by))
        counts = [(len(set(every[found])), len(set(every))) for every, found in groups]
        count = sum(min(n, size - 1) for n, size in counts)
    passed = limit.allows(count, int(report.with_status("ok").sum()))
    message = f"{plural(count, word + ('row' if of_rows else 'image'))} {words}, limit {limit}"
    return _check(report, rule, rows, passed, message)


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
    rate = suspects.sum() / max(report.with_status("ok").sum(), 1)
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
    settled = np.sum(report.suspects() & ~still_open) / max(report.with_status("ok").sum(), 1)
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
