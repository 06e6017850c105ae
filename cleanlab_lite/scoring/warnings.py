"""Warnings about what a scan could not score, or scored unreliably."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import listing
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.scoring.labels import labelled_rows
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE, Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import Reliability
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.splits import held_out
from cleanlab_lite.text import normalize_name

_MAX_GROUPS = 10
_MIN_TO_MERGE = 25  # Rows. A judgement: with fewer, any two classes can look like one.


def unscored_reasons(labels: Labels, given: Sequence[str | None]) -> dict[int, str]:
    """For each labelled row that could not be scored, the reason."""
    return {
        row: "not scored: no training image has this class"
        if labels.given[row] == NO_LABEL
        else "not scored: too few other images of this class"
        for row in np.flatnonzero(labels.unscored).tolist()
        if given[row] is not None
    }


def lack_of_scores(index: DatasetIndex, unscored: Mask) -> str | None:
    """The cause, if most readable rows are `unscored`. A test split may withhold its labels."""
    unlabeled = ~labelled_rows(index.labels)
    own = map(index.samples.annotations.__getitem__, index.readable.rows.tolist())
    counted = ~(unlabeled & held_out(index.splits)) & [not (x and x.is_proposed) for x in own]
    if 2 * np.sum(unscored & counted) <= counted.sum():
        return None
    return (
        f"{np.sum(unscored & counted):,} of {counted.sum():,} rows are not scored, since they "
        "have no label or too few training images have their class"
    )


def reliability_warning(
    reliability: Reliability, cause: str, config: ModelConfig, model: str
) -> Iterator[str]:
    """`model` is what to try in place of a head on this backbone."""
    model = model if config.tune == "head" else "more --epochs"
    if own := config.embeddings or config.pred_probs:
        model = "another model"
        if reliability == "none":
            yield (
                f"{own} explains the labels no better than chance. Its rows may be in another "
                "order than the data's. A parquet file with a column id is matched by that."
            )
    if reliability == "weak":
        yield (
            f"The label scores are weak: {cause}. Many suspects may be right, and errors may be "
            f"missed, so export and train relabel nothing on their own. Review the suspects, "
            f"measure the true error rate with ilfb audit, or try {model}."
        )
    if reliability == "none":
        yield (
            f"The labels could not be scored: {cause}. This does not mean that they are right. "
            f"Check that the labels belong to these images (--label-column). If they do, add "
            f"images, or try {model}."
        )


def scan_warnings(
    scores: LabelScores, given: Sequence[str | None], reliability: Reliability
) -> Iterator[str]:
    labels, names = scores.labels, np.array(scores.labels.names)
    every = sorted({label for label in given if label is not None})
    spellings = defaultdict(list)
    for name in every:
        spellings[normalize_name(name)].append(f"'{name}'")
    for alike in spellings.values():
        if len(alike) > 1:
            yield f"The classes {' and '.join(alike)} are kept apart. If they are one, rename one."
    if unseen := sorted(set(every) - set(labels.names)):
        yield f"These classes have no training image, so they are not scored: {listing(unseen)}."
    if thin := list(names[np.unique(labels.given[labels.unscored & labels.training])]):
        yield (
            f"These classes have fewer than {MIN_CLASS_SIZE} images, or all in one group, so "
            f"their labels are not scored: {listing(thin)}."
        )
    if reliability == "none":
        return
    shared = np.flatnonzero(np.bincount(scores.groups) > 1)
    for group in shared[:_MAX_GROUPS]:
        own = scores.groups == group
        are_few = labels.counts[own].min() < _MIN_TO_MERGE
        advice = "Add images of them" if are_few else "If they are one class, merge them"
        yield (
            f"The model cannot tell these classes apart: {listing(names[own])}. Mix-ups among them "
            f"are not flagged. {advice}."
        )
    if len(shared) > _MAX_GROUPS:
        yield f"The same holds for {len(shared) - _MAX_GROUPS:,} more groups of classes."
