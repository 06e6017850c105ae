"""Keep each line on the image that it was about, while files move and classes are renamed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cleanlab_lite.decisions.decision import class_named
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.decisions import YES, Line, is_yes
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import Report

_MIN_SHARE = 0.8
"""Of a renamed class's images. It leaves room for corrections, and not for a class cut in two."""


@dataclass(frozen=True)
class History:
    classes: dict[str, str | None] = field(default_factory=dict)
    """Each class that is gone, with its present name if it was renamed."""
    deleted: list[tuple[str, str]] = field(default_factory=list)
    """The id and the hash of each file that was deleted, while another with its bytes stayed."""

    @classmethod
    def of(cls, report: Report | None) -> "History":
        stored = report.source.get("history", {}) if report else {}
        return cls(stored.get("classes", {}), [(a, b) for a, b in stored.get("deleted", [])])

    def after(self, old: Rows, new: Rows, pairs: Mapping[int, int]) -> "History":
        """This history, continued to a scan of the rows `new`."""
        renames = renamed_classes(old, new, pairs)

        def present(name: str | None) -> str | None:
            return name and renames.get(name, name if name in new.classes else None)

        known = self.classes | {name: name for name in old.classes}
        gone = (row for row in range(len(old)) if row not in pairs and old.has_duplicates(row))
        deleted = self.deleted + [
            (name, old.hashes[row] or "")
            for row in gone
            for name in (old.ids[row], old.shared_ids[row])
        ]
        return History(
            {name: present(now) for name, now in known.items() if name not in new.classes},
            list(dict.fromkeys(deleted)),
        )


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


def renamed_classes(old: Rows, new: Rows, pairs: Mapping[int, int]) -> dict[str, str]:
    changes = Counter((old.labels[a], new.labels[b]) for a, b in pairs.items())
    names = (
        (old.names_in(before), new.names_in(after), count)
        for (before, after), count in changes.items()
    )
    return find_renames(names, new)


def find_renames(
    changes: Iterable[tuple[Iterable[str], Iterable[str], int]], today: Rows
) -> dict[str, str]:
    """The new name of each renamed class, from the old and new classes of so many images.

    Nearly all images of such a class have one new name. Its old name is gone from the rows
    `today`, or has passed to another renamed class.
    """
    sizes, gains, moves = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for before, after, count in changes:
        old, new = set(before), set(after)
        sizes.update(dict.fromkeys(old, count))
        gains.update(dict.fromkeys(new - old, count))
        moves.update({(one, other): count for one in old - new for other in new - old})
    renames: dict[str, str] = {}
    for one, other in sorted(moves, key=lambda pair: (-moves[pair] / gains[pair[1]], pair)):
        # The classes of one image move together, so there two names are never taken for merged.
        is_free = not (today.task.annotation.multiple and other in renames.values())
        if moves[one, other] >= _MIN_SHARE * sizes[one] and is_free:
            renames.setdefault(one, other)
    taken = set(renames.values())
    return {
        one: other for one, other in renames.items() if one not in today.classes or one in taken
    }
