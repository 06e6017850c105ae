"""Keep each line on the image that it was about, while files move and classes are renamed."""

from collections.abc import Iterable, Mapping

from cleanlab_lite.decisions.decision import class_named
from cleanlab_lite.decisions.history import History, find_renames, renamed_classes
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.decisions import YES, Line, is_yes
from cleanlab_lite.report.rows import Rows


class Follower:
    """Rewrites lines that were made on the rows `seen`, so that they are about the rows `today`.

    `pairs` gives today's row for each of `seen`, and `history` what had changed before `seen`.
    """

    def __init__(self, seen: Rows, today: Rows, pairs: Mapping[int, int], history: History) -> None:
        self._seen, self._today, self._pairs = seen, today, pairs
        self._renames = {}
        if seen is not today:
            self._renames = renamed_classes(seen, today, pairs)
            history = history.after(seen, today, pairs)
        self._former, self._deleted = dict(history.classes), set(history.deleted)
        self._classes = today.classes | self._former.keys()

    def learn_renames(self, lines: Iterable[Line]) -> list[str]:
        """For classes that no scan in this folder has seen, go by the images of `lines`.

        Returns a warning that names the renames.
        """
        today = self._today
        changes = [
            (given, today.names_in(today.labels[row]), 1)
            for line in lines
            if not self._classes.issuperset(given := self._names(line.given_label))
            for row in today.find(line)
        ]
        found = find_renames(changes, today)
        found = {old: new for old, new in found.items() if old not in self._classes}
        self._former |= found
        self._classes |= found.keys()
        renames = listing(f"{old} as {new}" for old, new in found.items())
        return [f"The decisions have classes that are gone, and read {renames}."] if found else []

    def follow(self, line: Line) -> Line:
        """`line` with today's id and class names, and with its image's hash and label filled in."""
        seen, today = self._seen, self._today
        if self._deleted and (line.id, line.sha256) in self._deleted:
            line = line._replace(has_duplicates=YES)
        row = seen.named(line)
        if row is None and (new := today.named(line)) is not None:
            return self._renamed(_pinned(line, today, new))
        if row is None and len(found := seen.find(line)) == 1:
            row = found[0]
        if row is None:
            return self._renamed(line)
        line, now = _pinned(line, seen, row), self._pairs.get(row)
        if now is None:
            return self._renamed(line)
        line = line._replace(id=today.ids[now], sha256=today.hashes[now] or "")
        line = line._replace(has_duplicates=YES if today.has_duplicates(now) else "")
        has_new_names = line.given_label == today.labels[now] != seen.labels[row]
        return line if has_new_names else self._renamed(line)

    def knows(self, line: Line) -> bool:
        """Whether an earlier scan had the line's image."""
        return self._seen.named(line) is not None or (line.id, line.sha256) in self._deleted

    def _renamed(self, line: Line) -> Line:
        """A class that a person adds may have the name that a renamed one had."""
        renames = {old: new for old, new in self._former.items() if new} | self._renames
        label = self._rename(line.label, self._renames if is_yes(line.new_class) else renames)
        given = self._rename(line.given_label, renames)
        if line.action == "relabel" and label == given and line.label != line.given_label:
            action = "confirm" if is_yes(line.label_only) else "keep"  # The classes were merged.
            return line._replace(decision=action, label="", given_label=given, label_only="")
        if set(self._names(label)) & (self._seen.classes - self._today.classes):
            line = line._replace(new_class=YES)  # The class has lost all its other images.
        return line._replace(label=label, given_label=given)

    def _rename(self, label: str, renames: Mapping[str, str]) -> str:
        if not renames or renames.keys().isdisjoint(names := self._names(label)):
            return label
        renamed = [renames.get(name, name) for name in names]
        return self._today.task.annotation.label_of(renamed)

    def _names(self, label: str) -> list[str]:
        """The classes that a typed label means."""
        if not label:
            return []
        typed = self._today.task.typed_names(label, self._classes)
        return [(class_named(name, self._classes) or [name])[0] for name in typed]


def _pinned(line: Line, rows: Rows, row: int) -> Line:
    return line._replace(
        id=rows.ids[row],
        sha256=rows.hashes[row] or "",
        given_label=line.given_label or rows.labels[row] or "",
        has_duplicates=YES if rows.has_duplicates(row) else line.has_duplicates,
    )
