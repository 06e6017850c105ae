"""Tables that people write by hand or save from a spreadsheet: CSV and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from cleanlab_lite.errors import InputError, listing

# A spreadsheet would run this as a formula, unless a quote mark stands before it.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)'*\s*[-=+@]")
_LONGEST_PREAMBLE = 5


def column_key(name: str) -> str:
    """A column's name without letter case and separators."""
    return "".join(filter(str.isalnum, name)).casefold()


class Record(NamedTuple):
    """One row of a text table: the number of its last line, its own text, and its raw cells."""

    number: int
    text: str
    cells: list[str]


def csv_records(path: Path) -> tuple[str, list[Record]]:
    """The separator, and every record that is not blank, with the header first."""
    lines = io.StringIO(_read_text(path), newline="").readlines()
    first = next((line for line in lines if line.strip(' \t,;|"\r\n')), "")
    separator = max(",;\t|", key=first.count)
    # A cell may hold a whole picture, as in Label Studio's export.
    csv.field_size_limit(max(csv.field_size_limit(), *map(len, lines), 0))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    records, start = [], 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                text = "".join(lines[start : reader.line_num])
                records.append(Record(reader.line_num, text, cells))
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}, is not valid CSV: {error}. Check its quotes."
        ) from None
    return separator, records


def cell_value(cell: str) -> str:
    """A raw cell's text, without outer spaces and without the mark that `guard_formula` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def guard_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_csv(path: Path) -> pa.Table:
    """Read every cell as text, so that `007` and `NA` stay as they were typed."""
    separator, records = csv_records(path)
    lines = [(record.number, [*map(cell_value, record.cells)]) for record in records]
    if not lines:
        raise InputError(f"{path} is empty. It needs a header line, then one line for each image.")
    (_, header), *body = lines
    below = [cells for _, cells in body[:_LONGEST_PREAMBLE]]
    if sum(map(bool, header)) == 1 and any(map(_has_several_cells, below)):
        raise InputError(
            f"{path} starts with '{records[0].text.strip()}', which looks like a title. "
            "Remove all that is above the line of column names."
        )
    for number, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}, has {len(cells)} cells, and the header has {len(header)}. "
                f"Put quotes around text that holds '{separator}', and nothing above the header."
            )
        if cells == header:
            raise InputError(f"{path}, line {number}, repeats the header. Remove that line.")
    named = [(place, name) for place, name in enumerate(header) if name]
    names = [name for _, name in named]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{path} has more than one column named {listing(repeated)}. Rename one.")
    rows = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    return pa.table({name: pa.array([row[at] for row in rows], pa.string()) for at, name in named})


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    """Write a CSV, escaping cells that would run as formulas. Excel needs `utf-8-sig`."""
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(map(guard_formula, row) for row in chain([header], rows))


def json_lines(path: Path) -> list[tuple[int, str]]:
    """Every line that is not blank, with its number and its line end."""
    lines = enumerate(io.StringIO(_read_text(path), newline=""), start=1)
    return [(number, line) for number, line in lines if line.strip()]


def read_json_lines(path: Path) -> pa.Table:
    records = []
    for number, line in json_lines(path):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, line {number}, is not a JSON object. "
                "JSON Lines has one whole object on each line."
            )
        records.append(record)
    names = dict.fromkeys(name for record in records for name in record)
    try:
        return pa.table({name: _column([row.get(name) for row in records]) for name in names})
    except UnicodeEncodeError as error:
        raise InputError(f"{path} has a \\u escape that is no character. Remove it.") from error


def join_tables(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables. A column with differing or unsupported types is converted first."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [t[name] if name in t.column_names else pa.nulls(len(t)) for t in tables]
        kinds = {str(part.type) for part in parts}
        if len(kinds) == 1 and not re.search("_view|struct<>", kinds.pop()):
            columns[name] = pa.concat_tables(pa.table([part], [name]) for part in parts)[name]
        else:
            columns[name] = _column([value for part in parts for value in part.to_pylist()])
    return pa.table(columns)


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from None


def _has_several_cells(cells: list[str]) -> bool:
    """Whether a line holds several cells under any of the usual separators."""
    return sum(map(bool, cells)) > 1 or any(mark in "".join(cells) for mark in ";\t|")


def _column(values: list[Any]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):  # Mixed types, such as 3 beside "cat".
        if "struct<>" not in str((array := pa.array(values, from_pandas=True)).type):
            return array
    as_json = partial(json.dumps, default=str)
    return pa.array([v if v is None or isinstance(v, str) else as_json(v) for v in values])
