"""Warnings about what a scan could not score, or scored unreliably."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.errors import listing
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE, Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.settings import Tune

_MIN_SKILL = 0.5
"""A model's expected accuracy, from 0 at chance to 1, below which it does not suit the images."""

_MAX_GROUPS = 10


def unscored_reasons(labels: Labels, given: Sequence[str | None]) -> dict[int, str]:
    """For each labelled row that could not be scored, the reason."""
    return {
        row: "not judged: no training image has this class"
        if labels.given[row] == NO_LABEL
        else "not judged: too few other images of this class"
        for row in np.flatnonzero(labels.unscored).tolist()
        if given[row] is not None
    }


def scan_warnings(
    scores: LabelScores, given: Sequence[str | None], tune: Tune | None
) -> Iterator[str]:
    labels, names = scores.labels, np.array(scores.labels.names)
    every = sorted({label for label in given if label is not None})
    spellings = defaultdict(list)
    for name in every:
        spellings[normalize_name(name)].append(f"'{name}'")
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        yield f"The classes {' and '.join(alike)} are kept apart. If they are one, rename one."
    if unseen := sorted(set(every) - set(labels.names)):
        yield f"These classes have no training image, so they are not judged: {listing(unseen)}."
    if thin := list(names[np.unique(labels.given[labels.unscored & labels.training])]):
        yield (
            f"These classes have fewer than {MIN_CLASS_SIZE} images, or all in one group, so "
            f"their labels are taken on trust: {listing(thin)}."
        )
    advice = "Try --tune full, or another --backbone." if tune == "head" else "Try more --epochs."
    chance, confidence = 1 / len(names), scores.mean_confidence
    if (confidence - chance) / (1 - chance) < _MIN_SKILL:
        yield (
            f"The model expects to be right on only {confidence:.0%} of these images, so it "
            f"may not suit them, and its suspects are unreliable. {advice}"
        )
    shared = np.flatnonzero(np.bincount(scores.groups) > 1)
    for group in shared[:_MAX_GROUPS]:
        yield (
            f"The model cannot tell these classes apart: {listing(names[scores.groups == group])}. "
            f"Mix-ups among them are not flagged. If they are one class, merge them. {advice}"
        )
    if len(shared) > _MAX_GROUPS:
        yield f"The same holds for {len(shared) - _MAX_GROUPS:,} more groups of classes."
