"""ilfb export: write the cleaned set, or its suspects as tasks for a labelling tool."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.data.decode import ImageFault, decode, pillow_settings
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.stream import each_image
from cleanlab_lite.data.tables import write_csv
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.reopen import reopen
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cleaning import CleaningPlan, drop_copies, plan_cleaning
from cleanlab_lite.report.export.items import CleanedSet
from cleanlab_lite.report.export.label_studio import write_tasks
from cleanlab_lite.report.export.writers import write_folders, write_manifest, write_parquet
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.settings import ExportConfig, Source
from cleanlab_lite.storage import ensure_writable, replacing, staged

_FORMAT_OF = {".parquet": "parquet", ".csv": "csv", ".json": "label-studio"}
_CHANGES = ("id", "sha256", "change", "label", "new_label", "reason")


@pillow_settings()
def run_export(out: Path, config: ExportConfig, progress: Progress) -> dict[str, Any]:
    """`dest` is one file if it has the format's suffix, and a folder otherwise."""
    stored, dest = load_report(out), config.dest
    source = Source(config.data or Path(stored.settings["data"]), image_root=config.image_root)
    if not source.data.exists():
        raise InputError(f"{source.data} does not exist. Say where the data is now with --data.")
    implied = _FORMAT_OF.get(dest.suffix.lower())
    form = config.format or implied or "folder"
    if implied not in (None, form):
        raise InputError(f"{dest} is not a name for --format {form}. Change one of them.")
    _refuse_to_overwrite(dest, source.data, bool(implied))

    now = reopen(stored, source, out, progress)
    report, images = now.report, now.images
    assert report is not None
    decisions, warnings = now.decisions(config.decisions)
    plan = plan_cleaning(report, decisions, config.on_suspect, config.threshold)
    changes: list[tuple[str | None, ...]] = []
    if form == "label-studio":
        rows = np.setdiff1d(np.flatnonzero(report.suspects(config.threshold)), list(decisions))
    else:
        drop_copies(plan, report, decisions, lambda rows: _areas(images, rows))
        rows, changes = np.flatnonzero(plan.weights), list(_changes(plan, report))
        if not len(rows):
            raise InputError("No image is left to export. Lower --threshold, or keep some.")

    cleaned = CleanedSet(images, rows, plan.labels, progress)
    log = dest.with_name(f"{dest.stem}-changes.csv") if implied else dest / "changes.csv"
    with _new_place(dest, bool(implied)) as stage:
        if form == "folder":
            write_folders(cleaned, stage)
        elif form == "parquet":
            write_parquet(cleaned, stage / (dest.name if implied else "data"), not implied)
        elif form == "csv":
            write_manifest(cleaned, stage / (dest.name if implied else "data.csv"), log.parent)
        else:
            write_tasks(cleaned, report, stage / (dest.name if implied else "tasks.json"))
        if form != "label-studio":
            write_csv(stage / log.name, _CHANGES, changes, encoding="utf-8-sig")
    reasons = Counter(f"{line[2]} ({str(line[5]).partition(':')[0]})" for line in changes)
    return {
        "format": form,
        "dest": str(dest),
        "written": len(rows),
        "changes": dict(reasons.most_common()),
        "changes_file": None if form == "label-studio" else str(log),
        "warnings": now.warnings + warnings + plan.warnings,
    }


def _refuse_to_overwrite(dest: Path, data: Path, one_file: bool) -> None:
    if data.is_dir() and dest.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{dest} lies inside the data, which ilfb never changes. Choose another.")
    empty_folder = dest.is_dir() and not one_file and not any(dest.iterdir())
    if (dest.exists() or dest.is_symlink()) and not empty_folder:
        raise InputError(f"{dest} already holds data. Choose a new name, or an empty folder.")
    ensure_writable(dest if empty_folder else dest.parent, "Choose another DEST.")


@contextmanager
def _new_place(dest: Path, one_file: bool) -> Iterator[Path]:
    """Yield a folder whose content appears as `dest`, or beside it, when all is written."""
    if not one_file and not dest.exists():
        with replacing(dest) as stage:
            stage.mkdir()
            yield stage
        return
    home = dest.parent if one_file else dest
    with staged(home) as stage:
        yield stage
        for path in (home / new.name for new in stage.iterdir()):
            if path.exists():
                raise InputError(f"{path} already exists. Choose a new name for the export.")


def _areas(images: Images, rows: list[int]) -> dict[int, int]:
    found = each_image(images.samples, rows, lambda data: math.prod(decode(data).size))
    return {row: 0 if isinstance(area, ImageFault) else area for row, area in found}


def _changes(plan: CleaningPlan, report: Report) -> Iterator[tuple[str | None, ...]]:
    ids, hashes, labels = map(report.texts, ("id", "sha256", "label"))
    for row, reason in sorted(plan.reasons.items()):
        if not plan.weights[row]:
            yield ids[row], hashes[row], "dropped", labels[row], None, reason
        elif plan.labels[row] != labels[row]:
            yield ids[row], hashes[row], "relabelled", labels[row], plan.labels[row], reason
