"""Match the lines of decisions files to the rows of a set."""

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.data.tags import SEPARATORS, join_tags, names_in, parse_list, split_tags
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions.files import Line, read_lines
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.text import plural, printable
from cleanlab_lite.storage import DECISIONS

ACTIONS = ("keep", "relabel", "drop")
_NO = ("", "no", "false", "0")


@dataclass(frozen=True)
class Decision:
    """`label` is set for `relabel` alone."""

    action: str
    label: str | None = None


Decisions = dict[int, Decision]


@dataclass(frozen=True)
class Rows:
    """The rows as they are today. `scanned` is the report that the reviewer may have seen."""

    ids: Sequence[str]
    hashes: Sequence[str | None]
    labels: Sequence[str | None]
    scanned: Report | None = None
    multi_label: bool = False

    @classmethod
    def of(cls, report: Report, scanned: Report | None = None) -> "Rows":
        ids, hashes, labels = map(report.texts, ("id", "sha256", "label"))
        return cls(ids, hashes, labels, scanned or report, report.multi_label)

    @cached_property
    def classes(self) -> set[str]:
        return {name for label in set(self.labels) for name in names_in(label, self.multi_label)}

    def find(self, line: Line) -> tuple[list[int], bool, str | None]:
        """The rows that `line` is about, whether it names them, and the label that it was made on.

        A line matches by content, and its `id` chooses among rows with the same bytes. What a
        line leaves out is taken from the scanned row that had its id.
        """
        seen_hash, seen_label = self._seen.get(line.id, (None, None))
        digest, named = line.sha256.lower() or seen_hash, self._row_with_id.get(line.id)
        rows = self._rows_with_hash.get(digest or "", [])
        given = line.given_label or (seen_label if digest == seen_hash else None)
        by_id = not line.sha256 and not (rows and line.id.isdecimal())
        if named is not None and (by_id or named in rows):
            return [named], True, given
        # Its file was renamed or deleted. A copy that was there all along is another file.
        if line.id in self._seen:
            rows = [r for r in rows if self._seen.get(self.ids[r], ("",))[0] != self.hashes[r]]
        return rows, False, given

    def knows(self, name: str) -> bool:
        return name in self._seen

    @cached_property
    def _seen(self) -> dict[str, tuple[str | None, str | None]]:
        if self.scanned is None:
            return {}
        ids, hashes, labels = map(self.scanned.texts, ("id", "sha256", "label"))
        return dict(zip(ids, zip(hashes, labels, strict=True), strict=True))

    @cached_property
    def _row_with_id(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def _rows_with_hash(self) -> Mapping[str | None, list[int]]:
        rows = defaultdict(list)
        for row, digest in enumerate(self.hashes):
            rows[digest].append(row)
        return rows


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
            new = {tag for label in new for tag in _typed_tags(label, rows.classes)}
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
            decide = _tag_decision if rows.multi_label else _decision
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


def _decision(
    line: Line, given: str | None, today: str | None, classes: Set[str], where: str
) -> Decision | None:
    """None if the decision was made on another label than the row has `today`."""
    action = normalize_name(line.decision)
    if not classes:  # The labels play no part, as in `gan`.
        return Decision("drop" if action == "drop" else "keep")
    if action == "keep" and line.label and not _alike(line.label, given or today or ""):
        raise InputError(
            f"{where} says keep, beside the other label '{line.label}'. Which is meant? Write "
            "relabel to change the label, or empty the label to keep it."
        )
    if action == "relabel" and _class_named(line.label, classes) == [today]:
        return Decision("keep")
    if given and not (today and _alike(given, today) and (given == today or given not in classes)):
        return None
    if action != "relabel":
        return Decision(action)
    return Decision(action, _known_class(line.label, classes, where))


def _tag_decision(
    line: Line, given: str | None, today: str | None, classes: Set[str], where: str
) -> Decision | None:
    if not line.label and normalize_name(line.decision) == "relabel":
        raise InputError(f"{where} relabels, but has no label. Write the tags, or [] for none.")
    tags = (_known_class(tag, classes, where) for tag in _typed_tags(line.label, classes))
    label, given = line.label and join_tags(tags), given and join_tags(_typed_tags(given, classes))
    lists = set(filter(None, (label, given, today, "[]")))
    return _decision(line._replace(label=label), given, today, lists, where)


def _typed_tags(text: str, classes: Set[str]) -> list[str]:
    """A list in brackets, one tag, or tags with a separator between them."""
    if (tags := parse_list(text)) is not None:
        return tags
    separator = next((mark for mark in SEPARATORS if mark in text), "|")
    return [text] if _class_named(text, classes) else split_tags(text.strip("[]"), separator)


def _known_class(label: str, classes: Set[str], where: str) -> str:
    if len(alike := _class_named(label, classes)) == 1:
        return alike[0]
    close = alike or difflib.get_close_matches(label, classes) or sorted(classes)
    raise InputError(
        f"{where} relabels as '{label}', which is no class of this data. Write one such as: "
        f"{listing(close)}. To add a class, write yes in a column new_class."
    )


def _class_named(label: str, classes: Set[str]) -> list[str]:
    return [label] if label in classes else sorted(name for name in classes if _alike(name, label))


def _alike(one: str, other: str) -> bool:
    return _as_a_spreadsheet_has_it(one) == _as_a_spreadsheet_has_it(other)


def _as_a_spreadsheet_has_it(label: str) -> str | float:
    """Normalise a label as a spreadsheet would: it saves 007 as 7, and True as TRUE."""
    try:
        return number if (number := float(label)) == number else "nan"
    except ValueError:
        return normalize_name(printable(label))
