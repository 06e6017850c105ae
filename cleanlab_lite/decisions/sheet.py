"""A CSV of decisions, which can be saved again with all that a person has added to it."""

import csv
import io
import os
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.decisions import YES, Line
from cleanlab_lite.formats.table.files.csv_file import (
    Record,
    cell_value,
    cell_values,
    column_key,
    csv_records,
    guard_formula,
    table_of,
)
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.storage import replacing

_FIELDS = {column_key(name): name for name in Line._fields}
_NEW_LABEL = "newlabel"


@dataclass(eq=False)
class Entry:
    """A row of the file. `notes` are the cells of the person's own columns, by their place."""

    line: Line
    notes: dict[int, str] = field(default_factory=dict)
    written: tuple[Line, str] | None = None
    """The line as it was when the sheet last made its text, and that text."""


@dataclass(eq=False)
class Comment:
    text: str


@dataclass
class Sheet:
    """`rows` are the entries and any comments between them, as an ordered set.

    `fields` gives the field of `Line` that each of our columns holds, by the column's place.
    """

    header: list[str] = field(default_factory=list)
    fields: dict[int, str] = field(default_factory=dict)
    rows: dict[Entry | Comment, None] = field(default_factory=dict)
    preamble: str = ""
    separator: str = ","

    @property
    def entries(self) -> list[Entry]:
        return [row for row in self.rows if isinstance(row, Entry)]

    @classmethod
    def read(cls, path: Path, ids: Container[str] = (), optional: bool = False) -> "Sheet":
        """A line that starts with # is a comment, unless its first cell is one of `ids`.

        An `optional` file that has no column for decisions is read as empty.
        """
        separator, records = csv_records(path, comments=True)
        if not records:
            return cls()
        header, body = records[0], records[1:]
        keys = [*map(column_key, header.cells)]
        if optional and {"decision", _NEW_LABEL}.isdisjoint(keys):
            return cls()
        if {"decision", _NEW_LABEL}.isdisjoint(keys) or {"id", "sha256"}.isdisjoint(keys):
            raise InputError(
                f"{path} is not a decisions file. It has the columns {listing(header.cells)}, "
                f"and needs {listing(Line._fields[:4])} on its first line."
            )
        if twice := [key for key in keys if key in _FIELDS and keys.count(key) > 1]:
            raise InputError(f"{path} has more than one column {_FIELDS[twice[0]]}. Rename one.")

        def is_comment(record: Record) -> bool:
            return record.text.startswith("#") and cell_value(record.cells[0]) not in ids

        table_of(path, separator, [header, *(each for each in body if not is_comment(each))])
        names = _FIELDS | _labels_of_a_report(keys)
        fields = {at: names[key] for at, key in enumerate(keys) if key in names}
        is_report = bool(_labels_of_a_report(keys))
        rows = dict.fromkeys(
            Comment(r.text) if is_comment(r) else _entry(r, header, fields, is_report) for r in body
        )
        preamble = "".join(header.text.splitlines(keepends=True)[:-1])
        return cls(header.cells, fields, rows, preamble, separator)

    def add(self, entry: Entry) -> None:
        self.rows[entry] = None

    def column(self, name: str) -> int:
        """The place of the column `name`, which is added if there is none."""
        if not self.header:
            self.header, self.fields = [*Line._fields], dict(enumerate(Line._fields))
        if name not in self.header:
            self.header.append(name)
        return self.header.index(name)

    def text(self, spell: Callable[[Line], Line]) -> str:
        """`spell` gives each line as it is to be written.

        Only the lines that have changed are spelled again, so the notes must not change after this.
        """
        for name in Line._fields:
            if name not in self.fields.values():
                place = self.column("new_label" if name in self.header else name)
                self.fields[place] = name
        texts = [self.preamble, self._row(self.header, csv.QUOTE_MINIMAL)]
        for row in self.rows:
            if isinstance(row, Comment):
                texts.append(row.text.rstrip("\r\n") + "\r\n")
                continue
            if row.written is None or row.written[0] is not row.line:
                row.written = row.line, self._text_of(spell(row.line), row.notes)
            texts.append(row.written[1])
        return "".join(texts)

    def save(self, path: Path, spell: Callable[[Line], Line]) -> None:
        with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
            file.write(self.text(spell))
            file.flush()
            os.fsync(file.fileno())

    def _text_of(self, line: Line, notes: dict[int, str]) -> str:
        """Quotes show that a row is no comment, and that a label's outer spaces are meant."""
        ours = {at: guard_formula(getattr(line, name)) for at, name in self.fields.items()}
        cells = [ours.get(at, notes.get(at, "")) for at in range(len(self.header))]
        has_spaces = any(each != each.strip() for each in (line.label, line.given_label))
        needs_quotes = has_spaces or str(cells[0]).startswith("#")
        return self._row(cells, csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL)

    def _row(self, cells: Sequence[object], quoting: Literal[0, 1]) -> str:
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=self.separator, quoting=quoting).writerow(cells)
        return text.getvalue()


def _labels_of_a_report(keys: list[str]) -> dict[str, str]:
    """In a table such as suspects.csv, `label` is the label that the image has."""
    if {_NEW_LABEL, "suggestedlabel"} & {*keys} and "givenlabel" not in keys:
        return {"label": "given_label", _NEW_LABEL: "label"}
    return {_NEW_LABEL: "label"} if "label" not in keys else {}


def _entry(record: Record, header: Record, fields: dict[int, str], is_report: bool) -> Entry:
    cells = record.cells
    values = {
        fields[at]: cell for at, cell in enumerate(cell_values(record, header)) if at in fields
    }
    labels = {
        name: values[name] for name in ("label", "given_label") if values.get(name, "").strip()
    }
    line = Line(**{name: cell.strip() for name, cell in values.items()} | labels)
    line = line._replace(id=without_secrets(line.id), sha256=line.sha256.lower())
    if is_report and line.label and not line.decision:
        line = line._replace(decision="relabel")
    if is_report and line.action == "relabel":
        line = line._replace(label_only=YES)
        if not line.label:  # The new label may have been typed over the old one.
            line = line._replace(label=line.given_label, given_label="")
    notes = {at: cell for at, cell in enumerate(cells) if at not in fields and cell.strip()}
    return Entry(line, notes)
