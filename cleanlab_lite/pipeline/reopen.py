"""Open the data of an earlier scan again. `export` and `train` both start here."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cleanlab_lite.data.boxes.crops import open_images
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.readers.whole_splits import keep_scanned_split
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions.matching import DecisionFiles, Matched
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.matching import align
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source


@dataclass(frozen=True)
class ReopenedData:
    """A `report` has one row for each of today's samples. `scanned` is that report as stored."""

    images: PictureSet
    report: Report | None = None
    warnings: list[str] = field(default_factory=list)
    scanned: Report | None = None

    def decisions(self, files: DecisionFiles) -> Matched:
        if self.report:
            return files.match(Rows.of(self.report, self.scanned), self.report)
        samples = self.images.samples
        return files.match(
            Rows(samples.ids, self.images.hashes, samples.labels, None, samples.multi_label)
        )


def reopen(report: Report, source: Source, out: Path, progress: Progress) -> ReopenedData:
    """Read `source` as the scan read its own, except for the options that `source` sets."""
    stored = Source.from_record(report.settings)
    if source.data.is_dir() == stored.data.is_dir() or not stored.data.exists():
        unset = {name: vars(stored)[name] for name, value in vars(source).items() if value is None}
        if source.label_column or source.vote_columns:
            unset = {n: v for n, v in unset.items() if n not in ("label_column", "vote_columns")}
        source = replace(source, **unset)
    samples = read_samples(source, out, progress, labels=report.command == "scan")
    images = open_images(keep_scanned_split(samples, report.texts("split"), source), progress)
    images.require_mostly_readable()
    return ReopenedData(images, *align(report, images), report)
