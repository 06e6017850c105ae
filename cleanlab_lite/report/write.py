"""Write the four files of a scan together."""

from pathlib import Path
from typing import Any

from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.report.schema import Report
from cleanlab_lite.storage import (
    GAN_FILES,
    REPORT,
    SUMMARY,
    SUSPECTS,
    own_files,
    staged,
    write_json,
)

_SUSPECT_COLUMNS = (
    *("id", "label", "suggested_label", "inlier_prob", "suggested_prob", "loss", "split"),
    *("issues", "detail", "sha256"),
)
_TO_FILL_IN = {"decision": "", "new_label": ""}


def write_report(
    out: Path, report: Report, summary: dict[str, Any], files: dict[str, bytes]
) -> None:
    """`files` are the page, and whatever else the command made, by name."""
    suspects = report.table.take(report.worst_first(report.open_suspects)).select(_SUSPECT_COLUMNS)
    lines = ([*map(_cell, (row | _TO_FILL_IN).values())] for row in suspects.to_pylist())
    # These are from an earlier run, and would pass for this one's.
    stale = own_files(out).intersection(p.name for name in GAN_FILES for p in out.glob(name))
    with staged(out) as stage:
        report.save(stage / REPORT)
        write_csv(stage / SUSPECTS, [*_SUSPECT_COLUMNS, *_TO_FILL_IN], lines, encoding="utf-8-sig")
        for name, content in files.items():
            (stage / name).write_bytes(content)
        write_json(stage / SUMMARY, summary)
    for name in stale - files.keys():
        (out / name).unlink(missing_ok=True)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.6g}")
    return " ".join(value) if isinstance(value, list) else value
