"""Open one parquet, Arrow, CSV or JSON file, and read it a column at a time."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.values import Header, holds_bytes
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX, read_arrow
from cleanlab_lite.formats.table.files.csv_file import read_csv
from cleanlab_lite.formats.table.files.json_file import read_json_array, read_json_lines
from cleanlab_lite.formats.table.files.remote_parquet import open_remote, outline_of, remote_image
from cleanlab_lite.formats.table.files.row_groups import group_starts, require_rows
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.files import open_file
from cleanlab_lite.text import as_text

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_READERS = dict.fromkeys(CSV_SUFFIXES, read_csv)
_TEXT_READERS |= {".jsonl": read_json_lines, ".ndjson": read_json_lines, ".json": read_json_array}
MANIFEST_SUFFIXES = (*_TEXT_READERS, *PARQUET_SUFFIXES, ARROW_SUFFIX)
TABLE_SUFFIXES = tuple(set(MANIFEST_SUFFIXES) - {".txt", ".json", ARROW_SUFFIX})
"""Within a folder, .txt and .json files are far more often captions than manifests."""

# Chosen by judgement, and small because each row may hold an image.
_HEAD_ROWS = 16
_BATCH_ROWS = 64
_one_reader = Lock()


class TableFile:
    """Reads a manifest by column, so that embedded images stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        reader = _TEXT_READERS.get(path.suffix.lower())
        self._text = reader(path) if reader else None
        self.is_text = reader is not None
        self.is_arrow = path.suffix.lower() == ARROW_SUFFIX
        self.is_parquet = not (self.is_text or self.is_arrow)
        self._remote = buckets.find(path) if self.is_parquet else None

    @property
    def _table(self) -> pa.Table | None:
        """All of the file, unless it is parquet."""
        return self._stream() if self.is_arrow else self._text

    @lru_cache(maxsize=4)  # noqa: B019 (a stream in an archive is held in memory)
    def _stream(self) -> pa.Table:
        return read_arrow(self.path)

    def head(self) -> pa.Table:
        if self._table is not None:
            return self._table.slice(0, _HEAD_ROWS)
        with self._parquet() as file:
            first = next(file.iter_batches(_HEAD_ROWS, use_threads=False), None)
            return _checked(pa.Table.from_batches([first] if first else [], file.schema_arrow))

    def header(self) -> Header:
        return Header(as_text(self.path), self.head())

    def read(self, columns: list[str]) -> pa.Table:
        if self._table is not None:
            return self._table.select(columns)
        with self._parquet(columns) as file:
            table = _checked(file.read(columns))
            require_rows(file, len(table))
            return table.replace_schema_metadata(file.schema_arrow.metadata)

    def count(self) -> int:
        if self._table is not None:
            return self._table.num_rows
        with self._parquet() as file:
            return file.metadata.num_rows

    def embedded(self, column: str) -> Iterator[bytes | None]:
        values = (x for batch in self.batches(column) for x in batch[column].to_pylist())
        return (self._image(column, row, value) for row, value in enumerate(values))

    def embedded_at(self, column: str, row: int) -> bytes | None:
        """One row's image. Its whole row group is read, and kept for the next few calls."""
        with _one_reader:
            if self._table is not None:
                value = self._table[column][row].as_py()
            else:
                group = bisect(self._group_starts, row) - 1
                value = self._row_group(group, column)[row - self._group_starts[group]].as_py()
        return self._image(column, row, value)

    def _image(self, column: str, row: int, value: Any) -> bytes | None:
        data = value["bytes"] if isinstance(value, dict) else value
        return remote_image(self._remote, column, row, data) if self._remote else data

    @lru_cache(maxsize=4)  # noqa: B019 (one cache for all files, which bounds the memory)
    def _row_group(self, group: int, column: str) -> pa.ChunkedArray:
        with self._parquet() as file:
            return file.read_row_group(group, [column], use_threads=False)[column]

    @cached_property
    def _group_starts(self) -> list[int]:
        with self._parquet() as file:
            return group_starts(file)

    def paths(self, column: str, kind: pa.DataType) -> list[str | None] | None:
        """The image paths in `column`, or None if it holds only bytes."""
        if pa.types.is_struct(kind) and kind.get_field_index("path") >= 0:
            values = self.read([f"{column}.path" if self.is_parquet else column])[column]
            paths = [value["path"] if value else None for value in values.to_pylist()]
        elif holds_bytes(kind):
            return None
        else:
            paths = self.read([column])[column].to_pylist()
        return [None if path in (None, "") else str(path).replace("\\", "/") for path in paths]

    def batches(self, column: str | None = None) -> Iterator[pa.RecordBatch]:
        """A few rows at a time. Of a file in a bucket, a single `column` has hashes for bytes."""
        columns = None if column is None else [column]
        if (table := self._table) is not None:
            yield from (table.select(columns) if columns else table).to_batches(_BATCH_ROWS)
            return
        with self._parquet(() if columns else None) as file:
            count = 0
            for batch in file.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
                count += len(batch)
                yield batch
            require_rows(file, count)

    @contextmanager
    def _parquet(self, whole: Sequence[str] | None = ()) -> Iterator[pq.ParquetFile]:
        """Of a file in a bucket, bytes come as their hashes, unless their column is in `whole`.

        None stands for all columns.
        """
        try:
            with open_file(outline_of(self._remote) if self._remote else self.path) as file:
                # These settings stream a row group. The defaults load it whole.
                found = pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
                fields = (x for x in found.schema_arrow if whole is None or x.name in whole)
                is_needed = any(holds_bytes(x.type) for x in fields)
                yield open_remote(self._remote) if self._remote and is_needed else found
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.path} cannot be read as parquet: {error}. If it is a download, fetch it "
                "again; in a Git clone, run `git lfs pull`."
            ) from None


def _checked(table: pa.Table) -> pa.Table:
    """Validate a table. Arrow would accept damaged text and fail only when it is used."""
    table.validate(full=True)
    return table
