"""decisions.csv in a scan's folder: the one record of what people have decided."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from cleanlab_lite.decisions.decision import class_named
from cleanlab_lite.decisions.following import Follower, History
from cleanlab_lite.decisions.matching import Matched, as_line, stored_decisions
from cleanlab_lite.decisions.merging import Merge, Merged
from cleanlab_lite.decisions.sheet import Sheet
from cleanlab_lite.decisions.sources import Incoming, decision_files, given_files, read_incoming
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import Report, scan_folder
from cleanlab_lite.storage import (
    DECISIONS,
    REPORT,
    SUSPECTS,
    locked,
    replacing,
    stored_json,
    write_json,
)

MERGED = ".ilfb-merged.json"
"""What each other file held when it was last merged."""

_MERGED_FORMAT_VERSION = 1
_LOCK = ".ilfb-lock"


class DecisionStore:
    """The decisions in the folder `out`, on `rows`. With no folder, nothing is saved.

    `scanned` is the report in that folder. If `rows` are those of a later scan, `pairs` gives
    their row for each of the report's.
    """

    def __init__(
        self,
        out: Path | None,
        rows: Rows,
        scanned: Report | None = None,
        pairs: Mapping[int, int] | None = None,
    ) -> None:
        self._out, self.rows, self._scanned = out, rows, scanned
        self._seen = Rows.of(scanned) if scanned and pairs is not None else rows
        self._pairs = {row: row for row in range(len(rows))} if pairs is None else pairs
        self._own: dict[Path, tuple[str | None, Incoming]] = {}

    @classmethod
    def of(cls, out: Path, report: Report) -> "DecisionStore":
        return cls(scan_folder(out), Rows.of(report), report)

    @property
    def version(self) -> str:
        """Changes whenever a file that holds decisions does."""
        return str([*map(file_stamp, decision_files(self._out))])

    def read(self, given: Sequence[Path] | None = None) -> Matched:
        """The decisions, with all that has arrived and the files `given`. Nothing is saved."""
        return self.merge(given).result()

    def update(self, given: Sequence[Path] | None = None, progress: Progress = SILENT) -> Matched:
        """As `read`, but save what has arrived. A folder that is read-only stays as it is."""
        merge = self.merge(given)
        matched = merge.result()
        if self._out and (merge.arrived or merge.edited):
            try:
                with self.locked():
                    matched = self.save(self.merge(given))
            except OSError as error:
                matched.warnings.append(
                    f"The new decisions apply to this command alone, since {DECISIONS} cannot be "
                    f"written: {error.strerror}."
                )
        if self._out and matched.decisions:
            progress.note(f"Using the decisions in {self._out / DECISIONS}")
        return matched

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, between a `merge` and its `save`."""
        assert self._out
        with locked(self._out / _LOCK):
            yield

    @contextmanager
    def replacing_files(self, names: Sequence[str], given: Sequence[Path] | None) -> Iterator[None]:
        """Save the decisions in the folder's files `names`, before the caller writes them anew."""
        assert self._out
        has_lines = given or self.merge(given).sheet.rows
        with self.locked() if has_lines else nullcontext():
            self.save(merge := self.merge(given))
            yield
            _save_merged(self._out, {k: v for k, v in merge.merged.items() if k not in names})

    def save(self, merge: Merge) -> Matched:
        assert self._out
        matched = merge.result()  # It raises if a line is wrong, and then nothing is saved.
        if merge.edited or merge.followed:
            self.save_sheet(merge.sheet)
        _save_merged(self._out, merge.merged)
        return matched

    def save_sheet(self, sheet: Sheet) -> None:
        assert self._out
        sheet.save(self._out / DECISIONS, self.as_saved)

    def as_saved(self, line: Line) -> Line:
        row = self.rows.named(line)
        return line if row is None else line._replace(id=self.rows.shared_ids[row])

    def _refuse_typed_labels(self, file: Incoming) -> None:
        """A class that was typed over an image's label may or may not be meant as a relabel."""
        seen = self._seen
        for line in file.lines:
            row, typed = seen.named(line), line.given_label
            if row is None or class_named(typed, {seen.labels[row] or ""}):
                continue
            if class_named(typed, seen.classes):
                raise InputError(
                    f"{SUSPECTS}, at {line.name}, has the label '{typed}', and the scan "
                    f"saw '{seen.labels[row]}'. To change it, write relabel under decision."
                )

    def _sheet(self) -> Sheet:
        path = self._out and self._out / DECISIONS
        return Sheet.read(path, self._ids) if path and path.is_file() else Sheet()

    def _read_own(self, path: Path) -> Incoming:
        """suspects.csv can be long, so it is read again only if it has changed."""
        stamp = file_stamp(path)
        if path not in self._own or self._own[path][0] != stamp:
            file = read_incoming(path, self._ids, in_folder=True)
            if self._scanned and file.name == SUSPECTS:
                self._refuse_typed_labels(file)
            self._own[path] = stamp, file
        return self._own[path][1]

    @cached_property
    def _ids(self) -> set[str]:
        """Those that start as a comment does."""
        return {name for rows in (self._seen, self.rows) for name in rows.ids if name[:1] == "#"}

    def merge(self, given: Sequence[Path] | None = None) -> Merge:
        """The decisions file in memory, with all that has arrived and the files `given`."""
        out, sheet, ids = self._out, self._sheet(), self._ids
        own = {path: self._read_own(path) for path in decision_files(out) if path.name != DECISIONS}
        files = [read_incoming(path, ids) for path in given_files(given, out)]
        follower = Follower(self._seen, self.rows, self._pairs, History.of(self._scanned))
        lines = [entry.line for entry in sheet.entries]
        warnings = follower.learn_renames(lines + [line for each in files for line in each.lines])
        merged = _load_merged(out) if out and self._scanned else {}
        merge = Merge(sheet, merged, self.rows, follower)
        merge.warnings += warnings
        if self._scanned and self._scanned.holds_decisions:
            stored = stored_decisions(self._scanned).items()
            lines = [as_line(self._seen, row, decision, REPORT) for row, decision in stored]
            merge.add(Incoming(REPORT, REPORT, lines, in_folder=True))
        for path, file in own.items():
            saved = path.with_name(DECISIONS)
            merge.add(file, saved.is_file() and saved.stat().st_mtime > path.stat().st_mtime)
        for file in files:
            merge.add(file)
        return merge


def holds_decisions(out: Path, report: Report | None) -> bool:
    """Whether anyone has decided anything in the folder `out`, whose report is `report`."""
    sheets = (Sheet.read(path, optional=True) for path in decision_files(out))
    if any(entry.line.decides for sheet in sheets for entry in sheet.entries):
        return True
    return bool(report and report.holds_decisions and report.decided.any())


def _load_merged(out: Path) -> Merged:
    path = out / MERGED
    if not path.exists():
        return {}
    advice = f"Delete it. The files in {out} are then merged again."
    with stored_json(path, _MERGED_FORMAT_VERSION, advice) as stored:
        files = stored["files"].items()
        return {key: {Line(*old): Line(*new) for old, new in lines} for key, lines in files}


def _save_merged(out: Path, merged: Merged) -> None:
    files = {key: list(lines.items()) for key, lines in merged.items() if lines}
    if not files:
        (out / MERGED).unlink(missing_ok=True)
        return
    with replacing(out / MERGED) as new:
        write_json(new, {"format_version": _MERGED_FORMAT_VERSION, "files": files})
