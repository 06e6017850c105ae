"""Copy some rows of a parquet, Arrow, CSV or JSON file, with a few of their cells changed."""

import codecs
import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX
from cleanlab_lite.formats.table.files.csv_file import cell_value, csv_records, guard_formula
from cleanlab_lite.formats.table.files.json_file import json_array, json_lines
from cleanlab_lite.formats.table.files.table_file import CSV_SUFFIXES, PARQUET_SUFFIXES, TableFile
from cleanlab_lite.formats.table.writer import ROW_GROUP_BYTES, ROW_GROUP_ROWS
from cleanlab_lite.images.sources.files import open_file

Edits = dict[int, dict[str, Any]]
"""The rows to keep, in rising order, each with its new values by column."""


def rewrite_table(source: Path, target: Path, edits: Edits) -> None:
    """In a text file, a row that does not change keeps its bytes."""
    if source.suffix.lower() in (*PARQUET_SUFFIXES, ARROW_SUFFIX):
        _rewrite_batches(source, target, edits)
        return
    writers = {".json": _json_array} | dict.fromkeys(CSV_SUFFIXES, _csv_rows)
    rows = writers.get(source.suffix.lower(), _json_rows)(source, edits)
    with open_file(source) as file:
        encoding = "utf-8-sig" if file.read(3) == codecs.BOM_UTF8 else "utf-8"
    target.write_bytes("".join(rows).encode(encoding, errors="backslashreplace"))


def _csv_rows(source: Path, edits: Edits) -> Iterator[str]:
    separator, (header, *records) = csv_records(source)
    names = [*map(cell_value, header.cells)]
    yield header.text
    for row, values in edits.items():
        text, cells = records[row].text, records[row].cells
        if values:
            changed: list[object] = [*cells, *[""] * (len(names) - len(cells))]
            for column, value in values.items():
                changed[names.index(column)] = guard_formula(value)
            csv.writer(line := io.StringIO(), delimiter=separator).writerow(changed)
            new = line.getvalue().removesuffix("\r\n")
            text = (" ".join(map(str, changed)) if separator == " " else new) + _line_end(text)
        yield text


def _json_rows(source: Path, edits: Edits) -> Iterator[str]:
    lines = json_lines(source)
    for row, values in edits.items():
        text = lines[row][1]
        if values:
            record = _with_values(json.loads(text), values)
            text = json.dumps(record, ensure_ascii=text.isascii()) + _line_end(text)
        yield text


def _json_array(source: Path, edits: Edits) -> Iterator[str]:
    records = json_array(source)
    kept = [_with_values(records[row], values) for row, values in edits.items()]
    yield json.dumps(kept, ensure_ascii=False, indent=1)


def _with_values(record: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return record | {name: _put(record.get(name), new) for name, new in values.items()}


def _line_end(text: str) -> str:
    return text[len(text.rstrip("\r\n")) :]


def _put(old: Any, new: Any) -> Any:
    """The new value of a cell. In an image's `struct<bytes, path>`, it is the path."""
    return old | {"path": new} if isinstance(old, dict) else new


def _rewrite_batches(source: Path, target: Path, edits: Edits) -> None:
    table, start, size = TableFile(source), 0, 0
    schema, group = table.head().schema, list[pa.RecordBatch]()
    open_writer = pa.ipc.new_stream if table.is_arrow else pq.ParquetWriter
    with target.open("wb") as file, open_writer(file, schema) as writer:
        for batch in table.batches():
            own = [edits.get(start + row) for row in range(len(batch))]
            start += len(batch)
            for column in {column for values in own for column in values or ()}:
                at, new = schema.get_field_index(column), [(v or {}).get(column) for v in own]
                batch = batch.set_column(at, schema.field(at), _edited(batch[at], new, source))
            # Slices, since Arrow cannot filter every type.
            edges = np.flatnonzero(np.diff([0, *(values is not None for values in own), 0]))
            group += [batch[first:last] for first, last in edges.reshape(-1, 2).tolist()]
            size += batch.get_total_buffer_size()
            if group and (size >= ROW_GROUP_BYTES or sum(map(len, group)) >= ROW_GROUP_ROWS):
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))


def _edited(array: pa.Array, new: list[Any], source: Path) -> pa.Array:
    """`array` with the values of `new` that are not None. Categories keep their order."""
    values = [o if n is None else _put(o, n) for o, n in zip(array.to_pylist(), new, strict=True)]
    try:
        if not pa.types.is_dictionary(array.type):
            return pa.array(values, array.type)
        known = dict.fromkeys([*array.dictionary.to_pylist(), *(n for n in new if n is not None)])
        number = {value: place for place, value in enumerate(known)}
        indices = pa.array([number.get(value) for value in values], array.type.index_type)
        categories = pa.array(list(known), array.type.value_type)
        return pa.DictionaryArray.from_arrays(indices, categories, ordered=array.type.ordered)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"A new label does not fit the {array.type} column of {source}. Use another --format."
        ) from error
