"""Choose which proposed pairs to compare, and turn the matches into groups."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask


class Match(IntEnum):
    NONE = 0
    EDITED = 1
    """Mirrored, turned, cropped, padded, brightened, made grey, or overprinted."""
    SAME = 2
    """Only resized or re-encoded."""


Pair = tuple[int, int]
Compare = Callable[[Sequence[Pair]], list[Match]]

_MAX_FAILURES = 2


def confirm(pairs: Ints, scores: Floats, compare: Compare) -> dict[Pair, Match]:
    """Compare each picture with its candidates in `pairs` (2, m), best first, until two fail.

    So the frames of one camera, which all propose each other, cost two comparisons each.
    """
    waiting: dict[int, list[Pair]] = defaultdict(list)
    for one, other in pairs.T[np.argsort(scores, kind="stable")].tolist():
        waiting[one].append((one, other))
        waiting[other].append((one, other))
    failures: Counter[int] = Counter()
    matches = {}
    while turn := {at: own.pop() for at, own in waiting.items() if own}:
        for (at, pair), match in zip(turn.items(), compare([*turn.values()]), strict=True):
            if match:
                matches[pair] = match
            failures[at] += not match
            if failures[at] == _MAX_FAILURES:
                del waiting[at]
    return matches


def find_leaders(matches: dict[Pair, Match], first: Mask, compare: Compare) -> tuple[Ints, Ints]:
    """For each picture, the leader of its unedited copies, and that of its edited ones too.

    Every member has been compared with its leader, so a chain of matches does not join its ends.
    Pictures marked in `first` lead where they can, and then those with the most matches.
    """
    same = _stars([p for p, match in matches.items() if match == Match.SAME], first, compare, True)
    first = np.bincount(same, first, len(first)) > 0
    edited = [(int(same[one]), int(same[other])) for one, other in matches]
    return same, _stars([pair for pair in edited if pair[0] != pair[1]], first, compare)[same]


def _stars(pairs: list[Pair], first: Mask, compare: Compare, unedited: bool = False) -> Ints:
    """Grow a group from each leader, along `pairs`, for as long as pictures match the leader."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    leaders, free = np.arange(len(first)), set(neighbours)
    wanted = Match.SAME if unedited else Match.EDITED
    for leader in sorted(neighbours, key=lambda at: (not first[at], -len(neighbours[at]), at)):
        if leader not in free:
            continue
        free.remove(leader)
        members, tried = [leader], set[int]()
        while near := sorted({at for each in members for at in neighbours[each] & free} - tried):
            tried.update(near)
            found = compare([(leader, at) for at in near])
            members = [at for at, match in zip(near, found, strict=True) if match >= wanted]
            leaders[members] = leader
            free.difference_update(members)
    return leaders
