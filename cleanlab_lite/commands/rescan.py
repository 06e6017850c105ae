"""Repeat a scan whose inputs have not changed, without fitting and without torch.

The cache has one record for each output folder: digests of what its last scan was given, and of
the files that it wrote. If anything differs or is in doubt, the scan runs in full.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cleanlab_lite.commands.result import Result
from cleanlab_lite.commands.scan_outputs import ScanOutputs
from cleanlab_lite.decisions.reopen import CarriedDecisions, carry_decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_examples
from cleanlab_lite.images.cache import SCANS, fingerprint
from cleanlab_lite.images.decode import readable_formats
from cleanlab_lite.images.images import Images, WholeImages
from cleanlab_lite.images.known_files import code_state, settled_state
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.progress import SILENT
from cleanlab_lite.report.changes import with_changes
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.summary import versions
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.storage import (
    FEATURES,
    REPORT,
    SUMMARY,
    cache_folder,
    file_sha256,
    real_path,
    replacing,
    stored_summary,
)
from cleanlab_lite.tasks import stored_report, task_of


class LastScan:
    """Make it before the run reads anything, so that a file edited meanwhile counts as new."""

    def __init__(self, run: Run) -> None:
        self._run, self._options = run, _options_digest(run)
        self._path = cache_folder() / SCANS / f"{fingerprint(real_path(run.out))}.json"
        self._record: dict[str, Any] = {}
        self._rows: str | None = None
        with suppress(OSError, TypeError, ValueError):
            stored = dict(json.loads(self._path.read_bytes()))
            if stored.pop("checksum", None) == fingerprint(stored):
                self._record = stored

    @property
    def had_these_options(self) -> bool:
        return self._options is not None and self._record.get("options") == self._options

    def repeat(self, samples: Samples, given: Sequence[Path] | None) -> Result | None:
        """Write the last scan's results again, if `samples` and the decisions are as they were."""
        run, record, task = self._run, self._record, task_of(samples)
        if self._rows != record["rows"] or not self._has_its_files():
            return None
        if (earlier := stored_report(run.out)) is None:
            return None
        samples = task.with_proposals(samples, earlier, {})
        images = task.open_images(samples, run.progress) if samples.names_images else None
        images = images if images and any(images.hashes) else None
        if _images_digest(images) != record["images"]:
            return None
        if earlier.source["features"] and _features_state(run) != record["features"]:
            return None
        rows = Rows.of_samples(samples, earlier.texts("sha256"), task)
        decided = carry_decisions(
            rows, images is not None, earlier, replace(run, progress=SILENT), given
        )
        if _decisions_digest(decided) != record["decisions"]:
            return None
        run.progress.note("Nothing has changed since the last scan, so its scores still hold")
        source = earlier.source | {
            "stamp": file_stamp(run.source.data),
            "history": asdict(decided.history),
        }
        report = replace(earlier, source=source)
        report = report.with_columns({"file_stamp": images.stamps} if images else {})
        report = with_changes(report, earlier, decided.pairs)
        summary = stored_summary(run.out) | {"changes": report.changes, "embedded": 0}
        further = (name for name in record["files"] if name not in (REPORT, SUMMARY))
        files = {name: (run.out / name).read_bytes() for name in further}
        scores = {name: dict(pairs) for name, pairs in record["scores"].items()}
        outputs = ScanOutputs(samples, images, decided, report, summary, scores, files)
        outputs.write(run, given)
        self.remember(outputs)
        return Result(run.out, summary, report.table)

    def note_rows(self, samples: Samples) -> None:
        """Call this once, as soon as the `samples` are read."""
        tables = settled_state(samples.tables)
        rows = (samples.ids, [*samples.annotations], samples.splits, samples.groups)
        about = (samples.description, samples.ignored, samples.warnings, samples.is_one_split)
        captions = vars(samples.captions) if self._run.corpus else None
        self._rows = tables and fingerprint(tables, rows, about, samples.annotation_type, captions)

    def remember(self, outputs: ScanOutputs) -> None:
        if not (self._options and self._rows):
            return
        record = {
            "options": self._options,
            "rows": self._rows,
            "images": _images_digest(outputs.images),
            "decisions": _decisions_digest(outputs.decided),
            "files": self._digests([REPORT, SUMMARY, *outputs.files]),
            "features": _features_state(self._run),
            "scores": {name: [*own.items()] for name, own in outputs.issue_scores.items()},
        }
        with suppress(OSError), replacing(self._path) as new:
            new.write_text(json.dumps(record | {"checksum": fingerprint(record)}))

    def _has_its_files(self) -> bool:
        return self._digests(self._record["files"]) == self._record["files"]

    def _digests(self, names: Sequence[str]) -> dict[str, str] | None:
        with suppress(OSError):
            return {name: file_sha256(self._run.out / name) for name in names}
        return None


def _options_digest(run: Run) -> str | None:
    """None under torchrun, or if an edit to a file that an option names might not show."""
    model = run.model
    named = [model.embeddings, model.pred_probs, model.class_names, model.predictions]
    named += [Path(name.removeprefix("local-dir:")) for name in (model.backbone, model.text_model)]
    places = [place for place in named if place and os.path.exists(place)]  # noqa: PTH110
    files = [file for place in places for file in (place, *sorted(place.rglob("*")))]
    if "WORLD_SIZE" in os.environ or not (state := settled_state(files)):
        return None
    examples = None
    if run.corpus and run.corpus.like:
        try:
            examples = WholeImages(read_examples(run.corpus.like, run.out), SILENT).identity()
        except InputError:
            return None
    given = (run.source.record(), run.options(), run.corpus, run.caps_epochs, state, examples)
    return fingerprint(given, code_state(), versions(), readable_formats())


def _features_state(run: Run) -> str | None:
    """The file is too large to hash each time, and a rescan leaves it as it is."""
    return file_stamp(run.out / FEATURES)


def _images_digest(images: Images | None) -> str:
    return fingerprint(images and images.identity())


def _decisions_digest(decided: CarriedDecisions) -> str:
    return fingerprint(repr(sorted(decided.matched.decisions.items())), decided.matched.warnings)
