"""CSV files, as people write them by hand or save them from a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.files import read_text

# A spreadsheet would run this as a formula, unless a quote mark stands before it.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?$)'*\s*[-=+@]")
_FENCE = re.compile(r"(```+|~~~+)\w*\s*")  # Around a table that is pasted from Markdown.
_MAX_PREAMBLE_LINES = 30  # How far down the header may be. Chosen by judgement.

IMAGE_KEYS = {"image", "img", "path", "file", "filename", "filepath", "imagepath", "imagefile"}
LABEL_KEYS = {"label", "labels", "class", "classname", "labelname", "category", "target", "y"}
LABEL_KEYS |= {"choice"}  # Label Studio's.
_HEADER_KEYS = IMAGE_KEYS | LABEL_KEYS | {"id", "sha256", "decision"}


def column_key(name: str) -> str:
    """A column's name without letter case and separators."""
    return "".join(filter(str.isalnum, name)).casefold()


class Record(NamedTuple):
    """One row of a text table: the number of its last line, its own text, and its raw cells."""

    number: int
    text: str
    cells: list[str]


def csv_records(path: Path, comments: bool = False) -> tuple[str, list[Record]]:
    """The separator, and every record that is not blank or a comment, with the header first.

    The header's `text` includes the records above it. A file that has no header is given one.
    With `comments`, the comments below the header are records too.
    """
    lines = io.StringIO(read_text(path), newline="").readlines()
    sample = [line for line in lines[:200] if line.strip() and line[0] != "#"][:_MAX_PREAMBLE_LINES]
    # csv.Sniffer and clevercsv are not used: both misjudge files whose rows omit their last cells.
    lines_with = {mark: sum(mark in line for line in sample) for mark in ",;\t|"}
    separator = _separator_of(sample[:1]) or max(lines_with, key=lambda mark: lines_with[mark])
    if path.suffix.lower() == ".txt" and lines_with[separator] <= len(sample) / 2:
        # Caffe's lists: a path, which may hold spaces, and then the label.
        rows = ((n, t) for n, t in enumerate(lines, start=1) if not _FENCE.fullmatch(t))
        return " ", _with_header([Record(n, t, t.rsplit(None, 1)) for n, t in rows if t.strip()])
    # A cell may hold a whole image, as in Label Studio's export.
    csv.field_size_limit(max(csv.field_size_limit(), *map(len, lines), 0))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    records, start = [], 0
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not _FENCE.fullmatch(lines[start]):
                text = "".join(lines[start : reader.line_num])
                records.append(Record(reader.line_num, text, cells))
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}, is not valid CSV: {error}. Check its quotes."
        ) from None
    return separator, _with_header(records, comments)


def _separator_of(top: list[str]) -> str | None:
    """The separator of a first line that is plainly a header, since cells may hold the others."""
    for line, mark in product(top, ",;\t|"):
        if line.partition(mark)[0].strip().casefold() in _HEADER_KEYS:
            return mark
    return None


def _with_header(records: list[Record], comments: bool = False) -> list[Record]:
    """Merge the header and all that is above it into one first record."""
    top = records[:_MAX_PREAMBLE_LINES]
    first_image = next((at for at, r in enumerate(top) if any(map(_names_image, r.cells))), None)
    header_at = _find_header(top, first_image)
    if header_at is not None:
        start, header = header_at + 1, top[header_at].cells
    elif first_image is not None:
        start = first_image
        header = ["image" if _names_image(cell) else "label" for cell in top[start].cells]
        if len(set(header)) < len(header):
            header = [f"column{n + 1}" for n in range(len(header))]
    else:
        return records
    text = "".join(record.text for record in records[:start])
    body = [record for record in records[start:] if comments or not _is_comment(record)]
    return [Record(0, text, header), *body]


def _find_header(top: list[Record], first_image: int | None) -> int | None:
    """Prefer a record with a usual column name, and one that is no comment. Titles are skipped."""
    filled = [sum(bool(cell.strip()) for cell in record.cells) for record in top]
    above = [at for at in range(len(top[:first_image])) if filled[at] >= min(max(filled), 2)]
    named = [at for at in above if not _HEADER_KEYS.isdisjoint(map(column_key, top[at].cells))]
    plain = [at for at in above if not top[at].text.startswith(("#", "sep="))]
    if named:
        return next((at for at in named if at in plain), named[0])
    if plain:
        return plain[0] if first_image is None else plain[-1]
    return None


def _is_comment(record: Record) -> bool:
    return record.text[0] == "#" and not any(record.cells[1:]) and not _names_image(record.cells[0])


def _names_image(cell: str) -> bool:
    return f".{cell.strip().rpartition('.')[2].lower()}" in EXTENSIONS and "." in cell


def cell_value(cell: str) -> str:
    """A raw cell's text, without outer spaces and without the mark that `guard_formula` adds."""
    return _unguarded(cell.strip())


def cell_values(record: Record, header: Record) -> list[str]:
    """Outer spaces stay in a row that is all in quotes, unless the header is too."""
    if record.text.startswith('"') and not header.text.startswith('"'):
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in record.cells)
        if all(cell in record.text for cell in quoted):
            return [*map(_unguarded, record.cells)]
    return [*map(cell_value, record.cells)]


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def guard_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def read_csv(path: Path) -> pa.Table:
    """Read every cell as text, so that `007` and `NA` stay as they were typed."""
    return table_of(path, *csv_records(path))


def table_of(path: Path, separator: str, records: list[Record]) -> pa.Table:
    """`records` start with the header, and all the others must fit it."""
    if not records:
        raise InputError(f"{path} is empty. It needs a header line, then one line for each image.")
    header, *rows = (cell_values(record, records[0]) for record in records)
    for (number, _, _), cells in zip(records[1:], rows, strict=True):
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}, has {len(cells)} cells, and the header has {len(header)}. "
                f"Put quotes around text that holds '{separator}'."
            )
        if cells == header:
            raise InputError(f"{path}, line {number}, repeats the header. Remove that line.")
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{path} has more than one column named {listing(repeated)}. Rename one.")
    rows = [cells + [""] * (len(header) - len(cells)) for cells in rows]
    columns = {name: [row[at] for row in rows] for at, name in enumerate(header) if name}
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8"
) -> None:
    """Write a CSV, escaping cells that would run as formulas. Excel needs `utf-8-sig`."""
    with path.open("w", encoding=encoding, newline="") as file:
        file.writelines(f"{csv_line(row)}\r\n" for row in chain([header], rows))


def csv_line(cells: Iterable[object], separator: str = ",", as_is: Sequence[str] = ()) -> str:
    """With no line end. If a cell has outer spaces, quotes show that they are meant.

    The values `as_is` get no guard against formulas, since the user's own row had none.
    """
    guarded = [cell if cell in as_is else guard_formula(cell) for cell in cells]
    has_spaces = any(isinstance(cell, str) and cell != cell.strip() for cell in guarded)
    line = io.StringIO()
    writer = csv.writer(
        line, delimiter=separator, quoting=csv.QUOTE_ALL if has_spaces else csv.QUOTE_MINIMAL
    )
    writer.writerow(guarded)
    return line.getvalue().removesuffix("\r\n")
