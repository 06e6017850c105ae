"""The held-out images on which `train` measures accuracy."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.manifest import Needs
from cleanlab_lite.data.read import read_samples
from cleanlab_lite.data.samples import Samples, held_out
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import Source


@dataclass(frozen=True)
class Exam:
    """`labels` has one item for each of `rows`."""

    images: Images
    rows: Ints
    labels: list[str]

    @classmethod
    def of(cls, images: Images, wanted: Mask, labels: list[str | None]) -> "Exam":
        rows = [row for row in images.sound() if wanted[row] and labels[row]]
        return cls(images, np.array(rows, dtype=int), [labels[row] or "" for row in rows])

    def mark(self, predicted: Ints, classes: list[str]) -> Mask:
        return np.array(classes)[predicted] == np.array(self.labels)

    def warnings(self, classes: list[str], trained_on: list[str]) -> list[str]:
        """`trained_on` are the hashes of the training images."""
        unknown = sorted(set(self.labels) - set(classes))
        known = set(trained_on)
        leaks = sum(digest in known for digest in self.images.digests(self.rows))
        return [
            message
            for found, message in (
                (unknown, f"Not trained on, so always counted as wrong: {listing(unknown)}."),
                (
                    leaks,
                    f"{leaks:,} evaluation images are training images too. Accuracy is inflated.",
                ),
            )
            if found
        ]


def _read_alike(source: Source, like: Source, out: Path) -> Samples:
    """Take the options that `source` leaves open from `like`, the training data, where they fit."""
    label = source.label_column or like.label_column
    alike = replace(source, image_column=like.image_column, label_column=label)
    for attempt in (replace(alike, split_column=like.split_column), alike):
        with suppress(InputError):
            samples = read_samples(attempt, Needs(), out)
            break
    else:
        attempt, samples = source, read_samples(source, Needs(), out)
    paths = [path for path in islice(samples.locations(), 20) if isinstance(path, Path)]
    if like.image_root and paths and not any(map(os.path.exists, paths)):
        return read_samples(replace(attempt, image_root=like.image_root), Needs(), out)
    return samples


def open_exam(
    source: Source, like: Source, classes: set[str], out: Path, progress: Progress
) -> Exam:
    """Read --eval: its validation and test rows if it has any, or else all of it."""
    samples = _read_alike(source, like, out)
    if classes.isdisjoint(samples.labels):
        found = listing(sorted({label for label in samples.labels if label})) or "none"
        raise InputError(
            f"{source.data} has no training class, such as {listing(sorted(classes), 3)}."
            f" Its labels are: {found}. Check --eval and --eval-label-column."
        )
    images = Images(samples, progress)
    images.traits()  # Finds what cannot be decoded.
    images.require_mostly_sound()
    wanted = held_out(samples.splits)
    exam = Exam.of(images, wanted, samples.labels)
    return exam if len(exam.rows) else Exam.of(images, ~wanted, samples.labels)
