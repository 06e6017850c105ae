"""Tell lists of tags from class names, and read them."""

import json
from dataclasses import dataclass

import pyarrow as pa

from cleanlab_lite.data.readers.columns import as_names, class_names
from cleanlab_lite.data.tables import column_key
from cleanlab_lite.data.tags import SEPARATORS, join_tags, parse_list, split_tags
from cleanlab_lite.errors import InputError

Cell = list[str] | str | None
"""A row's label as its file has it. Empty text is an empty cell, and None is no label at all."""


@dataclass(frozen=True)
class ReadLabels:
    """`separator` is set if the tags were delimited text."""

    labels: list[str | None]
    multi_label: bool = False
    separator: str | None = None
    warning: str | None = None


def read_cells(table: pa.Table, column: str, source: str) -> list[Cell]:
    """A list of 0s and 1s that has one length throughout marks the tags by position."""
    if not hasattr(values := table[column].combine_chunks(), "value_lengths"):
        return [name or "" for name in as_names(table, column, source)]
    lists, names = values.to_pylist(), class_names(table.schema, column)
    if is_multi_hot(lists):
        lists = [each and [at for at, flag in enumerate(each) if flag] for each in lists]
    metadata = {"huggingface": json.dumps({"info": {"features": {column: {"names": names}}}})}
    flat = pa.table({column: [tag for each in lists for tag in each or ()]}, metadata=metadata)
    tags = iter(as_names(flat, column, source))
    return [each and [tag for _ in each if (tag := next(tags))] for each in lists]


def is_multi_hot(lists: list[list[object] | None]) -> bool:
    lengths = {len(each) for each in lists if each is not None}
    flags = all(flag in (0, 1) for each in lists for flag in each or ())
    return flags and len(lengths) == 1 and max(lengths) > 1


def read_labels(cells: list[Cell], column: str | None, multi_label: bool | None) -> ReadLabels:
    """`column` is None for one-hot columns. `multi_label` is the user's word, if there is one."""
    lists = [cell for cell in cells if isinstance(cell, list)]
    if lists or column is None:
        several = next((each for each in lists if len(each) > 1), None)
        if several and multi_label is False:
            raise InputError(
                f"A row has several labels, {join_tags(several)}. Leave out --single-label."
            )
        if multi_label or (multi_label is None and (several or column)):
            return ReadLabels([join_tags(c) if isinstance(c, list) else None for c in cells], True)
        return ReadLabels([cell[0] if cell else None for cell in cells])
    single = [str(cell) if cell else None for cell in cells]
    texts = set(filter(None, single))
    if multi_label is False or not texts:
        return ReadLabels(single)
    parsed, separator = {text: parse_list(text) for text in texts}, None
    if not multi_label and all(tags and len(tags) == 1 for tags in parsed.values()):
        return ReadLabels(single)
    if None in parsed.values():
        separator = max(SEPARATORS, key=lambda mark: _evidence(texts, mark))
        parsed = {text: split_tags(text, separator) for text in texts}
        likely, certain, _ = _evidence(texts, separator)
        if not (multi_label or certain or (likely and column_key(column) == "tags")):
            example = max(sorted(texts), key=lambda text: len(parsed[text] or ()))
            doubt = (
                f"Labels such as '{example}' are read as one class each. If they are lists of "
                "tags, give --multi-label. If not, --single-label ends this warning."
            )
            return ReadLabels(single, warning=doubt if likely else None)
    joined = {text: join_tags(tags or ()) for text, tags in parsed.items()} | {"": join_tags(())}
    return ReadLabels([None if c is None else joined[str(c)] for c in cells], True, separator)


def _evidence(texts: set[str], separator: str) -> tuple[bool, bool, bool]:
    """Whether the labels may be lists, whether that is beyond doubt, and whether any is split.

    Class names have words in common too. But lists recombine few words in many ways, and a list
    with one tag left out is often another row's.
    """
    sets = {frozenset(split_tags(text, separator)) for text in texts}
    several, words = [each for each in sets if len(each) > 1], set().union(*sets)
    nested = sum(any(each - {word} in sets for word in each) for each in several)
    likely = len(sets) >= len(words) and nested >= max(len(several) / 3, 1)
    certain = likely and len(sets) >= len(words) * (2 if separator == " " else 1.25)
    return likely, certain, bool(several)
