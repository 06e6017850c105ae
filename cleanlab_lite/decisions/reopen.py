"""Go on from an earlier scan's folder: open its data again, or carry its decisions over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.following import History
from cleanlab_lite.decisions.matching import Matched
from cleanlab_lite.decisions.store import DecisionStore, holds_decisions
from cleanlab_lite.decisions.withdrawal import without_withdrawn
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.whole_splits import keep_scanned_split
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.freshness import (
    align,
    require_same_task,
    require_unchanged,
    with_proposals,
)
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run
from cleanlab_lite.settings import Source, address_of
from cleanlab_lite.storage import DECISIONS


@dataclass(frozen=True)
class ReopenedData:
    """The `report`, if there is one, and the `decisions` follow the rows of `images`."""

    images: Images
    report: Report | None
    decisions: Decisions
    warnings: list[str]


def reopen(
    report: Report,
    folder: Path,
    source: Source,
    given: Sequence[Path] | None,
    out: Path,
    progress: Progress,
    needs_images: bool = True,
) -> ReopenedData:
    """Read `source` as the scan in `folder` read its own, but for the options that `source` sets.

    `given` are the files of --decisions, and `out` is a folder that is not to be read as data.
    Unless it `needs_images`, a set that was scanned without them may still have none.
    """
    stored = Source.from_record(report.settings)
    is_alike = source.data.is_dir() == stored.data.is_dir() or address_of(source.data)
    if is_alike or not stored.data.exists():
        source = source.filled_from(stored)
    labels, needs_images = report.task.is_labelled, needs_images or report.saw_images
    samples = read_samples(source, out, progress, labels=labels, images=needs_images)
    require_same_task(report, samples)
    samples = keep_scanned_split(samples, report.texts("split"), source)
    samples = replace(samples, named_classes=report.named_classes)
    images = report.task.open_images(samples, progress)
    if needs_images or any(images.hashes) or source.image_root != stored.image_root:
        images.whole.require_mostly_readable()
    images = with_proposals(report, images, progress)
    pairs = require_unchanged(report, images.samples, images.hashes if report.saw_images else None)
    matched = DecisionStore.of(folder, report).update(given, progress)
    report, warnings = without_withdrawn(report, matched.decisions)
    if not report.saw_images and any(images.hashes):
        warnings.append("The scan saw no images, so they are matched by id alone.")
    decisions = {pairs[row]: each for row, each in matched.decisions.items()}
    return ReopenedData(
        images, align(report, images, pairs), decisions, matched.warnings + warnings
    )


@dataclass(frozen=True)
class CarriedDecisions:
    """`matched` are the decisions as the scan begins, with those of --decisions."""

    store: DecisionStore
    matched: Matched
    history: History
    pairs: dict[int, int]
    """Today's row for each row of the earlier report whose image is still there."""


def carry_decisions(
    rows: Rows, has_images: bool, earlier: Report | None, run: Run, given: Sequence[Path] | None
) -> CarriedDecisions:
    """`earlier` is the report in the output folder. Decisions on other data are refused.

    Nothing is saved until the scan writes its report.
    """
    store, history, pairs = DecisionStore(run.out, rows), History(), {}
    if earlier is not None:
        is_same = not has_images and _is_same_table(earlier, rows, run)
        seen = Rows.of(earlier)
        pairs = {row: row for row in range(len(rows))} if is_same else pair_rows(seen, rows)
        if 2 * len(pairs) >= min(len(seen), len(rows)):
            store = DecisionStore(run.out, rows, earlier, pairs)
            history = History.of(earlier).after(seen, rows, pairs)
        elif holds_decisions(run.out, earlier):
            raise InputError(
                f"{run.out} holds decisions on other data: {earlier.settings['data']}, as it was "
                "when it was scanned. Choose another folder with -o."
            )
    if (matched := store.read(given)).decisions:
        run.progress.note(f"Using the decisions in {run.out / DECISIONS}")
    return CarriedDecisions(store, matched, history, pairs)


def _is_same_table(earlier: Report, rows: Rows, run: Run) -> bool:
    """With no images, a row's hash is that of its features, and changes with the user's model."""
    stamp = earlier.source.get("stamp")
    is_unchanged = stamp is not None and stamp == file_stamp(run.source.data)
    is_numbered = earlier.numbers_rows and len(earlier) == len(rows)
    has_same_rows = is_numbered or earlier.texts("id") == rows.ids
    return is_unchanged and not earlier.saw_images and has_same_rows
