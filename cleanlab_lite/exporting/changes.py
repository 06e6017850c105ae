"""changes.csv, of an export or of a model."""

from pathlib import Path

from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.exporting.destination import Destination
from cleanlab_lite.formats.table.files.csv_file import write_csv

_HEADER = ("id", "sha256", "change", "label", "new_label", "reason")


def write_changes(plan: CleaningPlan, dest: Destination, stage: Path) -> Path:
    """Returns the file's final path. A file of the source that has the same name is left alone."""
    name = dest.changes_name
    while (stage / name).exists() and not _lists_changes(stage / name):
        name = f"ilfb-{name}"
    list_changes(plan, stage / name)
    return (dest.path if dest.is_zip else dest.home) / name


def list_changes(plan: CleaningPlan, path: Path) -> None:
    report = plan.report
    ids, hashes, redact = report.shared.texts("id"), report.texts("sha256"), report.redactor.text
    lines = (
        (ids[c.row], hashes[c.row], c.action, plan.given[c.row], c.new_label, redact(c.reason))
        for c in plan.changes()
    )
    write_csv(path, _HEADER, lines, encoding="utf-8-sig")


def _lists_changes(path: Path) -> bool:
    """Whether an earlier export wrote the file."""
    return path.is_file() and path.read_bytes().startswith(",".join(_HEADER).encode("utf-8-sig"))
