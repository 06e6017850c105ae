"""The held-out images on which `train` measures accuracy."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.sources.files import stamp_of
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import held_out
from cleanlab_lite.task import Task


@dataclass(frozen=True)
class EvalSet:
    """The `rows` of `images` to measure accuracy on, with a label for each."""

    images: Images
    rows: Ints
    labels: list[str]
    reserved: Mask
    """The rows that nothing may be trained on, with or without a label."""

    @classmethod
    def of(cls, images: Images, wanted: Mask, labels: list[str | None]) -> "EvalSet":
        rows = [row for row in images.readable_rows() if wanted[row] and labels[row]]
        return cls(images, np.array(rows, dtype=int), [labels[row] or "" for row in rows], wanted)

    def warnings(self, classes: list[str], trained_on: list[str]) -> Iterator[str]:
        """`trained_on` are the hashes of the training images."""
        names_in = self.images.samples.annotation_type.names_in
        unknown = sorted({name for each in self.labels for name in names_in(each)} - {*classes})
        known = set(trained_on)
        leaks = sum(digest in known for digest in self.images.digests(self.rows))
        if unknown:
            yield f"Not trained on, so always counted as wrong: {listing(unknown)}."
        if leaks:
            yield f"{leaks:,} evaluation images are training images too. Accuracy is inflated."


def _read_alike(source: Source, like: Source, out: Path) -> Samples:
    """Read `source`, filling its unset options from `like`, the training data, where they fit."""
    label = source.label_column or like.label_column
    alike = replace(source, image_column=like.image_column, label_column=label)
    splits = dict.fromkeys([like.split_column, None])
    for split, group in product(splits, dict.fromkeys([like.group_column, None])):
        attempt = replace(alike, split_column=split, group_column=group)
        with suppress(InputError):
            samples = read_samples(attempt, out)
            break
    else:
        attempt, samples = source, read_samples(source, out)
    paths = [path for path in islice(samples.locations(), 20) if isinstance(path, Path)]
    if like.image_root and paths and not any(map(stamp_of, paths)):
        return read_samples(replace(attempt, image_root=like.image_root), out)
    return samples


def read_eval_set(
    source: Source, task_of: Callable[[Samples], Task], training: Samples, run: Run
) -> EvalSet:
    """Read --eval: its held-out rows if it has any, or else all of it.

    Its task may differ from that of `training`, as if it has one label for each image.
    """
    source = source.read_as(training.annotation_type)
    samples = _read_alike(source, run.source, run.out)
    classes = {*training.class_sizes(), *training.named_classes}
    if classes.isdisjoint(samples.class_sizes()):
        found = listing(sorted(samples.class_sizes())) or "none"
        raise InputError(
            f"{source.data} has no training class, such as {listing(sorted(classes), 3)}."
            f" Its labels are: {found}. Check --eval and --eval-label-column."
        )
    images, wanted = task_of(samples).open_images(samples, run.progress), held_out(samples.splits)
    images.whole.decoded()
    held = EvalSet.of(images, wanted, samples.labels)
    return held if len(held.rows) else EvalSet.of(images, np.ones_like(wanted), samples.labels)
