"""Edit a scan's decisions a few at a time, as the review page does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.decisions.matching import Matched, allowed_classes, match_lines
from cleanlab_lite.decisions.merging import Merge
from cleanlab_lite.decisions.sources import REVIEW, Incoming
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.storage import DECISIONS


class Edit(NamedTuple):
    """A row's line before and after a change. Where it has none, the line only names the row."""

    before: Line
    after: Line


class Clash(NamedTuple):
    """A row on which a file disagrees with an earlier decision. With `new` None, it clears that."""

    row: int
    old: Decision
    new: Decision | None


@dataclass(frozen=True)
class Loading:
    """What a file would do. It has `count` decisions on these rows."""

    count: int
    clashes: list[Clash]
    warnings: list[str]


class Editor:
    """Keeps the file in memory until something else writes to it. It is not thread-safe.

    So a decision takes about as long however many there are.
    """

    def __init__(self, store: DecisionStore) -> None:
        self._store, self._rows, self._version = store, store.rows, ""
        self._refresh()

    @property
    def matched(self) -> Matched:
        """A new object whenever the decisions may have changed. The old one stays as it was."""
        self._refresh()
        return self._matched

    @property
    def classes(self) -> set[str]:
        """Those of the set, and those that decisions add."""
        return self._classes

    def line_on(self, row: int) -> Line:
        return _line_on(self._merge, row)

    def put(self, lines: Sequence[Line]) -> list[Edit]:
        """Save `lines` in place of earlier ones, all or none. One with no decision clears."""
        return self.swap([(None, line) for line in lines])

    def swap(self, changes: Sequence[tuple[Line | None, Line]]) -> list[Edit]:
        """As `put`, but leave out each line whose row no longer decides as the line before it."""
        with self._editing():
            new: dict[int, Line] = {}
            for expected, line in changes:
                row = self._rows.named(line)
                if row is None and expected is None:
                    raise InputError(f"The report has no image {line.id}. Reload the page.")
                if row is not None and (expected is None or _agree(expected, self.line_on(row))):
                    new[row] = self._merge.follow(line)._replace(source=line.source or REVIEW)
            old = {row: self.line_on(row) for row in new}
            for row, line in new.items():
                self._merge.put(row, line if line.decides else None)
            if new:
                self._match_again(old, new)
                self._store.save_sheet(self._merge.sheet)
        return [Edit(old[row], self.line_on(row)) for row in new]

    def preview(self, file: Incoming) -> Loading:
        self._refresh()
        return self._with_file(file)[1]

    def load(self, file: Incoming, wins_clashes: bool) -> list[Edit]:
        with self._editing():
            merge, loading = self._with_file(file)
            if not wins_clashes:
                for clash in loading.clashes:
                    merge.put(clash.row, self.line_on(clash.row))
            old, new = self._matched.decisions, self._store.save(merge).decisions
            rows = [row for row in old.keys() | new.keys() if old.get(row) != new.get(row)]
            edits = [Edit(self.line_on(row), _line_on(merge, row)) for row in rows]
            self._take(merge)
        return edits

    def _with_file(self, file: Incoming) -> tuple[Merge, Loading]:
        """The person is asked about each clash, so an earlier merge of the file plays no part."""
        old, merge = self._matched, self._store.merge()
        merge.merged.pop(file.key, None)
        merge.add(file, quietly=True)
        lines = [line for line in merge.merged.pop(file.key).values() if line.decides]
        new = merge.result()
        clashes = [
            Clash(row, each, new.decisions.get(row))
            for row, each in sorted(old.decisions.items())
            if _differ(each, new.decisions.get(row))
        ]
        count = len({row for line in lines for row in self._rows.find(line)} & new.decisions.keys())
        return merge, Loading(count, clashes, [w for w in new.warnings if w not in old.warnings])

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """If the edit fails, the file is read again, since the memory may then differ from it."""
        with self._store.locked():
            if self._store.version != self._version:
                self._store.save(merge := self._store.merge())
                self._take(merge)
            self._version = ""
            yield
            self._version = self._store.version

    def _refresh(self) -> None:
        if (version := self._store.version) != self._version:
            if (merge := self._store.merge()).arrived or merge.edited:
                with self._store.locked():
                    self._store.save(merge := self._store.merge())
                    version = self._store.version
            self._take(merge)
            self._version = version

    def _take(self, merge: Merge) -> None:
        self._merge, self._matched = merge, merge.result()
        self._classes = allowed_classes(self._rows, (each.line for each in merge.sheet.entries))
        merge.sheet.text(self._store.as_saved)  # The next save then has little left to do.

    def _match_again(self, old: Mapping[int, Line], new: Mapping[int, Line]) -> None:
        """Match only the `new` lines, unless the others or the warnings depend on the change."""
        classes = self._classes | allowed_classes(self._rows, new.values())
        found = match_lines(DECISIONS, [*new.values()], self._rows, classes)
        decisions = dict(self._matched.decisions)
        was_stale = any(line.decides and row not in decisions for row, line in old.items())
        if found.stale or was_stale or any(line.new_class for line in old.values()):
            self._take(self._merge)
            return
        for row in new:
            decisions.pop(row, None)
        self._matched = replace(self._matched, decisions=decisions | found.decisions)
        self._classes = classes


def _line_on(merge: Merge, row: int) -> Line:
    return merge.line_on(row) or merge.blank(row)


def _agree(one: Line, other: Line) -> bool:
    return (one.action, one.label, one.label_only) == (other.action, other.label, other.label_only)


def _differ(old: Decision, new: Decision | None) -> bool:
    """`confirm` after `keep` differs, since the file may then go. The reverse adds to it."""
    if new is None or (old.action == "drop") != (new.action == "drop"):
        return True
    return old.label != new.label or (old.keeps_file and not new.keeps_file)
