"""What is asked of a parquet file's rows, whether it lies on disk or in a bucket."""

from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

# Both are chosen by judgement, to bound the memory.
_MAX_BYTES = 64 << 20
_MAX_ROWS = 1000


def is_full(rows: int, size: int) -> bool:
    """Whether a row group that is being written should end. `size` is in bytes."""
    return rows >= _MAX_ROWS or size >= _MAX_BYTES


def group_starts(file: pq.ParquetFile) -> list[int]:
    """The first row of each row group, and then the number of rows."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return [0, *accumulate(group.num_rows for group in groups)]


def require_rows(file: pq.ParquetFile, count: int) -> None:
    """Arrow reads a damaged column as a shorter one."""
    if count != file.metadata.num_rows:
        raise pa.ArrowInvalid(f"a column has {count} of its {file.metadata.num_rows} rows")
