"""Read the labels of a manifest that has a column for each class, or for each annotator."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Votes
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.table.columns.per_class import PerClass, as_numbers
from cleanlab_lite.formats.table.columns.tags import ReadLabels, from_counts, from_flags, respelled
from cleanlab_lite.formats.table.columns.values import (
    annotators_among,
    as_names,
    names_ids_or_times,
)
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
    numeric: PerClass, among: int, source: Source, has_others: bool, texts: Iterable[pa.Table]
) -> tuple[ReadLabels, list[str]] | None:
    """The labels and their columns, if the `numeric` ones of `among` free columns hold them.

    If the set `has_others`, such as class folders, only a table of nothing but flags comes first.
    `texts` have the free columns that hold no numbers. Unless a task is given, no columns are
    chosen while one that may hold the labels would be left over.
    """
    is_asked = source.task is not None or bool(source.multi_label)
    flags = numeric.flags(among, not has_others, is_asked)
    counts = None
    if (source.task == "votes" or not has_others) and not (flags and flags.names == numeric.names):
        counts = numeric.counts(source.task == "votes" and not has_others)
    if not (found := counts or flags):
        return None
    if not source.multi_label and annotators_among(found.names):
        return None
    if source.task == "votes" and not counts and np.any(np.sum(found.values > 0, axis=1) > 1):
        return None
    # A table that marks unsure tags with -1 shows which columns are its labels.
    has_unsure = not found.absent and -1 in found.values
    is_open = source.task is None and source.multi_label is None and not has_unsure
    if is_open and (_has_classes(texts) or (not counts and _has_numbers(numeric, found))):
        return None
    labels = from_counts(found, source) if counts else from_flags(found, source.multi_label)
    return labels, found.names


def advice(free: Sequence[str], numeric: list[str], source: Source) -> str:
    """How to have several of the `free` columns read as the labels."""
    if raters := annotators_among(free):
        options = " ".join(f"--label-column {shlex.quote(name)}" for name in raters)
        return f" If {listing(raters, 4)} have the votes of annotators, give {options}."
    repeat = " If there is a column for each annotator, repeat --label-column."
    if source.task == "votes":
        return repeat
    if len(numeric) < 2 or source.task:
        return ""
    return (
        f" If {listing(numeric, 4)} are classes with counts of votes, give --task votes. "
        "If some are tags of 0 and 1, give --task tags, or --task classes if a row has only one."
        + repeat
    )


def _has_classes(tables: Iterable[pa.Table]) -> bool:
    """Whether a column has a few values that repeat, as labels do."""
    return any(
        1 < len(set(map(str, table[name].to_pylist()))) <= len(table) / 2
        for table in tables
        for name in table.column_names
        if not names_ids_or_times(name)
    )


def _has_numbers(numeric: PerClass, flags: PerClass) -> bool:
    """Whether a column beside the `flags` varies, as counts of votes or class numbers would."""
    left = numeric.only([not (c in flags.names or names_ids_or_times(c)) for c in numeric.names])
    return any(len(np.unique(column)) > 1 for column in left.values.T)


def read_annotators(tables: Sequence[pa.Table], names: Sequence[str]) -> ReadLabels:
    """`tables` have the columns `names` of each file, whose numbers may be counts after all."""
    tables = [table.rename_columns(names) for table in tables]
    numeric = numeric_columns(tables, [*map(len, tables)])
    form = LabelForm(has_votes=True)
    may_count = numeric.names == [*names] and not annotators_among(names)
    if may_count and not np.isnan(numeric.values).any() and numeric.are_votes():
        warning = f"The columns {listing(names, 4)} are read as counts of votes for those classes."
        return ReadLabels(numeric.votes(), Votes, form, warning)
    columns = ([n for t in tables for n in as_names(t, name, "the manifest")] for name in names)
    cells = respelled([*chain.from_iterable(zip(*columns, strict=True))])
    rows = (
        zip(names, cells[at : at + len(names)], strict=True)
        for at in range(0, len(cells), len(names))
    )
    votes = [Votes.of({(who, str(label)): 1 for who, label in row if label}) for row in rows]
    return ReadLabels(votes, Votes, form)
