"""Keep the images that `train` is tested on, their duplicates and their groups out of training."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.training import drop_relabelled_leaks
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.report.held_out import leaked_held_out
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.scoring.groups import held_out_duplicates
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.prepare.indexing import index_images
from cleanlab_lite.splits import held_out
from cleanlab_lite.training.evaluation import EvalSet


@dataclass(frozen=True)
class Leaks:
    """What the training rows and the rows to test on have in common, before any cleaning."""

    within: Mask
    """The training rows that share an image or a group with a held-out row of the set."""
    into_eval: Mask
    """Those that share one with --eval."""
    tested: Mask
    """The rows of --eval, or else of the set itself, that have a duplicate in training."""
    splits: list[dict[str, Any]]
    """The verdict on each split that is tested on."""


def find_leaks(report: Report, data: PreparedData, eval_set: EvalSet | None, run: Run) -> Leaks:
    """A report knows nothing of --eval, nor of groups that are named only now."""
    index, numbers = data.index.whole or data.index, data.images.image_numbers
    within, tested = (each[numbers] for each in _leaked(index))
    none = np.zeros_like(within)
    if not eval_set:
        return Leaks(within, none, tested | leaked_held_out(report), report.held_out_splits)
    own, other = data.images.whole, eval_set.images.whole
    eval_numbers = eval_set.images.image_numbers
    trained = np.intersect1d(numbers[~report.held_out], own.readable_rows())
    reserved = np.intersect1d(eval_numbers[eval_set.reserved], other.readable_rows())
    if not (len(trained) and len(reserved)):
        return Leaks(within, none, np.zeros(len(eval_numbers), bool), [])
    joined = _joined({"train": (own.samples, trained), "test": (other.samples, reserved)})
    both = WholeImages(joined, run.progress)
    rows, features = both.readable_rows(), None
    if data.backbone.weights:
        features = rows, data.embed(both, rows)
    index = index_images(both, data.runtime, run, features)
    in_training, leaked = _leaked(index)
    shared = np.isin(numbers, trained[in_training[: len(trained)]])
    distinct = np.unique(index.readable.near_duplicates[held_out(index.splits)])
    verdict = {"rows": len(reserved), "distinct": len(distinct), "leaked": int(leaked.sum())}
    tested = np.isin(eval_numbers, reserved[leaked[len(trained) :]])
    return Leaks(within, shared, tested, [{"name": "--eval", **verdict}])


def drop_leaks(plan: CleaningPlan, leaks: Leaks, run: Run) -> None:
    """Drop those that the report lacks. Its rules and decisions have settled the others."""
    drop_relabelled_leaks(plan)
    missed = leaks.within & ~plan.report.with_issue("leak")
    for reason, rows in (
        ("leak: --eval has its image or its group", leaks.into_eval),
        ("leak: a held-out split has its image or its group", missed),
    ):
        for row in np.flatnonzero(rows & (plan.weights > 0)).tolist():
            plan.drop(row, reason)
    if (leaks.within | leaks.into_eval).any() and not plan.weights[~plan.held_out].any():
        raise InputError(
            f"Nothing in {run.source.data} is left to train on, since the held-out data has the "
            "same images or the same groups. Check the splits, --eval and --group-column."
        )


def _leaked(index: DatasetIndex) -> tuple[Mask, Mask]:
    """The `within` and the `tested` rows of one index."""
    tested = index.readable.rows[held_out_duplicates(index)]
    return index.leaked(), mark(tested.tolist(), len(index.samples))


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
