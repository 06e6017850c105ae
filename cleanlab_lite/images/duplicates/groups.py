"""Choose which proposed pairs to compare, and turn the matches into groups."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from cleanlab_lite.arrays import Floats, Ints, Mask


class Match(IntEnum):
    NONE = 0
    EDITED = 1
    """Mirrored, turned, cropped, padded, brightened, made grey, or overprinted."""
    SAME = 2
    """Only resized or re-encoded."""


Pair = tuple[int, int]
Compare = Callable[[Sequence[Pair]], list[Match]]

_MAX_FAILURES = 2  # A judgement: more finds duplicates that rank lower, but takes longer.
_TURN = 128  # Pairs at a time. A judgement: more keep threads busier, but fewer can be skipped.


def confirm(pairs: Ints, scores: Floats, compare: Compare) -> dict[Pair, Match]:
    """Compare each image with its candidates in `pairs` (2, m), best first, until two fail.

    A pair that other matches link already is taken to match, since `find_leaders` checks it. So
    the cost is bounded where all images are candidates for each other, as in a fixed camera.
    """
    waiting: dict[int, list[Pair]] = defaultdict(list)
    for one, other in pairs.T[np.argsort(scores, kind="stable")].tolist():
        waiting[one].append((one, other))
        waiting[other].append((one, other))
    links = {kind: DisjointSet(waiting) for kind in (Match.SAME, Match.EDITED)}
    results: Counter[tuple[int, Match]] = Counter()
    matches: dict[Pair, Match] = {}

    def next_pair(image: int) -> Pair | None:
        """A pair that edits link may still be the same, until two have proved not to be."""
        enough = Match.EDITED if results[image, Match.EDITED] >= _MAX_FAILURES else Match.SAME
        while waiting[image] and results[image, Match.NONE] < _MAX_FAILURES:
            pair = waiting[image].pop()
            if not links[enough].connected(*pair):
                return pair
            matches.setdefault(pair, Match.SAME if links[Match.SAME].connected(*pair) else enough)
        return None

    queue = deque(waiting)
    while queue:
        images = [queue.popleft() for _ in range(min(_TURN, len(queue)))]
        turn = {image: pair for image in images if (pair := next_pair(image))}
        queue.extend(turn)
        for (image, pair), match in zip(turn.items(), compare(list(turn.values())), strict=True):
            results[image, match] += 1
            matches[pair] = match
            for kind, linked in links.items():
                if match >= kind:
                    linked.merge(*pair)
    return {pair: match for pair, match in matches.items() if match}


def find_leaders(matches: dict[Pair, Match], first: Mask, compare: Compare) -> tuple[Ints, Ints]:
    """For each image, the leader of its group of duplicates, and of its near-duplicates.

    Every member has been compared with its leader, so a chain of matches does not join its ends.
    Images marked in `first` lead where they can, and then those with the most matches.
    """
    unedited = [pair for pair, match in matches.items() if match == Match.SAME]
    same = _grow_groups(unedited, first, compare, Match.SAME)
    leads_first = np.isin(np.arange(len(first)), same[first])
    edited = [(int(same[a]), int(same[b])) for a, b in matches if same[a] != same[b]]
    return same, _grow_groups(edited, leads_first, compare, Match.EDITED)[same]


def _grow_groups(pairs: list[Pair], first: Mask, compare: Compare, wanted: Match) -> Ints:
    """Each image's leader. A group grows along `pairs`, by the images that match its leader."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    leaders, free = np.arange(len(first)), set(neighbours)
    for leader in sorted(neighbours, key=lambda at: (not first[at], -len(neighbours[at]), at)):
        if leader not in free:
            continue
        free.remove(leader)
        near, tried = sorted(neighbours[leader] & free), set[int]()
        while near:
            tried.update(near)
            found = compare([(leader, at) for at in near])
            members = [at for at, match in zip(near, found, strict=True) if match >= wanted]
            leaders[members] = leader
            free.difference_update(members)
            near = sorted({at for each in members for at in neighbours[each] & free} - tried)
    return leaders
