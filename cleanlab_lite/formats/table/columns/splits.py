"""Find the columns of a table that hold its splits, by their names and their values."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.split_names import MAX_SPLITS, is_plain_split, is_surely_held_out
from cleanlab_lite.formats.table.columns.values import class_names, holds_bytes
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.splits import NO_SPLITS, SPLITS, UNASSIGNED, is_held_out, name_words, split_kind
from cleanlab_lite.text import normalize_name

Values = list[str | None]

_MAX_VALUES = 20  # A column with more distinct values holds no splits. Chosen by judgement.
_SPLIT_KEYS = {"set", "subset", "partition", "usage"}
"""Like `split`, columns with these names seldom hold anything but splits."""
_LIKELY_WORDS = _SPLIT_KEYS | {"split", "splits", "fold", "phase", "stage", "mode", "dataset"}
_LIKELY_WORDS |= {"part", "role", "purpose", "use"}
_SHORT_NAMES = {"tr", "va", "vl", "te", "ts"}
_FLAG_WORDS = {"is", "in", "for", "use", "used", "as", "set", "split", "data", "flag"}
_FLAG_WORDS |= {"img", "image", "sample", "row"}
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "x"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n", ""), False)


@dataclass(frozen=True)
class SplitColumns:
    """The `columns` that were used, and each row's split. With no columns, `splits` is empty."""

    columns: list[str]
    splits: Values


def may_hold_splits(head: pa.Table, column: str) -> bool:
    """A quick test on a table's first rows, which spares reading most other columns."""
    if pa.types.is_nested(head[column].type) or holds_bytes(head[column].type):
        return False
    if _flagged_split(column) or not _LIKELY_WORDS.isdisjoint(name_words(column)):
        return True
    values = class_names(head.schema, column) or head[column].to_pylist()
    texts = {value for value in values if isinstance(value, str) and name_words(value)}
    return len(texts) <= MAX_SPLITS if texts else all(value in (None, "") for value in values)


def given_splits(column: str, values: Values, default: str | None) -> SplitColumns:
    """Read the column that --split-column names. `default` is the split of the table's file."""
    if _flagged_split(column) and _are_flags(values):
        return SplitColumns([column], _from_flags({column: values}, [default] * len(values)))
    return SplitColumns([column], [value or default for value in values])


def find_splits(
    columns: Sequence[str], read: Callable[[str], Values], table: str, default: str | None
) -> SplitColumns:
    """Choose among `columns`. `default` is the split of the table's file, if it has one.

    A row is held out if its file, the column of names or a flag such as `is_valid` says so.
    """
    values = {column: read(column) for column in columns}
    flags = {c: own for c, own in values.items() if _flagged_split(c) and _are_flags(own)}
    texts = {column: own for column, own in values.items() if column not in flags}
    chosen = _column_of_names(texts, table, is_held_out(default))
    if not (chosen or flags):
        return SplitColumns([], [])
    names = values[chosen] if chosen else [None] * len(values[columns[0]])
    if is_held_out(default):
        splits = [name if is_held_out(name) else default for name in names]
    else:
        splits = [name or default for name in names]
    for column, own in flags.items():
        _refuse_validity_flag(column, own, splits, table, chosen)
    used = [chosen, *flags] if chosen else list(flags)
    return SplitColumns(used, _from_flags(flags, splits) if flags else splits)


def _are_flags(values: Collection[str | None]) -> bool:
    return any(values) and all(normalize_name(value or "") in _FLAGS for value in set(values))


def _column_of_names(columns: dict[str, Values], table: str, all_held_out: bool) -> str | None:
    """The column `split` if it holds rows out, or else the column whose values name splits."""
    own = next((column for column in columns if column_key(column) == "split"), None)
    if all_held_out or (own and any(map(is_held_out, set(columns[own])))):
        return own
    distinct = {c: set(filter(None, values)) for c, values in columns.items() if c != own}
    distinct = {c: names for c, names in distinct.items() if 0 < len(names) <= _MAX_VALUES}
    found = [column for column, names in distinct.items() if _names_splits(column, names)]
    dividing = [c for c in found if any(map(is_held_out, distinct[c])) or None in columns[c]]
    if len({tuple(map(is_held_out, columns[column])) for column in dividing}) > 1:
        raise InputError(
            f"{table} has several columns of splits, which disagree: {listing(dividing)}. "
            "Pick one with --split-column."
        )
    if dividing:
        return dividing[0]
    if own or found:
        return own or found[0]
    for column, names in distinct.items():
        is_named = column_key(column) in _SPLIT_KEYS or "split" in name_words(column)
        is_named |= bool(_flagged_split(column)) and any(_are_flags([name]) for name in names)
        is_named |= {*map(normalize_name, names)} <= _SHORT_NAMES
        if (is_named and len(names) > 1) or any(map(is_surely_held_out, names)):
            raise InputError(
                f"Column '{column}' of {table} may hold splits, but none of its values is named "
                f"as the training split: {listing(sorted(names))}. Rename them to train, val and "
                f"test. If they are no splits, give --split-column {NO_SPLITS}."
            )
    return None


def _names_splits(column: str, names: set[str]) -> bool:
    kinds = set(map(split_kind, names))
    plain = {split_kind(name) for name in names if is_plain_split(name)}
    is_likely = not _LIKELY_WORDS.isdisjoint(name_words(column))
    if is_likely and ("train" in plain or None not in kinds):
        return True
    has_both = "train" in kinds and len(kinds - {None}) > 1
    return (has_both and (bool(plain) or None not in kinds)) or all(map(is_surely_held_out, names))


def _flagged_split(column: str) -> str | None:
    """The split that a column such as `is_valid` or `in_test_set` would mark."""
    words = [word for word in name_words(column) if word not in _FLAG_WORDS]
    return "_".join(words) if words and SPLITS.issuperset(words) else None


def _is_set(value: str | None) -> bool:
    return _FLAGS[normalize_name(value or "")]


def _from_flags(flags: dict[str, Values], splits: Values) -> Values:
    """Hold out the rows that a held-out flag marks, and those that a training flag does not."""
    marks = {_flagged_split(column): [*map(_is_set, own)] for column, own in flags.items()}
    held = {name: own for name, own in marks.items() if is_held_out(name)}
    training = [own for name, own in marks.items() if name not in held]

    def split_of(row: int, split: str | None) -> str | None:
        if is_held_out(split):
            return split
        if marked := next((name for name, own in held.items() if own[row]), None):
            return marked
        if training and not any(own[row] for own in training):
            return UNASSIGNED if held else "test"
        return split or "train"

    return [split_of(row, split) for row, split in enumerate(splits)]


def _refuse_validity_flag(
    column: str, values: Values, splits: Values, table: str, other: str | None
) -> None:
    """`is_valid` marks the validation rows in fastai, but elsewhere the usable ones."""
    if _flagged_split(column) != "valid":
        return
    marked = [_is_set(v) for v, split in zip(values, splits, strict=True) if not is_held_out(split)]
    if sum(marked) > len(marked) / 2:
        raise InputError(
            f"Column '{column}' of {table} is set for most rows, so it may not mark the "
            f"validation split. If it does, give --split-column {column}. If not, give "
            f"--split-column {other or NO_SPLITS}."
        )
