"""Copy some rows of a parquet, Arrow, CSV or JSON file, with a few of their cells changed."""

import codecs
import json
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX
from cleanlab_lite.formats.table.files.csv_file import cell_values, csv_line, csv_records
from cleanlab_lite.formats.table.files.json_file import json_array, json_lines
from cleanlab_lite.formats.table.files.row_groups import is_full
from cleanlab_lite.formats.table.files.table_file import CSV_SUFFIXES, PARQUET_SUFFIXES, TableFile
from cleanlab_lite.images.sources.files import open_file

Edits = dict[int, dict[str, Any]]
"""The rows to keep, in rising order, each with its new values by column."""
Added = Mapping[int, Sequence[dict[str, Any]]]
"""For some of those rows, the new values of each copy that is to follow it."""

_Rows = list[tuple[int, dict[str, Any]]]


def rewrite_table(source: Path, target: Path, edits: Edits, added: Added) -> None:
    """In a text file, a row that does not change keeps its bytes."""
    rows = [(row, each) for row, own in edits.items() for each in (own, *added.get(row, ()))]
    if source.suffix.lower() in (*PARQUET_SUFFIXES, ARROW_SUFFIX):
        _rewrite_batches(source, target, rows)
        return
    writers = {".json": _json_array} | dict.fromkeys(CSV_SUFFIXES, _csv_rows)
    texts = [*filter(None, writers.get(source.suffix.lower(), _json_rows)(source, rows))]
    # The source's last line may have no end, and is no longer the last if a copy follows it.
    ended = (
        text if _line_end(text) else text + (_line_end(texts[0]) or "\n") for text in texts[:-1]
    )
    with open_file(source) as file:
        encoding = "utf-8-sig" if file.read(3) == codecs.BOM_UTF8 else "utf-8"
    target.write_bytes("".join([*ended, *texts[-1:]]).encode(encoding, errors="backslashreplace"))


def _csv_rows(source: Path, rows: _Rows) -> Iterator[str]:
    separator, (header, *records) = csv_records(source)
    names = cell_values(header, header)
    yield header.text
    for row, values in rows:
        text, cells = records[row].text, cell_values(records[row], header)
        if values:
            changed: list[object] = [*cells, *[""] * (len(names) - len(cells))]
            for column, value in values.items():
                changed[names.index(column)] = "" if value is None else value
            new = csv_line(changed, separator, [*map(str.strip, records[row].cells)])
            text = (" ".join(map(str, changed)) if separator == " " else new) + _line_end(text)
        yield text


def _json_rows(source: Path, rows: _Rows) -> Iterator[str]:
    lines = json_lines(source)
    for row, values in rows:
        text = lines[row][1]
        if values:
            record = _with_values(json.loads(text), values)
            text = json.dumps(record, ensure_ascii=text.isascii()) + _line_end(text)
        yield text


def _json_array(source: Path, rows: _Rows) -> Iterator[str]:
    records = json_array(source)
    kept = [_with_values(records[row], values) for row, values in rows]
    yield json.dumps(kept, ensure_ascii=False, indent=1)


def _with_values(record: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    return record | {name: _put(record.get(name), new) for name, new in values.items()}


def _line_end(text: str) -> str:
    return text[len(text.rstrip("\r\n")) :]


def _put(old: Any, new: Any) -> Any:
    """The new value of a cell. In an image's `struct<bytes, path>`, it is the path."""
    return old | {"path": new} if isinstance(old, dict) and isinstance(new, str) else new


def _rewrite_batches(source: Path, target: Path, rows: _Rows) -> None:
    table, start, size, numbers = TableFile(source), 0, 0, [row for row, _ in rows]
    schema, group = table.head().schema, list[pa.RecordBatch]()
    open_writer = pa.ipc.new_stream if table.is_arrow else pq.ParquetWriter
    with target.open("wb") as file, open_writer(file, schema) as writer:
        for batch in table.batches():
            own = rows[bisect_left(numbers, start) : bisect_left(numbers, start + len(batch))]
            places, start = np.array([row for row, _ in own], int) - start, start + len(batch)
            if not own:
                continue
            # Slices, since Arrow cannot filter every type.
            runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
            batch = pa.concat_batches([batch.slice(run[0], len(run)) for run in runs])
            for column in {column for _, values in own for column in values}:
                cells = zip(batch[column].to_pylist(), own, strict=True)
                new = [_put(old, v[column]) if column in v else old for old, (_, v) in cells]
                at = schema.get_field_index(column)
                batch = batch.set_column(at, schema.field(at), _edited(batch[at], new, source))
            group.append(batch)
            size += batch.get_total_buffer_size()
            if is_full(sum(map(len, group)), size):
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))


def _edited(array: pa.Array, values: list[Any], source: Path) -> pa.Array:
    """`values`, with the type of `array`. Categories keep their order."""
    try:
        if not pa.types.is_dictionary(array.type):
            return pa.array(values, array.type)
        known = dict.fromkeys(
            [*array.dictionary.to_pylist(), *(n for n in values if n is not None)]
        )
        number = {value: place for place, value in enumerate(known)}
        indices = pa.array([number.get(value) for value in values], array.type.index_type)
        categories = pa.array(list(known), array.type.value_type)
        return pa.DictionaryArray.from_arrays(indices, categories, ordered=array.type.ordered)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"A new label does not fit the {array.type} column of {source}. Use another --format."
        ) from error
