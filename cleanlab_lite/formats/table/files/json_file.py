"""Tables from JSON records, whose values can have any type."""

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.files import read_text

_MAX_DEPTH = 30  # Parquet reads 100 levels of a schema, and a list takes several.


def json_lines(path: Path) -> list[tuple[int, str]]:
    """Every line that is not blank, with its number and its line end."""
    lines = enumerate(io.StringIO(read_text(path), newline=""), start=1)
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
    return _from_records(path, records)


def json_array(path: Path) -> list[dict[str, Any]]:
    try:
        records = json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError):
        records = None
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise InputError(
            f"{path} is not a JSON array with an object for each image. If it has one object on "
            "each line, name it .jsonl. A COCO file needs boxes, and no column options."
        )
    return records


def read_json_array(path: Path) -> pa.Table:
    return _from_records(path, json_array(path))


def _from_records(path: Path, records: list[dict[str, Any]]) -> pa.Table:
    level: list[Any] = records
    for _ in range(_MAX_DEPTH):
        items = (
            item for each in level for item in (each.values() if isinstance(each, dict) else each)
        )
        level = [item for item in items if isinstance(item, list | dict)]
    if level:
        raise InputError(f"{path} has values nested over {_MAX_DEPTH} deep. Remove them.")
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


def _column(values: list[Any]) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):  # Mixed types, such as 3 beside "cat".
        array = pa.array(values, from_pandas=True)
        if "struct<>" not in str(array.type):  # Parquet cannot store an object that has no keys.
            return array
    texts = [v if isinstance(v, str | None) else json.dumps(v, default=str) for v in values]
    return pa.array(texts)
