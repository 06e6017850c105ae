"""Make one sample of each group of a manifest's rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, compress

import numpy as np
import pyarrow as pa

from cleanlab_lite.formats.table.columns.values import ROW_NUMBER_KEYS
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.layout import LabelForm, TableLayout
from cleanlab_lite.samples import Samples

Group = list[int]


def with_single_rows(groups: list[Group], count: int) -> list[Group]:
    """`groups`, and one for each other row, in the order of their first rows."""
    grouped = set(chain.from_iterable(groups))
    return sorted(groups + [[row] for row in range(count) if row not in grouped])


def varying(column: pa.ChunkedArray, groups: Sequence[Group]) -> list[Group]:
    """The groups whose rows differ in `column`."""
    values = column.to_pylist()
    return [group for group in groups if len({repr(values[row]) for row in group}) > 1]


def only_rows(samples: Samples, rows: list[int]) -> Samples:
    """`rows` are in rising order. The layout and the other columns are left as they are."""
    is_kept = np.zeros(len(samples), bool)
    is_kept[rows] = True
    return replace(
        samples,
        ids=[samples.ids[row] for row in rows],
        annotations=[samples.annotations[row] for row in rows],
        splits=[samples.splits[row] for row in rows],
        groups=[samples.groups[row] for row in rows],
        locations=lambda: compress(samples.locations(), is_kept),
        locate=lambda at: samples.location(rows[at]),
    )


def join(rows: Samples, groups: list[Group], others: pa.Table, form: LabelForm) -> Samples:
    """Each sample is its group's first row. Of `others`, a column that varies becomes lists."""
    first, order = [group[0] for group in groups], [*chain.from_iterable(groups)]
    sample_of = np.empty(len(rows), int)
    sample_of[order] = np.repeat(np.arange(len(groups)), [*map(len, groups)])

    def joined(name: str) -> pa.Array | pa.ChunkedArray:
        if column_key(name) in ROW_NUMBER_KEYS or not varying(others[name], groups):
            return others[name].take(first)
        ends = pa.array([0, *accumulate(map(len, groups))], pa.int32())
        return pa.ListArray.from_arrays(ends, others[name].take(order).combine_chunks())

    def other_columns() -> pa.Table | None:
        return pa.table({name: joined(name) for name in others.column_names}) or None

    assert isinstance(rows.layout, TableLayout)
    layout = replace(rows.layout, form=form, sample_of=sample_of.tolist())
    return replace(only_rows(rows, first), other_columns=other_columns, layout=layout)
