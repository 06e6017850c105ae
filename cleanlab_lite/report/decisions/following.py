"""Keep each line on the image that it was about, while files move and classes are renamed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set

from cleanlab_lite.data.tags import join_tags, names_in
from cleanlab_lite.report.decisions.decision import class_named, typed_tags
from cleanlab_lite.report.decisions.line import YES, Line
from cleanlab_lite.report.decisions.rows import Rows


class Follower:
    """Rewrites lines that were made on the rows `seen`, so that they are about the rows `today`.

    `pairs` gives today's row for each of `seen`. Where no earlier scan shows that a class was
    renamed, `lines` may.
    """

    def __init__(
        self, seen: Rows, today: Rows, pairs: Mapping[int, int], lines: Iterable[Line]
    ) -> None:
        self._seen, self._today, self._pairs = seen, today, pairs
        self._classes = seen.classes | today.classes
        changes = [
            (names_in(seen.labels[old], seen.multi_label), self._todays_names(new))
            for old, new in (pairs.items() if seen is not today else ())
        ]
        for line in lines:
            if not set(given := tuple(self._names(line.given_label))) <= self._classes:
                changes += [(given, self._todays_names(row)) for row in today.find(line)]
        self._renames = find_renames(changes, today.classes)

    def follow(self, line: Line) -> Line:
        """`line` with today's id and class names, and with its image's hash and label filled in."""
        seen, today = self._seen, self._today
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
        """Whether the earlier scan had the line's image."""
        return self._seen.named(line) is not None

    def _renamed(self, line: Line) -> Line:
        label, given = self._rename(line.label), self._rename(line.given_label)
        if label == given and line.label != line.given_label:  # Two classes were merged.
            given = line.given_label
        if set(self._names(label)) & (self._seen.classes - self._today.classes):
            line = line._replace(new_class=YES)  # The class has lost all its other images.
        return line._replace(label=label, given_label=given)

    def _rename(self, label: str) -> str:
        names = self._names(label)
        if self._renames.keys().isdisjoint(names):
            return label
        renamed = [self._renames.get(name, name) for name in names]
        return join_tags(renamed) if self._today.multi_label else renamed[0]

    def _names(self, label: str) -> list[str]:
        """The classes that a typed label means."""
        if not label:
            return []
        typed = typed_tags(label, self._classes) if self._today.multi_label else [label]
        return [(class_named(name, self._classes) or [name])[0] for name in typed]

    def _todays_names(self, row: int) -> tuple[str, ...]:
        return names_in(self._today.labels[row], self._today.multi_label)


def find_renames(
    changes: Iterable[tuple[Iterable[str], Iterable[str]]], classes: Set[str]
) -> dict[str, str]:
    """The new name of each class that was renamed, from some images' old and new classes.

    Most images of such a class have one new name. Its old name is gone from today's `classes`, or
    has passed to another renamed class.
    """
    sizes, moves = Counter[str](), Counter[tuple[str, str]]()
    for old, new in ((set(before), set(after)) for before, after in changes):
        sizes.update(old)
        moves.update((before, after) for before in old - new for after in new - old)
    renames: dict[str, str] = {}
    for (old_name, new_name), count in moves.most_common():
        if 2 * count > sizes[old_name]:
            renames.setdefault(old_name, new_name)
    taken = set(renames.values())
    return {old: new for old, new in renames.items() if old not in classes or old in taken}


def _pinned(line: Line, rows: Rows, row: int) -> Line:
    return line._replace(
        id=rows.ids[row],
        sha256=rows.hashes[row] or "",
        given_label=line.given_label or rows.labels[row] or "",
        has_duplicates=YES if rows.has_duplicates(row) else line.has_duplicates,
    )
