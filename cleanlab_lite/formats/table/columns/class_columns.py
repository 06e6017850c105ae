"""Read the labels of a manifest that has a column for each class, or for each annotator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Votes
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.table.columns.per_class import PerClass, as_numbers
from cleanlab_lite.formats.table.columns.tags import ReadLabels, from_counts, from_flags
from cleanlab_lite.formats.table.columns.values import as_names
from cleanlab_lite.formats.table.layout import LabelForm
from cleanlab_lite.settings import Source


def numeric_columns(tables: Sequence[pa.Table], lengths: Sequence[int]) -> PerClass:
    """Those columns of the files' `tables` that hold only numbers. A file may lack some."""
    found = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = (
            table[name].to_pylist() if name in table.column_names else [None] * length
            for table, length in zip(tables, lengths, strict=True)
        )
        if (numbers := as_numbers(value for part in parts for value in part)) is not None:
            found[name] = numbers
    return PerClass([*found], np.reshape([*found.values()], (len(found), sum(lengths))).T)


def read_class_columns(
    numeric: PerClass, among: int, source: Source, has_others: bool
) -> tuple[ReadLabels, list[str]] | None:
    """The labels and their columns, if the `numeric` ones of `among` free columns hold them.

    If the set `has_others`, such as class folders, only a table of nothing but flags comes first.
    """
    is_asked = source.task is not None or bool(source.multi_label)
    flags = numeric.flags(among, not has_others, is_asked)
    counts = None
    if (source.task == "votes" or not has_others) and not (flags and flags.names == numeric.names):
        counts = numeric.counts(source.task == "votes" and not has_others)
    if counts:
        return from_counts(counts, source), counts.names
    return (from_flags(flags, source.multi_label), flags.names) if flags else None


def read_annotators(tables: Sequence[pa.Table], names: Sequence[str]) -> ReadLabels:
    """`tables` have the columns `names` of each file, whose numbers may be counts after all."""
    tables = [table.rename_columns(names) for table in tables]
    numeric = numeric_columns(tables, [*map(len, tables)])
    form = LabelForm(has_votes=True)
    if numeric.names == [*names] and not np.isnan(numeric.values).any() and numeric.are_votes():
        warning = f"The columns {listing(names, 4)} are read as counts of votes for those classes."
        return replace(ReadLabels(numeric.votes(), Votes, form), warning=warning)
    columns = [[n for t in tables for n in as_names(t, name, "the manifest")] for name in names]
    rows = (zip(names, row, strict=True) for row in zip(*columns, strict=True))
    votes = [Votes.of({(who, label): 1 for who, label in row if label}) for row in rows]
    return ReadLabels(votes, Votes, form)
