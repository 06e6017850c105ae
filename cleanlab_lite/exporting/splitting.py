"""Draw new splits that are balanced by class, and that part no group of related images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images.folds import connected_groups, equal_pairs, seeded_hash
from cleanlab_lite.report.schema import SCAN_AGAIN, Report
from cleanlab_lite.text import plural

_NO_CLASS = ""

_NOTABLE_MISS = 1 / 3  # A judgement: a split that is off its share by more gets a warning.


def draw_splits(
    report: Report, groups: Sequence[str | None], decisions: Decisions, shares: Mapping[str, float]
) -> tuple[list[str], list[str]]:
    """Each row's split, and warnings. `groups` are the values of --group-column.

    The draw depends on the images and on the scan's seed, and not on their names or their order.
    """
    if "similar" not in report.source:
        raise InputError(
            "This report does not say which images are alike, so a split could part them. "
            + SCAN_AGAIN
        )
    links = [report.texts(column) for column in ("similar_group", "duplicate_group")]
    together = connected_groups(len(report), *map(equal_pairs, (*links, report.image_ids, groups)))
    classes, counted = list(report.row_classes), report.with_status("ok")
    if not report.task.one_row_per_image:  # An image with no box is an example of background.
        counted = report.with_status("ok", "unlabeled")
    for row, decision in decisions.items():
        classes[row] = report.names_in(decision.label) if decision.label else classes[row]
        counted[row] = decision.action != "drop"
    members = defaultdict[int, Counter[str]](Counter)
    names = [own or name for own, name in zip(*map(report.texts, ("sha256", "id")), strict=True)]
    for row in np.argsort(seeded_hash(names, report.settings["seed"] + 1)).tolist():
        if counted[row]:
            members[together[row]].update(classes[row] or [_NO_CLASS])
    place = np.zeros(together.max() + 1, int)  # A group with nothing to test on stays in training.
    place[[*members]] = deal([*members.values()], [*shares.values()])
    warnings = [*_check(place[together], together, counted, shares)]
    warnings += _missing_classes([*members.values()], place[[*members]].tolist(), [*shares])
    if not report.source["similar"]:
        warnings.append(
            "The scan had no features of the images, so only duplicates and groups are kept "
            "together. To keep similar images together too, scan with a pretrained backbone."
        )
    return np.array([*shares])[place[together]].tolist(), warnings


def deal(groups: Sequence[Counter[str]], shares: Sequence[float]) -> list[int]:
    """A split for each group, which has so many rows of each class.

    The largest groups go first, each to the split that most lacks its classes. A class counts by
    the inverse of its size, as in Sechidis and others' iterative stratification (ECML 2011).
    """
    sizes = Counter[str]()
    for group in groups:
        sizes.update(group)
    lacking = _quotas(sizes, shares)
    chosen = [0] * len(groups)
    for at in sorted(range(len(groups)), key=lambda at: -groups[at].total()):
        own = groups[at].items()
        gains = [sum(n * split[name] / sizes[name] for name, n in own) for split in lacking]
        chosen[at] = gains.index(max(gains))
        for name, count in own:
            lacking[chosen[at]][name] -= count
    return chosen


def _quotas(sizes: Counter[str], shares: Sequence[float]) -> list[dict[str, int]]:
    """Each split's rows of each class. What rounding takes from a split, the next class repays."""
    quotas, owed = [dict[str, int]() for _ in shares], np.zeros(len(shares))
    for name, size in sizes.items():
        owed += np.multiply(shares, size)
        given = np.multiply(shares, size - 1).astype(int)
        given[0] = max(given[0], 1)  # Training gets every class.
        for _ in range(size - given.sum()):
            given[np.argmax(owed - given)] += 1
        owed -= given
        for quota, count in zip(quotas, given.tolist(), strict=True):
            quota[name] = count
    return quotas


def _check(
    splits: Ints, together: Ints, counted: Mask, shares: Mapping[str, float]
) -> Iterator[str]:
    total, sizes = counted.sum(), np.bincount(splits[counted], minlength=len(shares))
    groups = np.bincount(together[counted], minlength=1)
    cause = (
        f"The {total:,} rows form {plural(int(np.sum(groups > 0)), 'group')} that no split may "
        f"part, of up to {groups.max():,} rows"
    )
    for (name, share), size in zip(shares.items(), sizes, strict=True):
        if not size:
            raise InputError(
                f"The split '{name}' would be empty. {cause}. Give it a larger share, or add "
                "images of other scenes or groups."
            )
        if abs(size - share * total) > max(_NOTABLE_MISS * share * total, 1):
            yield f"The split '{name}' gets {size / total:.0%} in place of {share:.0%}. {cause}."


def _missing_classes(
    groups: Sequence[Counter[str]], places: Sequence[int], names: Sequence[str]
) -> Iterator[str]:
    found = [set[str]() for _ in names]
    for group, place in zip(groups, places, strict=True):
        found[place].update(group)
    for name, own in zip(names, found, strict=True):
        if missing := sorted(set().union(*found) - own - {_NO_CLASS}):
            yield (
                f"The split '{name}' has no image of {listing(missing)}: too few of those images "
                "are unrelated to each other."
            )


def with_splits(report: Report, splits: list[str]) -> Report:
    """The report as a scan of the newly split set would have it, which is with no leak."""
    issues = [[name for name in own if name != "leak"] for own in report.texts("issues")]
    return report.with_columns({"split": splits, "issues": issues})
