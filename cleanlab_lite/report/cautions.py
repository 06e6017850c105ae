"""Say where a scan cannot tell."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cleanlab_lite.data.samples import loosely
from cleanlab_lite.errors import listing
from cleanlab_lite.selection.judging import Belief
from cleanlab_lite.selection.labels import FEWEST_TO_JUDGE, Labels
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.settings import Tune

_LOWEST_SKILL = 0.5
"""A model's expected accuracy, from 0 at chance to 1, below which it does not suit the images."""

_MOST_GROUPS = 10


def remarks(labels: Labels, given: Sequence[str | None]) -> dict[int, str]:
    """Why each labelled row that was not judged was not."""
    return {
        row: "not judged: no training image has this class"
        if labels.given[row] == NO_LABEL
        else "not judged: too few other images of this class"
        for row in np.flatnonzero(labels.unjudged).tolist()
        if given[row] is not None
    }


def cautions(belief: Belief, given: Sequence[str | None], tune: Tune) -> Iterator[str]:
    labels, names = belief.labels, np.array(belief.labels.names)
    every = sorted({label for label in given if label is not None})
    spellings = defaultdict(list)
    for name in every:
        spellings[loosely(name)].append(f"'{name}'")
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        yield f"The classes {' and '.join(alike)} are kept apart. If they are one, rename one."
    if unseen := sorted(set(every) - set(labels.names)):
        yield f"These classes have no training image, so they are not judged: {listing(unseen)}."
    if thin := list(names[np.unique(labels.given[labels.unjudged & labels.training])]):
        yield (
            f"These classes have fewer than {FEWEST_TO_JUDGE} images, or all in one group, so "
            f"their labels are taken on trust: {listing(thin)}."
        )
    way_out = "Try --tune full, or another --backbone." if tune == "head" else "Try more --epochs."
    chance = 1 / len(names)
    if (belief.sureness - chance) / (1 - chance) < _LOWEST_SKILL:
        yield (
            f"The model expects to be right on only {belief.sureness:.0%} of these images, so it "
            f"may not suit them, and its suspects are unreliable. {way_out}"
        )
    shared = np.flatnonzero(np.bincount(belief.groups) > 1)
    for group in shared[:_MOST_GROUPS]:
        yield (
            f"The model cannot tell these classes apart: {listing(names[belief.groups == group])}. "
            f"Mix-ups among them are not flagged. If they are one class, merge them. {way_out}"
        )
    if len(shared) > _MOST_GROUPS:
        yield f"The same holds for {len(shared) - _MOST_GROUPS:,} more groups of classes."
