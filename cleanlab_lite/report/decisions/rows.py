"""Find the rows of a set that a line of a decisions file is about."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cleanlab_lite.data.tags import names_in
from cleanlab_lite.report.decisions.files import Line
from cleanlab_lite.report.schema import Report


@dataclass(frozen=True)
class Rows:
    """The rows as they are today. `scanned` is the report that the reviewer may have seen."""

    ids: Sequence[str]
    hashes: Sequence[str | None]
    labels: Sequence[str | None]
    scanned: Report | None = None
    multi_label: bool = False

    @classmethod
    def of(cls, report: Report, scanned: Report | None = None) -> "Rows":
        ids, hashes, labels = map(report.texts, ("id", "sha256", "label"))
        return cls(ids, hashes, labels, scanned or report, report.multi_label)

    @cached_property
    def classes(self) -> set[str]:
        return {name for label in set(self.labels) for name in names_in(label, self.multi_label)}

    def find(self, line: Line) -> tuple[list[int], bool, str | None]:
        """The rows that `line` is about, whether it names them, and the label that it was made on.

        A line matches by content, and its `id` chooses among rows with the same bytes. What a
        line leaves out is taken from the scanned row that had its id.
        """
        seen_hash, seen_label = self._seen.get(line.id, (None, None))
        digest, named = line.sha256.lower() or seen_hash, self._row_with_id.get(line.id)
        rows = self._rows_with_hash.get(digest or "", [])
        given = line.given_label or (seen_label if digest == seen_hash else None)
        by_id = not line.sha256 and not (rows and line.id.isdecimal())
        if named is not None and (by_id or named in rows):
            return [named], True, given
        # Its file was renamed or deleted. A copy that was there all along is another file.
        if line.id in self._seen:
            rows = [r for r in rows if self._seen.get(self.ids[r], ("",))[0] != self.hashes[r]]
        return rows, False, given

    def knows(self, name: str) -> bool:
        return name in self._seen

    @cached_property
    def _seen(self) -> dict[str, tuple[str | None, str | None]]:
        if self.scanned is None:
            return {}
        ids, hashes, labels = map(self.scanned.texts, ("id", "sha256", "label"))
        return dict(zip(ids, zip(hashes, labels, strict=True), strict=True))

    @cached_property
    def _row_with_id(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def _rows_with_hash(self) -> Mapping[str | None, list[int]]:
        rows = defaultdict(list)
        for row, digest in enumerate(self.hashes):
            rows[digest].append(row)
        return rows
