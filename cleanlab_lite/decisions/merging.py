"""Merge the lines that arrive into the lines of a scan's decisions file, in memory."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from cleanlab_lite.decisions.following import Follower
from cleanlab_lite.decisions.matching import Matched, allowed_classes, as_line, match_lines
from cleanlab_lite.decisions.sheet import Entry, Sheet
from cleanlab_lite.decisions.sources import CLUSTER, REVIEW, Incoming
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.decisions import CLEAR, Line
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.storage import AUDIT, DECISIONS, PAGE, REPORT, SUSPECTS
from cleanlab_lite.text import plural

Merged = dict[str, dict[Line, Line]]
"""For each file's key: its lines as they were last merged, and what each of them became."""

_BY_HAND = ("", REVIEW, CLUSTER, SUSPECTS, AUDIT)


class Merge:
    """A three-way merge, so that a line which was merged before does not undo a later decision.

    `sheet` and `merged` are changed in place.
    """

    def __init__(self, sheet: Sheet, merged: Merged, rows: Rows, follower: Follower) -> None:
        self.sheet, self.merged, self.follow = sheet, merged, follower.follow
        self.arrived = False
        """Whether any file has lines that were not merged before."""
        self.edited = False
        """Whether the sheet has gained, lost or replaced a line."""
        self.followed = False
        """Whether any line of the sheet has been completed, or brought up to date."""
        self._rows, self._follower = rows, follower
        self._is_new = not sheet.header
        self.warnings: list[str] = []
        self._entries: dict[int, list[Entry]] = defaultdict(list)
        for entry in sheet.entries:
            line = self.follow(entry.line)
            self.followed |= line != entry.line
            entry.line = line
            self._index(entry)
        for key, lines in merged.items():
            merged[key] = {line: self.follow(became) for line, became in lines.items()}

    def result(self) -> Matched:
        matched = self._match(DECISIONS, [entry.line for entry in self.sheet.entries])
        return replace(matched, warnings=self.warnings + matched.warnings)

    def add(self, file: Incoming, typed_later: bool = False, quietly: bool = False) -> None:
        """With `typed_later`, the lines that a person typed into the sheet win over the file's.

        `quietly` gives no warning of the decisions that the file overrides.
        """
        before = self.merged.get(file.key, {})
        now = {
            line: before.get(line) or self.follow(line)._replace(source=line.source or file.name)
            for line in file.lines
            if line.decision or line.label
        }
        wanted = {line: new for line, new in now.items() if not (file.in_folder and line in before)}
        found = self._match(file.name, [*wanted.values()])
        if not file.in_folder and before.keys().isdisjoint(now):
            self._require_a_match(file, found)
        self._take_back(file, before, now)
        self._keep_for_later(found.unmatched + found.stale)
        overridden = self._apply(file.name, self._decided(wanted, found), before, typed_later)
        if not quietly:
            self.warnings += overridden
        for line, notes in file.notes.items():
            if notes and (line.decides or file.in_folder):
                is_new = line.decides and line not in before
                self._add_notes(now.get(line) or self.follow(line), notes, is_new)
        lost = {line for line in found.unmatched if not line.sha256}
        self.merged[file.key] = {line: new for line, new in now.items() if new not in lost}
        self.arrived |= self.merged[file.key] != before
        self.warnings += file.warnings

    def put(self, row: int, line: Line | None) -> None:
        """Make `line` the one line on `row`. With None, only a person's notes on it stay."""
        self.edited = True
        entries = self._entries.pop(row, [])
        for entry in entries:
            self._split_off(entry, row)
        blank = self.blank(row)
        if not entries:
            entries = [Entry(blank)]
            self.sheet.add(entries[0])
        for entry in entries:
            entry.line = line if line and entry is entries[0] else blank
            if entry.line.decides or entry.notes:
                self._entries[row].append(entry)
            else:
                del self.sheet.rows[entry]

    def line_on(self, row: int) -> Line | None:
        """The line that decides on `row`, be it stale or not."""
        return next((each.line for each in self._entries.get(row, ()) if each.line.decides), None)

    def blank(self, row: int) -> Line:
        """A line that only names `row`."""
        return Line(self._rows.ids[row], self._rows.hashes[row] or "")

    def _apply(
        self,
        name: str,
        decided: Iterable[tuple[Line, int, Line]],
        before: Container[Line],
        typed_later: bool,
    ) -> list[str]:
        """Put the `decided` lines of the file `name` into the sheet. Returns warnings."""
        overridden, outdated, warnings = [], [], []
        for line, row, new in decided:
            if self._is_echo(new, row):
                continue
            old = self.line_on(row)
            is_typed_later = typed_later and old is not None and not old.source
            if old and (old.action, old.label) == (new.action, new.label):
                if old._replace(source=new.source) != new:  # It may be stale, or lack a field.
                    self.put(row, new)
            elif is_typed_later or (line in before and self._was_overruled(new, old)):
                outdated.append(new.id)
            else:
                if old and old.source != new.source:
                    overridden.append(new.id)
                self.put(row, new)
        for verb, when, ids in (("overrides", "before", overridden), ("leaves", "since", outdated)):
            if ids:
                count = plural(len(ids), "decision")
                warnings.append(f"{name} {verb} {count} made {when}: {listing(ids, 3)}.")
        return warnings

    def _is_echo(self, line: Line, row: int) -> bool:
        """A report and its page repeat the lines, and never overrule the originals."""
        return (line.source == PAGE and not self._is_new) or (
            line.source == REPORT and bool(self._entries[row])
        )

    def _was_overruled(self, new: Line, old: Line | None) -> bool:
        """Whether a person has changed or taken back the line `new` since it was last merged."""
        is_by_hand = old is None or old.source in (*_BY_HAND, new.source)
        return is_by_hand and not self._is_new

    def _add_notes(self, line: Line, notes: Mapping[str, str], replace_old: bool) -> None:
        added = {self.sheet.column(name): cell for name, cell in notes.items()}
        for row in self._rows.find(line):
            if not self._entries[row]:
                self.sheet.add(entry := Entry(Line(line.id, line.sha256)))
                self._entries[row].append(entry)
            entry = self._entries[row][0]
            joined = entry.notes | added if replace_old else added | entry.notes
            self.edited |= joined != entry.notes
            entry.notes = joined

    def _decided(
        self, lines: Mapping[Line, Line], found: Matched
    ) -> Iterator[tuple[Line, int, Line]]:
        """Each line as it arrived, with each row that it decides on and that row's full line."""
        stale = set(found.stale)
        for line, new in lines.items():
            if new.decides and new not in stale:
                for row in (row for row in self._rows.find(new) if row in found.decisions):
                    yield line, row, as_line(self._rows, row, found.decisions[row], new.source)

    def _take_back(
        self, file: Incoming, before: Mapping[Line, Line], now: Mapping[Line, Line]
    ) -> None:
        """A cell that was emptied takes back its own decision, and `clear` takes back any.

        A line that is gone takes back nothing, since a file may be one batch of several.
        """
        made = {(old.id, old.sha256): new for old, new in before.items() if old not in now}
        for line in (line for line in (file.lines if made else now) if not line.decides):
            if line.action == CLEAR and line not in before:
                rows = self._rows.find(now[line])
            elif new := made.get((line.id, line.sha256)):
                rows = [row for row in self._rows.find(new) if self._is_from(row, new)]
            else:
                continue
            for row in filter(self.line_on, rows):
                self.put(row, None)

    def _is_from(self, row: int, line: Line) -> bool:
        old = self.line_on(row)
        return old is not None and old.source == line.source

    def _keep_for_later(self, lines: list[Line]) -> None:
        """A line's image or label may come back. With no hash, it could hit another image."""
        present = {entry.line for entry in self.sheet.entries}
        for entry in (Entry(line) for line in lines if line.sha256 and line not in present):
            self.sheet.add(entry)
            self._index(entry)
            self.edited = True
        if lost := [line for line in lines if not line.sha256]:
            self.warnings.append(
                f"{len(lost):,} decisions of {lost[0].source} match no image, and are not used: "
                f"{listing((line.name for line in lost), 3)}."
            )

    def _split_off(self, entry: Entry, row: int) -> None:
        """A line that gives only a hash may be about other rows too. Each gets its own line."""
        for other in self._rows.find(entry.line):
            if other != row and entry in self._entries[other]:
                self._entries[other].remove(entry)
                if not self._entries[other]:
                    own = Entry(self.follow(entry.line._replace(id=self._rows.ids[other])))
                    self.sheet.add(own)
                    self._index(own)

    def _index(self, entry: Entry) -> None:
        for row in self._rows.find(entry.line):
            self._entries[row].append(entry)

    def _match(self, name: str, lines: Sequence[Line]) -> Matched:
        own = (entry.line for entry in self.sheet.entries)
        return match_lines(name, lines, self._rows, allowed_classes(self._rows, [*own, *lines]))

    def _require_a_match(self, file: Incoming, found: Matched) -> None:
        was_scanned = any(map(self._follower.knows, found.unmatched))
        if found.unmatched and not (found.decisions or found.stale or was_scanned):
            raise InputError(
                f"No line of {file.name} matches an image of this data, such as "
                f"{found.unmatched[0].name}. Give the decisions that were saved for this data set."
            )
