"""The files from which decisions arrive: spreadsheets, audits and Label Studio's exports."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.decisions.sheet import Sheet
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats import label_studio
from cleanlab_lite.formats.decisions import YES, Line
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.report.schema import SCHEMA
from cleanlab_lite.storage import AUDIT, AUDIT_DESIGN, DECISIONS, SUSPECTS, real_path

REVIEW = "review"
"""The source of what is decided in the review page."""
CLUSTER = "cluster"
"""The source of what is decided there on a whole cluster."""

_REPORT_COLUMNS = {column_key(name) for name in SCHEMA.names}


@dataclass(frozen=True)
class Incoming:
    """`name` is what the column `source` calls the file, and `key` tells it from namesakes.

    A file `in_folder` is merged by every command. Any other was given by the user.
    """

    name: str
    key: str
    lines: list[Line]
    in_folder: bool
    notes: dict[Line, dict[str, str]] = field(default_factory=dict)
    """The cells of a person's own columns, by their names."""
    warnings: list[str] = field(default_factory=list)


def read_incoming(path: Path, ids: Container[str] = (), in_folder: bool = False) -> Incoming:
    if not path.is_file():
        raise InputError(f"There is no decisions file {path}. Save one from report.html.")
    key = path.name if in_folder else fingerprint(real_path(path))
    if label_studio.is_export(path):
        lines, warnings = label_studio.read_export(path)
        return Incoming(path.name, key, lines, in_folder, warnings=warnings)
    sheet = Sheet.read(path, ids, optional=in_folder)
    if not sheet.header and not in_folder:
        raise InputError(f"{path} is empty. It needs a header line, then one line for each image.")
    own = {
        at: name
        for at, name in enumerate(sheet.header)
        if name and column_key(name) not in _REPORT_COLUMNS
    }
    is_audit = path.match("audit.csv") or path.match("audit-*.csv")
    lines = [_as_verdict(each.line) if is_audit else each.line for each in sheet.entries]
    notes = {
        line: {own[at]: cell for at, cell in entry.notes.items() if at in own}
        for line, entry in zip(lines, sheet.entries, strict=True)
        if not own.keys().isdisjoint(entry.notes)
    }
    return Incoming(path.name, key, lines, in_folder, notes)


def decision_files(out: Path | None) -> list[Path]:
    """Those of decisions.csv, and of the files for people to fill in, that the folder has."""
    if out is None:
        return []
    names = [DECISIONS, SUSPECTS, *([AUDIT] if (out / AUDIT_DESIGN).is_file() else [])]
    return [out / name for name in names if (out / name).is_file()]


def given_files(paths: Sequence[Path] | None, out: Path | None) -> list[Path]:
    """Of the files given as --decisions, those that are not read from the scan's folder anyway."""
    own = [real_path(each) for each in decision_files(out)]
    return [path for path in paths or () if real_path(path) not in own]


def check_files(paths: Sequence[Path] | None, out: Path | None) -> None:
    """Read the files now, so that one which is missing or malformed fails before any long work."""
    for path in given_files(paths, out):
        read_incoming(path)
    for path in decision_files(out):
        Sheet.read(path, optional=path.name != DECISIONS)


def _as_verdict(line: Line) -> Line:
    """An audit asks only whether the label is right."""
    if line.action == "keep":
        return line._replace(decision="confirm")
    return line._replace(label_only=YES) if line.action == "relabel" else line
