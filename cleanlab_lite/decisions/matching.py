"""Match the lines of a decisions file to the rows of a set."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace

from cleanlab_lite.decisions.decision import Decision, Decisions
from cleanlab_lite.decisions.sources import CLUSTER
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.decisions import YES, Line, is_yes
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import ACTIONS, Report


@dataclass
class Matched:
    """`unmatched` are the lines that are about no row, and `stale` those made on another label."""

    decisions: Decisions = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unmatched: list[Line] = field(default_factory=list)
    stale: list[Line] = field(default_factory=list)


def match_lines(file: str, lines: Sequence[Line], rows: Rows, classes: Set[str]) -> Matched:
    """A line that names its row wins over one that finds it by its hash alone."""
    named: Decisions = {}
    by_content: Decisions = {}
    unmatched, stale = [], {}
    for line in (line for line in lines if line.decides):
        where, by_name = f"{file}, at {line.name},", rows.named(line) is not None
        if line.action not in ACTIONS:
            raise InputError(
                f"{where} has the decision '{line.decision}'. Write confirm, keep, relabel or drop."
            )
        if not (found := rows.find(line)):
            unmatched.append(line)
        for row in found:
            decision = rows.task.decide(line, rows.labels[row], classes, where)
            if decision is None:
                stale[row] = line
                continue
            if line.source == CLUSTER:
                decision = replace(decision, of_cluster=True)
            earlier = (named if by_name else by_content).setdefault(row, decision)
            if earlier != decision and (by_name or row not in named):
                raise InputError(f"{where} decides twice on one image, in two ways. Keep one line.")
    decisions = by_content | named
    stale = {row: line for row, line in stale.items() if row not in decisions}
    unused = {
        "match no image": [line.name for line in unmatched],
        "are stale, since the image has another label now": [rows.ids[row] for row in stale],
    }
    warnings = [
        f"{len(names):,} decisions of {file} {why}, and are not used: {listing(names, 3)}."
        for why, names in unused.items()
        if names
    ]
    return Matched(decisions, warnings, unmatched, list(stale.values()))


def allowed_classes(rows: Rows, lines: Iterable[Line]) -> set[str]:
    """The set's classes, and those that any of `lines` adds."""
    typed = {line.label for line in lines if is_yes(line.new_class)}
    new = {name for label in typed for name in rows.task.typed_names(label, rows.classes)}
    return (rows.classes | new) - {""}


def stored_decisions(report: Report) -> Decisions:
    """The decisions that a scan was given."""
    decisions = {}
    for row in report.decided.nonzero()[0].tolist():
        action, label = report.texts("decision")[row], report.texts("suggested_label")[row]
        is_new = action == "relabel" or (action == "adjust" and label != report.given[row])
        decisions[row] = Decision(action, label if is_new else None)
    return decisions


def as_line(rows: Rows, row: int, decision: Decision, source: str = "") -> Line:
    label = decision.label or ""
    names = rows.task.typed_names(label, rows.classes) if label else []
    return Line(
        rows.ids[row],
        rows.hashes[row] or "",
        decision.action,
        label,
        rows.labels[row] or "",
        new_class="" if rows.classes.issuperset(names) else YES,
        source=source,
        label_only=YES if decision.label_only else "",
        has_duplicates=YES if rows.has_duplicates(row) else "",
    )
