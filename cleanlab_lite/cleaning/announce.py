"""Say what a cleaning plan will change."""

from collections import Counter

from cleanlab_lite.cleaning.classes import count_by_class
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.progress import Progress

_MAX_CLASSES = 20
_WORDS = {"dropped": "dropped", "relabelled": "relabelled", "gained": "gained from other classes"}


def count_changes(plan: CleaningPlan) -> dict[str, int]:
    """The number of changes of each kind, such as `dropped (leak)`, with the commonest first."""
    return dict(Counter(f"{c.action} ({c.kind})" for c in plan.changes()).most_common())


def count_images(plan: CleaningPlan) -> int:
    """If rows are regions: how many images stay."""
    numbers = plan.report.image_numbers
    return len(set(numbers) - set(numbers[list(plan.without_image)]))


def announce(plan: CleaningPlan, progress: Progress) -> None:
    """Say what will be dropped and relabelled, by reason and by class."""
    if not (changes := count_changes(plan)):
        return
    progress.note(f"Planned, by reason: {', '.join(f'{n:,} {c}' for c, n in changes.items())}")
    changed = [(name, own) for name, own in count_by_class(plan).items() if own.lost or own.gained]
    for name, own in changed[:_MAX_CLASSES]:
        parts = [f"{vars(own)[key]:,} {words}" for key, words in _WORDS.items() if vars(own)[key]]
        progress.note(f"Planned for class {name}, which has {own.before:,}: {', '.join(parts)}")
    if len(changed) > _MAX_CLASSES:
        progress.note(f"{len(changed) - _MAX_CLASSES:,} more classes change, by smaller shares")
