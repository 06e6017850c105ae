"""Keep the images that `train` is tested on, their duplicates and their groups out of training."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.cleaning.duplicates import leaked_rows
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.prepare.indexing import index_images
from cleanlab_lite.splits import held_out
from cleanlab_lite.training.evaluation import EvalSet


def drop_leaks(plan: CleaningPlan, data: PreparedData, eval_set: EvalSet | None, run: Run) -> Mask:
    """Drop the leaks that the report lacks, and mark all the leaked rows that `plan` leaves out.

    A report knows nothing of --eval, nor of groups that are named only now. A relabel keeps a
    leaked file in an export, but not in training.
    """
    training = ~held_out(data.images.samples.splits)
    own = (data.index.whole or data.index).leaked()[data.images.image_numbers]
    shared = _in_eval_set(data, training, eval_set, run) if eval_set else np.zeros_like(own)
    missed = own & ~plan.report.with_issue("leak")
    missed[[row for row in leaked_rows(plan) if plan.labels[row] != plan.given[row]]] = True
    for reason, rows in (
        ("leak: --eval has its image or its group", shared),
        ("leak: a held-out split has its image or its group", missed),
    ):
        for row in np.flatnonzero(rows & (plan.weights > 0)).tolist():
            plan.drop(row, reason)
    leaked = (own | shared) & (plan.weights == 0)
    if leaked.any() and not plan.weights[training].any():
        raise InputError(
            f"Nothing in {run.source.data} is left to train on, since the held-out data has the "
            "same images or the same groups. Check the splits, --eval and --group-column."
        )
    return leaked


def _in_eval_set(data: PreparedData, training: Mask, eval_set: EvalSet, run: Run) -> Mask:
    """Index the training images and those of --eval as one set, and mark the rows that leak."""
    own, image_of_row = data.images.whole, data.images.image_numbers
    other, image_of_eval_row = eval_set.images.whole, eval_set.images.image_numbers
    trained = np.intersect1d(image_of_row[training], own.readable_rows())
    tested = np.intersect1d(image_of_eval_row[eval_set.reserved], other.readable_rows())
    if not (len(trained) and len(tested)):
        return np.zeros_like(training)
    joined = _joined({"train": (own.samples, trained), "test": (other.samples, tested)})
    both = WholeImages(joined, run.progress)
    rows, features = both.readable_rows(), None
    if data.backbone.weights:
        features = rows, data.embed(both, rows)
    leaked = index_images(both, data.runtime, run, features).leaked()
    return np.isin(image_of_row, trained[leaked[: len(trained)]])


def _joined(splits: dict[str, tuple[Samples, Ints]]) -> Samples:
    """One set without labels, from some rising rows of a set for each split."""

    def locations() -> Iterator[Location]:
        for samples, rows in splits.values():
            yield from compress(samples.locations(), np.isin(np.arange(len(samples)), rows))

    every = [(split, samples, row) for split, (samples, rows) in splits.items() for row in rows]
    return Samples(
        ids=[samples.ids[row] for _, samples, row in every],
        annotations=[None] * len(every),
        splits=[split for split, _, _ in every],
        groups=[samples.groups[row] for _, samples, row in every],
        locations=locations,
    )
