"""Open the data of an earlier scan again. `export` and `train` both start here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.decisions.withdrawal import without_withdrawn
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.whole_splits import keep_scanned_split
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.freshness import align, require_same_task, require_unchanged
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source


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
) -> ReopenedData:
    """Read `source` as the scan in `folder` read its own, but for the options that `source` sets.

    `given` are the files of --decisions, and `out` is a folder that is not to be read as data.
    """
    stored = Source.from_record(report.settings)
    if source.data.is_dir() == stored.data.is_dir() or not stored.data.exists():
        source = source.filled_from(stored)
    samples = read_samples(source, out, progress, labels=report.task.is_labelled)
    require_same_task(report, samples)
    samples = keep_scanned_split(samples, report.texts("split"), source)
    images = report.task.open_images(samples, progress)
    images.require_mostly_readable()
    pairs = require_unchanged(report, images.samples, images.hashes if report.saw_images else None)
    matched = DecisionStore.of(folder, report).update(given, progress)
    report, warnings = without_withdrawn(report, matched.decisions)
    if not report.saw_images:
        warnings.append("The scan saw no images, so they are matched by id alone.")
    decisions = {pairs[row]: each for row, each in matched.decisions.items()}
    return ReopenedData(
        images, align(report, images, pairs), decisions, matched.warnings + warnings
    )
