"""OUT/decisions.csv, as the server keeps it up to date."""

import os
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from cleanlab_lite.data.tables import column_key, read_csv, write_csv
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.decisions.files import Line, read_lines
from cleanlab_lite.report.decisions.matching import DecisionFiles, Matched
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.storage import DECISIONS, replacing


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_mtime_ns, found.st_size) if found else ()


class DecisionStore:
    """The file is the truth: it is read again if anything else has written to it."""

    def __init__(self, out: Path, report: Report) -> None:
        self._path, self._report, self._rows = out / DECISIONS, report, Rows.of(report)
        self._lock = FileLock(out / ".ilfb-lock")
        self._seen: tuple[int, ...] | None = None
        self._matched = Matched()
        self._rows.find(Line())  # Builds the indexes now, and not at the first decision.

    @property
    def version(self) -> str:
        return str(stamp(self._path))

    def read(self) -> Matched:
        if (now := stamp(self._path)) != self._seen:
            self._matched, self._seen = self._match(read_lines(self._path) if now else []), now
        return self._matched

    def put(self, lines: Sequence[Line]) -> None:
        """Save `lines` in place of earlier ones on the same rows. One with no decision clears.

        Lines on other images, and columns that the user has added, stay as they are.
        """
        found = [self._rows.find(line)[0] for line in lines]
        if unknown := [line.id for line, rows in zip(lines, found, strict=True) if not rows]:
            raise InputError(f"The report has no image {unknown[0]}. Reload the page.")
        changed, in_report = {row for rows in found for row in rows}, self._report.decided
        with self._lock:
            header, records = self._records()
            kept = [record for record in records if not self._is_about(record, changed)]
            kept += [
                [*line, *[""] * (len(header) - len(line))]
                for line, rows in zip(lines, found, strict=True)
                if line.decision or in_report[rows].any()
            ]
            matched = self._match([Line(*record[: len(Line._fields)]) for record in kept])
            with replacing(self._path) as new:
                write_csv(new, header, kept, encoding="utf-8-sig")
                with new.open("ab") as file:
                    os.fsync(file.fileno())
            self._matched, self._seen = matched, stamp(self._path)

    def _match(self, lines: list[Line]) -> Matched:
        return DecisionFiles({self._path: lines}, self._path).match(self._rows, self._report)

    def _records(self) -> tuple[list[str], list[list[str]]]:
        if not self._path.exists():
            return [*Line._fields], []
        table, ours = read_csv(self._path), set(map(column_key, Line._fields))
        if "decision" not in map(column_key, table.column_names):
            raise InputError(f"{self._path} has no column decision. Move it away, then load it.")
        added = [name for name in table.column_names if column_key(name) not in ours]
        columns, lines = [table[name].to_pylist() for name in added], read_lines(self._path)
        return [*Line._fields, *added], [[*a, *b] for a, *b in zip(lines, *columns, strict=True)]

    def _is_about(self, record: list[str], rows: set[int]) -> bool:
        found = self._rows.find(Line(*record[: len(Line._fields)]))[0]
        return bool(found) and rows.issuperset(found)
