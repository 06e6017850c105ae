"""The gate's rule for known images whose label has changed since the baseline."""

from collections import Counter, defaultdict

from cleanlab_lite.arrays import Mask
from cleanlab_lite.gating.baseline import Baseline, label_hash, split_entry
from cleanlab_lite.gating.check import MAX_CASES, Case, Check
from cleanlab_lite.report.schema import Report
from cleanlab_lite.text import plural, printable


def relabel_check(report: Report, baseline: Baseline) -> Check:
    """List them all, and fail if most of a class's known images have left it."""
    changed = baseline.changed_rows(report)
    moves, known = _relabelled(report, baseline, changed), ~changed
    ids, labels = report.shared.texts("id"), report.texts("label")
    stayed = Counter(n for row in known.nonzero()[0] for n in report.names_in(labels[row]))
    left = Counter[str]()
    for row, old in moves.items():
        before, after = set(report.names_in(old)), set(report.names_in(labels[row]))
        left.update(before - after)
        stayed.update(before & after)
    emptied = sorted(name for name in left if left[name] > stayed[name])
    cases = [
        (name, f"{left[name]:,} of its {left[name] + stayed[name]:,} images have left this class")
        for name in emptied
    ]
    cases += [
        (ids[row], f"was {old or 'labelled otherwise'}, and is {labels[row] or 'unlabeled'}")
        for row, old in moves.items()
    ]
    noun = "known image" if report.task.one_row_per_image else "known row"
    message = f"{plural(len(moves), noun)} with another label, limit half of each class"
    shown = [Case(*map(printable, case)) for case in cases[:MAX_CASES]]
    return Check("relabelled", not emptied, message, shown, len(cases))


def _relabelled(report: Report, baseline: Baseline, changed: Mask) -> dict[int, str | None]:
    """The old label of each such row, or None if it had none or its hash fits no known label.

    A new duplicate with another label is no relabel, since the old image is still there.
    """
    entries, gone = baseline.entries_of(report), defaultdict(list)
    for entry in sorted((baseline.images or frozenset()).difference(entries)):
        image, label = split_entry(entry)
        gone[image].append(label)
    named = (report.task.annotation.label_of([name]) for name in baseline.classes or ())
    label_with = {label_hash(x): x for x in (*dict.fromkeys(report.texts("label")), *named)}
    rows = changed.nonzero()[0].tolist()
    old = ((row, gone.get(split_entry(entries[row] or "")[0])) for row in rows)
    return {row: label_with.get(hashes[0]) for row, hashes in old if hashes}
