"""A parquet file in a bucket. Its outline is a copy in the cache, with a hash for each image.

To make it, the file is read through once. An image is then fetched with its row group.
"""

import hashlib
import io
from bisect import bisect
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.values import holds_bytes
from cleanlab_lite.formats.table.files.row_groups import group_starts, require_rows
from cleanlab_lite.images.sources.members import Member, RemoteImage
from cleanlab_lite.images.sources.remote import Object

_BATCH_ROWS, _GROUP_BYTES = 64, 16 << 20
_one_reader = Lock()


def outline_of(table: Object) -> Path:
    return table.kept(".outline", partial(_write_outline, table))


def open_remote(table: Object) -> pq.ParquetFile:
    return pq.ParquetFile(table.open(in_order=False), pre_buffer=False, buffer_size=8 << 20)


def remote_image(table: Object, column: str, row: int, digest: bytes | None) -> bytes | None:
    if not digest:
        return digest
    image = RemoteImage(digest)
    image.member = Member(column, (), 0, partial(_fetch, table), row, is_streamed=True)
    return image


def _write_outline(table: Object, file: IO[bytes]) -> None:
    source, held = open_remote(table), list[pa.RecordBatch]()
    schema, count = source.schema_arrow, 0
    with pq.ParquetWriter(file, schema) as writer:
        for batch in source.iter_batches(_BATCH_ROWS, use_threads=False):
            columns = [_hashed(x) if holds_bytes(x.type) else x for x in batch.columns]
            held.append(pa.record_batch(columns, schema=schema))
            count += len(batch)
            if held[0].nbytes * len(held) > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held = []
        writer.write_table(pa.Table.from_batches(held, schema))
    require_rows(source, count)


def _hashed(column: pa.Array) -> pa.Array:
    def hashed(value: Any) -> Any:
        if isinstance(value, dict):
            return value | {"bytes": hashed(value["bytes"])}
        return hashlib.sha256(value).digest() if value and isinstance(value, bytes) else value

    return pa.array([*map(hashed, column.to_pylist())], column.type)


def _fetch(table: Object, member: Member) -> IO[bytes]:
    try:
        with _one_reader:
            starts = _opened(table)[1]
            group = bisect(starts, member.at) - 1
            value = _row_group(table, group, member.name)[member.at - starts[group]].as_py()
    except (pa.ArrowException, IndexError, OSError) as error:
        raise InputError(
            f"{table.address} cannot be read as parquet: {error}. Run again."
        ) from None
    return io.BytesIO(value["bytes"] if isinstance(value, dict) else value)


@lru_cache(maxsize=2)
def _row_group(table: Object, group: int, column: str) -> pa.ChunkedArray:
    return _opened(table)[0].read_row_group(group, [column], use_threads=False)[column]


@lru_cache(maxsize=4)
def _opened(table: Object) -> tuple[pq.ParquetFile, list[int]]:
    """The file, and the first row of each of its groups."""
    file = open_remote(table)
    return file, group_starts(file)
