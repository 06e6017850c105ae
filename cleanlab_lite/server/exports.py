"""The page's export dialog: what it asks for, and the plan that it shows before it writes."""

from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.cleaning.classes import count_export
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.errors import InputError
from cleanlab_lite.exporting.destination import LABEL_STUDIO, destination, wanted_format
from cleanlab_lite.formats.registry import choose_writer, holds_unlabeled
from cleanlab_lite.server.guard import field
from cleanlab_lite.server.review import Review
from cleanlab_lite.settings import ExportCleaningConfig, ExportConfig, address_of
from cleanlab_lite.task import Task


def read_form(form: object, task: Task) -> tuple[ExportConfig, ExportCleaningConfig]:
    typed = field(form, "dest", str).strip()
    if not typed or "\0" in typed:
        raise InputError("Type a name for the export.")
    dest = Path(expanduser(typed))  # noqa: PTH111 (Path raises at an unknown user)
    otherwise = "drop" if task.on_suspect == "relabel" else task.on_suspect
    cleaning = ExportCleaningConfig(
        "relabel" if field(form, "relabel", bool, False) else otherwise,
        label_unlabeled=field(form, "label_unlabeled", bool, False),
    )
    select = field(form, "select", str, "").strip() or None
    return ExportConfig(dest if address_of(dest) else dest.absolute(), select=select), cleaning


def plan_export(
    review: Review, config: ExportConfig, cleaning: ExportCleaningConfig
) -> dict[str, Any]:
    """With the keys of an export's summary. No image is read."""
    counts, samples = review.counts(), review.previews.samples()
    report, wanted = counts.page.report, wanted_format(config)
    data = Path(report.settings["data"])
    destination(config, data).check(data)
    summary: dict[str, Any] = {"dest": str(config.dest), "changes": {}, "warnings": []}
    if wanted == LABEL_STUDIO and report.saw_images:
        tasks = int(np.sum(report.suspects() & ~counts.decided))
        return summary | {"format": wanted, "written": tasks}
    form = choose_writer(wanted, samples, report.saw_images)[0]
    areas = review.selector.qualities if config.amount else None
    plan = default_export(report, counts.decisions, holds_unlabeled(form), cleaning, areas)
    if config.amount:
        review.selector.thin(plan, config.amount)
    return summary | count_export(plan) | {"format": form, "warnings": plan.warnings}
