"""What has changed in a set since the scan that a new one replaces."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from cleanlab_lite.report.schema import Report
from cleanlab_lite.splits import split_key

KINDS = ("added", "removed", "moved", "relabelled")


def with_changes(
    report: Report, earlier: Report | None, pairs: Mapping[int, int], is_rescore: bool = False
) -> Report:
    """`report` with its column `new` and its `changes`. `pairs` gives its row for `earlier`'s.

    A rescore goes on with the scan that it replaces, so what was new then stays new.
    """
    if earlier is None or earlier.task.command != report.task.command:
        return report
    pairs = _complete(earlier, report, pairs)
    old_labels, labels = earlier.given, report.given
    same = {a: b for a, b in pairs.items() if old_labels[a] == labels[b]}
    new = np.ones(len(report), bool)
    new[list(same.values())] = earlier.new[list(same)] if is_rescore else False
    report, changes = report.with_columns({"new": new}), _count_images(earlier, report, pairs, same)
    if is_rescore and not any(changes.values()):
        return replace(report, changes=earlier.changes)
    if is_rescore and earlier.changes:
        changes = {kind: earlier.changes[kind] + changes[kind] for kind in KINDS}
    return replace(report, changes=changes)


def describe_changes(changes: Mapping[str, int] | None) -> str:
    if changes is None:
        return ""
    counts = ", ".join(f"{changes[kind]:,} {kind}" for kind in KINDS if changes[kind])
    return f"Images since the last scan: {counts or 'no changes'}."


def _complete(old: Report, new: Report, pairs: Mapping[int, int]) -> dict[int, int]:
    """Pair also the rows that are too much in doubt for a decision to follow them.

    Those are equal files of which some are gone, and rows whose features were computed anew.
    """
    keys: list[Callable[[Report, int], Hashable]] = [lambda each, row: each.texts("sha256")[row]]
    if not (old.saw_images and new.saw_images):
        keys += [lambda each, row: _name(each.texts("id")[row])]
    found = dict(pairs)
    for key in keys:
        free = defaultdict[Hashable, deque[int]](deque)
        for row in sorted(set(range(len(new))).difference(found.values())):
            free[key(new, row)].append(row)
        free.pop(None, None)
        for row in range(len(old)):
            if row not in found and (rows := free.get(key(old, row))):
                found[row] = rows.popleft()
    return found


def _count_images(
    old: Report, new: Report, pairs: Mapping[int, int], same: Mapping[int, int]
) -> dict[str, int]:
    """`same` are the `pairs` whose label is unchanged. Any change to a box relabels its image."""
    old_names, names = old.image_ids, new.image_ids
    images = {old_names[a]: names[b] for a, b in pairs.items()}
    # An image can lose all its boxes and get others, or get another mask.
    if not (new.task.one_row_per_image and new.task.labels_rows):
        left = (set(old_names) - images.keys()) & set(names).difference(images.values())
        images |= {name: name for name in left}
    kept = set(same.values())
    edited = {
        images.get(name)
        for row, name in enumerate(old_names)
        if row not in same and not old.proposed[row]
    }
    edited |= {name for row, name in enumerate(names) if row not in kept and not new.proposed[row]}
    edited &= set(images.values())
    old_splits, splits = old.texts("split"), new.texts("split")
    moved = {
        names[b]
        for a, b in same.items()
        if _name(old_names[a]) != _name(names[b])
        or (old_splits[a] != splits[b] and split_key(old_splits[a]) != split_key(splits[b]))
    }
    added, removed = set(names).difference(images.values()), set(old_names) - images.keys()
    counts = len(added), len(removed), len(moved - edited), len(edited)
    return dict(zip(KINDS, counts, strict=True))


def _name(image_id: str) -> str | None:
    """A row's number is no name, since it changes with the rows above it."""
    return None if image_id.isdecimal() else image_id
