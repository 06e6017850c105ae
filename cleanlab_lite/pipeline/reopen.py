"""Open the data of an earlier scan again. `export` and `train` both start here."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions import Decision, read_decisions
from cleanlab_lite.report.matching import align
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source


@dataclass(frozen=True)
class ReopenedData:
    """A `report` has one row for each of today's samples. `scanned` are the ids that it had."""

    images: Images
    report: Report | None = None
    warnings: list[str] = field(default_factory=list)
    scanned: frozenset[str] = frozenset()

    def decisions(self, path: Path | None) -> tuple[dict[int, Decision], list[str]]:
        if path is None:
            return {}, []
        samples = self.images.samples
        classes = {label for label in samples.labels if label}
        return read_decisions(path, samples.ids, self.images.hashes, classes, self.scanned)


def reopen(report: Report, source: Source, out: Path, progress: Progress) -> ReopenedData:
    """Read `source` as the scan read its own, except for the options that `source` sets."""
    stored = Source.from_record(report.settings)
    if source.data.is_dir() == stored.data.is_dir() or not stored.data.exists():
        unset = {name: vars(stored)[name] for name, value in vars(source).items() if value is None}
        source = replace(source, **unset)
    images = Images(read_samples(source, out, labels=report.command == "scan"), progress)
    images.require_mostly_readable()
    return ReopenedData(images, *align(report, images), frozenset(report.texts("id")))
