"""ilfb export: write the cleaned set, or its suspects as tasks for a labelling tool."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.readers.opening import is_pattern
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.cleaning import announce, areas_of, count_changes, count_pictures
from cleanlab_lite.pipeline.reopen import reopen
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cleaning.classes import count_by_class
from cleanlab_lite.report.cleaning.plan import Overrides
from cleanlab_lite.report.cleaning.rules import plan_cleaning
from cleanlab_lite.report.decisions.decision import Decision
from cleanlab_lite.report.decisions.sources import check_files
from cleanlab_lite.report.export import formats
from cleanlab_lite.report.export.changes import write_changes
from cleanlab_lite.report.export.destination import Destination
from cleanlab_lite.report.export.items import CleanedSet
from cleanlab_lite.report.export.label_studio import write_tasks
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.settings import CleaningConfig, ExportConfig, Source, address_of


@pillow_settings()
def run_export(
    out: Path, config: ExportConfig, cleaning: CleaningConfig, progress: Progress
) -> dict[str, Any]:
    stored = load_report(out)
    source = Source(config.data or Path(stored.settings["data"]), image_root=config.image_root)
    if not (source.data.exists() or address_of(source.data) or is_pattern(source.data)):
        raise InputError(f"{source.data} does not exist. Say where the data is now with --data.")
    Overrides.of(cleaning)
    check_files(cleaning.decisions, out)
    dest = formats.destination(config, source.data)
    dest.check(source.data)

    now = reopen(stored, out, source, cleaning.decisions, out, progress)
    report, images, decisions = now.report, now.images, now.decisions
    assert report is not None
    form = formats.choose_format(config, images.samples)
    summary: dict[str, Any] = {"format": form, "dest": str(dest.path), "changes": {}}
    summary |= {"changes_file": None, "warnings": now.warnings}
    if form == "label-studio":
        tasks = _export_tasks(report, images, decisions, config.threshold, dest, progress)
        return summary | {
            "written": len(tasks.rows),
            "warnings": summary["warnings"] + tasks.warnings,
        }

    if report.has_boxes and dest.one_file:
        raise InputError(f"A detection set is written to a folder, and {dest.path} names a file.")
    # Only the source's own layout has a place for an image that has no label.
    plan = plan_cleaning(
        report, decisions, cleaning, config.threshold, areas_of(images), form == "source"
    )
    cleaned = CleanedSet(images, np.flatnonzero(plan.weights), plan.labels, progress)
    if not len(cleaned.rows):
        raise InputError("No image is left to export. Lower --threshold, or keep some.")
    announce(plan, progress)
    with dest.staged() as stage:
        formats.write(form, cleaned, plan, dest, stage)
        log = write_changes(plan, report, dest, stage)
    return summary | {
        "written": len(cleaned.rows),
        **({"pictures": count_pictures(plan, report)} if report.has_boxes else {}),
        "changes": count_changes(plan),
        "changes_file": str(log),
        "classes": {name: asdict(counts) for name, counts in count_by_class(plan).items()},
        "warnings": summary["warnings"] + plan.warnings + cleaned.warnings,
    }


def _export_tasks(
    report: Report,
    images: PictureSet,
    decisions: Mapping[int, Decision],
    threshold: float | None,
    dest: Destination,
    progress: Progress,
) -> CleanedSet:
    rows = np.setdiff1d(np.flatnonzero(report.suspects(threshold)), list(decisions))
    tasks = CleanedSet(images, rows, report.texts("label"), progress)
    with dest.staged() as stage:
        path = stage / (dest.path.name if dest.one_file else "tasks.json")
        write_tasks(tasks, report, path)
    return tasks
