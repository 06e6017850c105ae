"""Open the data of an earlier scan again. `export` and `train` both start here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cleanlab_lite.data.images import Images
from cleanlab_lite.data.manifest import Needs
from cleanlab_lite.data.read import read_samples
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions import Decision, read_decisions
from cleanlab_lite.report.matching import align
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source, pick


@dataclass(frozen=True)
class Reopened:
    """`report` has one row for each of today's samples."""

    images: Images
    report: Report
    warnings: list[str]


def reopen(report: Report, source: Source, out: Path, progress: Progress) -> Reopened:
    """Read `source` as the scan read its own, except for the options that `source` sets."""
    stored = pick(Source, report.settings)
    if source.data.is_dir() == stored.data.is_dir() or not stored.data.exists():
        unset = {name: vars(stored)[name] for name, value in vars(source).items() if value is None}
        source = replace(source, **unset)
    images = Images(read_samples(source, Needs(labels=report.command == "scan"), out), progress)
    images.require_mostly_sound()
    return Reopened(images, *align(report, images))


def decisions_for(
    path: Path | None, samples: Samples, hashes: Sequence[str | None]
) -> tuple[dict[int, Decision], list[str]]:
    if path is None:
        return {}, []
    return read_decisions(path, samples.ids, hashes, {label for label in samples.labels if label})
