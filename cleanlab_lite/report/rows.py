"""A set's rows as decisions know them: by id, by hash and by label."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cleanlab_lite.formats.decisions import Line, is_yes
from cleanlab_lite.redaction import Redactor, without_secrets
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.task import Task


@dataclass(frozen=True)
class Rows:
    ids: Sequence[str]
    hashes: Sequence[str | None]
    labels: Sequence[str | None]
    splits: Sequence[str | None]
    task: Task
    named_classes: Sequence[str] = ()

    @classmethod
    def of(cls, report: Report) -> "Rows":
        ids, hashes, splits = map(report.texts, ("id", "sha256", "split"))
        return cls(ids, hashes, report.given, splits, report.task, report.named_classes)

    @classmethod
    def of_samples(cls, samples: Samples, hashes: Sequence[str | None], task: Task) -> "Rows":
        labels = task.given(samples.labels)
        return cls(samples.ids, hashes, labels, samples.splits, task, samples.named_classes)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def classes(self) -> set[str]:
        own = {name for label in set(self.labels) for name in self.names_in(label)}
        return own.union(self.named_classes)

    def names_in(self, label: str | None) -> tuple[str, ...]:
        return self.task.annotation.names_in(label)

    @cached_property
    def shared_ids(self) -> list[str]:
        """The ids as shared files have them, without the start of an absolute path."""
        return Redactor(self.ids).ids()

    @cached_property
    def row_with_id(self) -> dict[str, int]:
        """Also by the ids of shared files, and without the outer spaces that a CSV loses."""
        stripped = (without_secrets(name).strip() for name in self.ids)
        spellings = (map(str.strip, self.shared_ids), stripped, self.ids)
        return {name: row for ids in spellings for row, name in enumerate(ids)}

    def named(self, line: Line) -> int | None:
        """The row that has the line's id, and its hash if it gives one."""
        row = self.row_with_id.get(line.id)
        return row if row is not None and line.sha256 in ("", self.hashes[row]) else None

    def find(self, line: Line) -> list[int]:
        """The row that `line` names, or else those that have its hash, since files get renamed.

        A line on one of several equal files is about that file alone.
        """
        if (row := self.named(line)) is not None:
            return [row]
        return [] if is_yes(line.has_duplicates) else self._rows_with_hash.get(line.sha256, [])

    def has_duplicates(self, row: int) -> bool:
        return len(self._rows_with_hash.get(self.hashes[row] or "", ())) > 1

    @cached_property
    def _rows_with_hash(self) -> Mapping[str, list[int]]:
        rows = defaultdict(list)
        for row, digest in enumerate(self.hashes):
            if digest:
                rows[digest].append(row)
        return rows


def pair_rows(old: Rows, new: Rows) -> dict[int, int]:
    """For each row of `old` whose image is still there, its row in `new`.

    Equal files are paired by all else that they have in common. If some are gone and the rest
    cannot be told apart, they stay unpaired. A row with no hash is known by its id.
    """
    if (old.ids, old.hashes, old.labels) == (new.ids, new.hashes, new.labels):
        return {row: row for row in range(len(old))}
    keys: list[Callable[[Rows, int], object]] = [
        lambda rows, at: (rows.ids[at], rows.labels[at]),
        lambda rows, at: (rows.labels[at], rows.splits[at], rows.ids[at].rpartition("/")[2]),
        lambda rows, at: (rows.labels[at], rows.splits[at]),
        lambda rows, at: (rows.splits[at], rows.ids[at].rpartition("/")[2]),
        lambda rows, at: None,
    ]
    pairs: dict[int, int] = {}
    for key in keys:
        groups: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (rows, paired) in enumerate(((old, set(pairs)), (new, set(pairs.values())))):
            for row in range(len(rows)):
                if row not in paired:
                    content = rows.hashes[row] or without_secrets(rows.ids[row])
                    groups[content, key(rows, row)][side].append(row)
        for before, after in groups.values():
            if len(before) <= len(after):
                pairs.update(zip(before, after, strict=False))
    return pairs
