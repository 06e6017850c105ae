"""Plan the cleaning of a set, and say what it will change. `export` and `train` share this."""

import math
from collections import Counter

from cleanlab_lite.data.decode import ImageFault, decode
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.stream import each_image
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cleaning.classes import count_by_class
from cleanlab_lite.report.cleaning.copies import Areas
from cleanlab_lite.report.cleaning.plan import CleaningPlan
from cleanlab_lite.report.schema import Report

_MAX_CLASSES = 20
_WORDS = {"dropped": "dropped", "relabelled": "relabelled", "gained": "gained from other classes"}


def areas_of(images: PictureSet) -> Areas:
    def areas(rows: list[int]) -> dict[int, int]:
        firsts = {int(images.first[row]) for row in rows}
        found = each_image(images.samples, firsts, lambda data: math.prod(decode(data).size))
        area = {row: 0 if isinstance(pixels, ImageFault) else pixels for row, pixels in found}
        return {row: area[images.first[row]] for row in rows}

    return areas


def count_changes(plan: CleaningPlan) -> dict[str, int]:
    """The number of changes of each kind, such as `dropped (leak)`, with the commonest first."""
    return dict(Counter(f"{c.action} ({c.kind})" for c in plan.changes()).most_common())


def count_pictures(plan: CleaningPlan, report: Report) -> int:
    """Of a detection set: how many pictures stay."""
    numbers = report.picture_numbers
    return len(set(numbers) - set(numbers[list(plan.without_picture)]))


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
