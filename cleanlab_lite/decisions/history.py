"""What has changed from scan to scan, as far as that bears on the lines that people send later."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
