"""ilfb export: write the cleaned set, or its suspects as tasks for a labelling tool."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.cleaning.classes import announce, count_by_class, count_export, count_splits
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.cleaning.unlabeled import suggested_labels
from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.decisions.reopen import reopen
from cleanlab_lite.decisions.sources import check_files
from cleanlab_lite.errors import InputError
from cleanlab_lite.exporting.changes import write_changes
from cleanlab_lite.exporting.data_folders import data_folders, is_beside, refuse_inside
from cleanlab_lite.exporting.destination import LABEL_STUDIO, destination, wanted_format
from cleanlab_lite.exporting.selecting import Selector
from cleanlab_lite.exporting.splitting import draw_splits, with_splits
from cleanlab_lite.formats.cleaned_set import CleanedSet
from cleanlab_lite.formats.label_studio import write_tasks
from cleanlab_lite.formats.listing import is_pattern
from cleanlab_lite.formats.registry import choose_writer, holds_unlabeled
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.images.sources.archives import containing
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import ExportCleaningConfig, ExportConfig, Source, address_of
from cleanlab_lite.tasks import check_issue_names, open_report


@pillow_settings()
def run_export(
    out: Path, config: ExportConfig, cleaning: ExportCleaningConfig, progress: Progress
) -> dict[str, Any]:
    stored = open_report(out)
    source = Source(config.data or Path(stored.settings["data"]), image_root=config.image_root)
    is_local = source.data.exists() or containing(source.data)
    if not (is_local or address_of(source.data) or is_pattern(source.data)):
        raise InputError(f"{source.data} does not exist. Say where the data is now with --data.")
    check_issue_names(cleaning)
    if cleaning.label_unlabeled and not stored.task.suggests_for_images:
        raise InputError(
            f"A scan of {stored.task.annotation.plural} suggests no label for an image. Leave out "
            "--label-unlabeled. To get first labels, run ilfb scan with --class-names."
        )
    check_files(cleaning.decisions, out)
    dest = destination(config, source.data)
    dest.check(source.data)
    selector = Selector.open(out, stored) if config.amount else None

    now = reopen(stored, out, source, cleaning.decisions, out, progress, needs_images=False)
    report, images, decisions = now.report, now.images, now.decisions
    assert report is not None
    scanned = source.filled_from(Source.from_record(stored.settings))
    # A new table beside the one that was scanned adds nothing to that set.
    if not (dest.one_file and is_beside(dest.path, source.data)):
        refuse_inside(dest.path, data_folders(images, scanned, out))
    wanted = wanted_format(config)
    summary: dict[str, Any] = {"format": wanted, "dest": str(dest.path), "changes": {}}
    summary |= {"changes_file": None, "warnings": now.warnings}
    has_images = any(images.hashes)
    if wanted == LABEL_STUDIO and has_images:
        rows = np.setdiff1d(np.flatnonzero(report.suspects(config.threshold)), list(decisions))
        tasks = CleanedSet(images, rows, report.given, progress)
        with dest.staged() as target:
            path = target.folder / (target.name or "tasks.json")
            write_tasks(tasks, report.shared.table, path, report.overlay)
        return summary | {"written": len(tasks.rows), "warnings": now.warnings + tasks.warnings}
    form, write = choose_writer(wanted, images.samples, has_images, bool(config.shares))
    splits: list[str] = []
    scanned_report = report
    if config.shares:
        labels = suggested_labels(report, decisions, cleaning)
        counted = decisions | {row: Decision("relabel", label) for row, label in labels.items()}
        splits, warnings = draw_splits(report, images.samples.groups, counted, config.shares)
        report = with_splits(report, splits)
        now.warnings.extend(warnings)
    selector = selector and selector.following(stored, report)
    areas = selector.qualities if selector else images.areas
    plan = CleaningPlan(
        report, decisions, cleaning, areas, config.threshold, holds_unlabeled(form), scanned_report
    ).apply_rules()
    if selector and config.amount:
        by_split = bool(splits) and not report.task.is_labelled
        summary["selected"] = len(selector.thin(plan, config.amount, by_split))
    rows = np.flatnonzero(plan.weights)
    cleaned = CleanedSet(
        images,
        rows,
        plan.labels,
        progress,
        plan.without_image,
        new_splits=splits,
        adjusted=plan.adjusted,
    )
    if not len(rows):
        if report.has_first_labels:
            raise InputError("No image is left to export. Give --label-unlabeled, or label some.")
        raise InputError("No image is left to export. Lower --threshold, or keep some.")
    announce(plan, progress)
    with dest.staged() as target:
        write(cleaned, target)
        log = write_changes(plan, dest, target.folder)
    return summary | {
        "format": form,
        **count_export(plan),
        **({"splits": count_splits(plan)} if splits else {"held_out": report.held_out_splits}),
        "changes_file": str(log),
        "classes": {name: asdict(counts) for name, counts in count_by_class(plan).items()},
        "warnings": now.warnings + plan.warnings + cleaned.warnings,
    }
