"""Match the lines of decisions files to the rows of a set."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions.decision import (
    ACTIONS,
    Decision,
    Decisions,
    class_decision,
    tag_decision,
    typed_tags,
)
from cleanlab_lite.report.decisions.files import Line, read_lines
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.text import plural
from cleanlab_lite.storage import DECISIONS

_NO = ("", "no", "false", "0")


@dataclass
class Matched:
    """`cleared` are the rows of lines that have no decision."""

    decisions: Decisions = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    cleared: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class DecisionFiles:
    """Each file's lines, with the weakest file first. `own` is the one in the scan's folder."""

    lines: dict[Path, list[Line]]
    own: Path | None = None

    @classmethod
    def read(
        cls, paths: Sequence[Path] | None, out: Path | None, progress: Progress
    ) -> "DecisionFiles":
        lines = {path: read_lines(path) for path in paths or ()}
        own = out / DECISIONS if out else None
        if own is None or not own.is_file():
            return cls(lines)
        if named := [path for path in lines if path.samefile(own)]:
            return cls(lines, named[0])
        progress.note(f"Using the decisions in {own}")
        return cls({own: read_lines(own)} | lines, own)

    def match(self, rows: Rows, stored: Report | None = None) -> Matched:
        """Later files win. All of them win over the decisions that the report `stored` holds."""
        earlier, result = stored_decisions(stored) if stored else {}, Matched()
        lines = [line for each in self.lines.values() for line in each]
        new = {line.label for line in lines if normalize_name(line.new_class) not in _NO}
        new |= {each.label or "" for each in earlier.values()}
        if rows.multi_label:
            new = {tag for label in new for tag in typed_tags(label, rows.classes)}
        classes = rows.classes | new
        for path, each in self.lines.items():
            found = match_lines(path, each, rows, classes - {""}, required=path != self.own)
            known = result.decisions
            if differing := [r for r, d in found.decisions.items() if known.get(r, d) != d]:
                found.warnings.append(
                    f"{path} overrides {plural(len(differing), 'decision')} of an earlier file: "
                    f"{listing((rows.ids[row] for row in differing), 3)}."
                )
            result.decisions |= found.decisions
            result.warnings += found.warnings
            result.cleared |= found.cleared if path == self.own else set()
        kept = {row: each for row, each in earlier.items() if row not in result.cleared}
        return Matched(kept | result.decisions, result.warnings)


def stored_decisions(report: Report) -> Decisions:
    """The decisions that a scan was given."""
    return {
        row: Decision(action, report.texts("suggested_label")[row] if action == "relabel" else None)
        for row in report.decided.nonzero()[0].tolist()
        if (action := report.texts("decision")[row])
    }


def as_lines(report: Report, decisions: Decisions) -> list[Line]:
    ids, hashes, labels = map(report.texts, ("id", "sha256", "label"))
    known = report.class_sizes.keys() if any(each.label for each in decisions.values()) else set()
    return [
        Line(
            ids[row], hashes[row] or "", each.action, each.label or "", labels[row] or ""
        )._replace(new_class="" if set(report.names_in(each.label)) <= known else "yes")
        for row, each in decisions.items()
    ]


def match_lines(
    path: Path, lines: list[Line], rows: Rows, classes: Set[str], required: bool = True
) -> Matched:
    """If the file is `required`, it is an error that none of its lines is about this set."""
    named: Decisions = {}
    by_content: Decisions = {}
    unmatched, stale, cleared = [], [], set[int]()
    for line in lines:
        found, by_name, given = rows.find(line)
        if not line.decision and not line.label:
            cleared.update(found)
            continue
        where = f"{path}, at {line.id or line.sha256 or 'a line with no id'},"
        if normalize_name(line.decision) not in ACTIONS:
            raise InputError(
                f"{where} has the decision '{line.decision}'. Write keep, relabel or drop."
            )
        if not found:
            unmatched.append(line.id or line.sha256)
        for row in found:
            decide = tag_decision if rows.multi_label else class_decision
            decision = decide(line, given, rows.labels[row], classes, where)
            if decision is None:
                stale.append(row)
            elif (named if by_name else by_content).setdefault(row, decision) != decision and (
                by_name or row not in named
            ):
                raise InputError(f"{where} decides twice on one image, in two ways. Keep one line.")
    decisions = by_content | named
    if required and unmatched and not (decisions or stale or any(map(rows.knows, unmatched))):
        raise InputError(
            f"No line of {path} matches an image of this data, such as {unmatched[0]}. "
            "Give the decisions that were saved for this data set."
        )
    unused = {
        "match no image": unmatched,
        "are stale, since the image has another label now": [
            rows.ids[row] for row in stale if row not in decisions
        ],
    }
    warnings = [
        f"{len(names):,} decisions of {path} {why}, and are not used: {listing(names, 3)}."
        for why, names in unused.items()
        if names
    ]
    return Matched(decisions, warnings, cleared)
