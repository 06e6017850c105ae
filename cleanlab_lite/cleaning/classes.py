"""What a cleaning plan does to each class: its counts, and the guard against emptying one."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.cleaning.duplicates import leaked_rows
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.errors import listing
from cleanlab_lite.progress import Progress

_NOTABLE_LOSS = 1 / 3  # A judgement: more than ordinary noise takes from a class.
_MAX_CLASSES = 20
_CHANGES = ("dropped", "relabelled", "gained")


@dataclass
class ClassCounts:
    """`relabelled` rows leave the class, and `gained` rows join it."""

    before: int = 0
    dropped: int = 0
    relabelled: int = 0
    gained: int = 0

    @property
    def lost(self) -> int:
        return self.dropped + self.relabelled


def count_by_class(plan: CleaningPlan) -> dict[str, ClassCounts]:
    """With the classes that lose the largest share first."""
    sizes = Counter(name for label in plan.given for name in plan.names(label))
    counts = defaultdict(ClassCounts, {name: ClassCounts(size) for name, size in sizes.items()})
    for change in plan.changes():
        old, new = plan.names(plan.given[change.row]), plan.names(change.new_label)
        for name in old - new:
            if change.new_label is None:
                counts[name].dropped += 1
            else:
                counts[name].relabelled += 1
        for name in new - old:
            counts[name].gained += 1
    named = sorted(counts.items())
    return dict(sorted(named, key=lambda item: -item[1].lost / max(item[1].before, 1)))


def rescue_emptied_classes(plan: CleaningPlan) -> None:
    """Undo the changes that nobody asked for, in each class that would have no training row.

    A leaked row never comes back.
    """
    report, training, version = plan.report, ~plan.held_out, plan.report.texts("copy_group")
    undoable = [r for r in np.flatnonzero(report.with_status("ok")).tolist() if r in plan.reasons]
    rescued: set[str] = set()
    leaked = leaked_rows(plan)

    def classes_of(weights: Floats) -> set[str]:
        return set().union(*map(plan.names, {plan.labels[row] for row in np.flatnonzero(weights)}))

    while True:  # A relabelled row that goes back can leave its new class empty in turn.
        safe = classes_of(plan.weights * training) | rescued
        rows = {
            (name, version[row] or -row): row
            for row in reversed(undoable)
            for name in plan.names(plan.given[row]) - safe
            if row not in plan.asked and row not in leaked
        }
        if not rows:
            break
        for (name, _), row in rows.items():
            plan.relabel(row, plan.given[row], "kept")
            rescued.add(name)
    if rescued:
        plan.warnings.append(
            "Cleaning would empty these classes, so their images are kept as they are: "
            f"{listing(sorted(rescued))}. Review them, and drop them by a decision or "
            "with --drop."
        )


def warn_of_losses(plan: CleaningPlan) -> None:
    counts = count_by_class(plan)
    if losing := [
        f"{name} ({own.lost:,} of {own.before:,})"
        for name, own in counts.items()
        if own.lost > _NOTABLE_LOSS * own.before
    ]:
        plan.warnings.append(f"These classes lose over a third of their images: {listing(losing)}.")


def warn_of_missing_folders(plan: CleaningPlan) -> None:
    splits = plan.report.texts("split")
    after = {(splits[row], plan.labels[row]) for row in np.flatnonzero(plan.weights)}
    gone = {(split, name) for split, name in zip(splits, plan.given, strict=True) if name} - after
    if names := sorted(f"{name} in {split}" if split else name for split, name in gone):
        plan.warnings.append(
            f"These classes are left with no image: {listing(names)}. A loader that counts class "
            "folders, as ImageFolder does, will number the other classes differently."
        )


def count_changes(plan: CleaningPlan) -> dict[str, int]:
    """The number of changes of each kind, such as `dropped (leak)`, with the commonest first."""
    return dict(Counter(f"{c.action} ({c.kind})" for c in plan.changes()).most_common())


def count_export(plan: CleaningPlan) -> dict[str, Any]:
    """The rows that stay, the changes, and if rows are regions, the images that stay."""
    counts = {"written": int(plan.written.sum()), "changes": count_changes(plan)}
    return counts | ({} if plan.report.task.one_row_per_image else {"pictures": count_images(plan)})


def count_images(plan: CleaningPlan) -> int:
    return len(_staying_images(plan))


def count_splits(plan: CleaningPlan) -> dict[str, int]:
    """The images that stay in each split, from training to test."""
    splits = plan.report.texts("split")
    counts = Counter(splits[row] for row in _staying_images(plan).tolist())
    return {name: counts[name] for name in ("train", "val", "test") if name in counts}


def _staying_images(plan: CleaningPlan) -> Ints:
    """A row of each."""
    if plan.report.task.one_row_per_image:
        return np.flatnonzero(plan.weights)
    numbers, first = np.unique(plan.report.image_numbers, return_index=True)
    return first[~np.isin(numbers, plan.report.image_numbers[list(plan.without_image)])]


def announce(plan: CleaningPlan, progress: Progress) -> None:
    """Say what will be dropped and relabelled, by reason and by class."""
    if not (changes := count_changes(plan)):
        return
    progress.note(f"Planned, by reason: {', '.join(f'{n:,} {c}' for c, n in changes.items())}")
    changed = [(name, own) for name, own in count_by_class(plan).items() if own.lost or own.gained]
    for name, own in changed[:_MAX_CLASSES]:
        parts = [f"{vars(own)[key]:,} {key}" for key in _CHANGES if vars(own)[key]]
        progress.note(f"Planned for class {name}, which has {own.before:,}: {', '.join(parts)}")
    if len(changed) > _MAX_CLASSES:
        progress.note(f"{len(changed) - _MAX_CLASSES:,} more classes change, by smaller shares")
