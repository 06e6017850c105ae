"""Check that a set's labels can be fitted, and encode them."""

from collections.abc import Sequence

import numpy as np

from cleanlab_lite.arrays import Ints, Mask, first_equal
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.selection.label_noise.labels import Labels, class_names
from cleanlab_lite.splits import held_out

MAX_CLASSES = 10_000  # A judgement: a column with more values is seldom one of classes.


def labelled_rows(labels: Sequence[str | None]) -> Mask:
    return np.array([label is not None for label in labels], dtype=bool)


def fitting_rows(labels: Sequence[str | None], splits: Sequence[str | None]) -> Mask:
    """Mark the labelled training rows. If there is no training split, all rows are used."""
    labelled = labelled_rows(labels)
    training = labelled & ~held_out(splits)
    return training if training.any() else labelled


def require_classes(labels: Sequence[str | None], splits: Sequence[str | None]) -> None:
    training = fitting_rows(labels, splits)
    names = class_names(labels, training)
    if len(names) < 2:
        found = f"only one class to train on, '{names[0]}'" if names else "no labels"
        raise InputError(
            f"The data has {found}, and two classes are needed: a subfolder for each, or a label "
            "column. If the classes lie one folder down, give that folder. To get first labels, "
            "name the classes with --class-names. To clean a set without classes, use `ilfb "
            "filter` (also called `ilfb gan`)."
        )
    if len(names) > MAX_CLASSES or len(names) == training.sum() > 20:
        raise InputError(
            f"The data has {len(names):,} classes for {training.sum():,} images "
            f"({listing(names, 3)}). The limit is {MAX_CLASSES:,}, of several images each. "
            "Check --label-column."
        )


def fold_numbers(index: DatasetIndex, training: Mask, n_folds: int) -> Ints:
    folds = index.readable.folds(n_folds)
    if n_folds > 1 and len(np.unique(folds[training])) < 2:
        raise InputError(
            "All the training images are duplicates of one image, or in one group, so none can be "
            "scored by the others. Check --group-column, or use --folds 1."
        )
    return folds


def encode_labels(index: DatasetIndex, n_folds: int) -> Labels:
    require_classes(index.labels, index.splits)
    training = fitting_rows(index.labels, index.splits)
    folds = fold_numbers(index, training, n_folds)
    return Labels.of(index.labels, class_names(index.labels, training), training, folds)


def first_duplicates(index: DatasetIndex, labels: Ints, roles: Mask) -> Ints:
    """For each row, the first row with the same image, the same label and the same role."""
    keys = (index.readable.duplicates.tolist(), labels.tolist(), roles.tolist())
    return first_equal(zip(*keys, strict=True))
