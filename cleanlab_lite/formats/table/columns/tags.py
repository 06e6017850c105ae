"""Tell lists of tags from class names, read them, and spell them as a manifest does."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import (
    SEPARATORS,
    Annotation,
    ClassLabel,
    Tags,
    class_labels,
    parse_list,
    split_tags,
)
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.values import as_names, class_names
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout, TablePart

Cell = list[str] | str | None
"""A row's label as its file has it. Empty text is an empty cell, and None is no label at all."""


@dataclass(frozen=True)
class ReadLabels:
    """`separator` is set if the tags were delimited text."""

    annotations: Sequence[Annotation | None]
    annotation_type: type[Annotation] = ClassLabel
    separator: str | None = None
    warning: str | None = None


def read_cells(table: pa.Table, column: str, source: str) -> list[Cell]:
    """A list of 0s and 1s that has one length throughout marks the tags by position."""
    if not hasattr(values := table[column].combine_chunks(), "value_lengths"):
        return [name or "" for name in as_names(table, column, source)]
    lists, names = values.to_pylist(), class_names(table.schema, column)
    if is_multi_hot(lists):
        lists = [None if each is None else np.flatnonzero(each).tolist() for each in lists]
    metadata = {"huggingface": json.dumps({"info": {"features": {column: {"names": names}}}})}
    flat = pa.table({column: [tag for each in lists for tag in each or ()]}, metadata=metadata)
    tags = iter(as_names(flat, column, source))
    return [None if own is None else [*filter(None, islice(tags, len(own)))] for own in lists]


def is_multi_hot(lists: list[list[object] | None]) -> bool:
    lengths = {len(each) for each in lists if each is not None}
    flags = all(flag in (0, 1) for each in lists for flag in each or ())
    return flags and len(lengths) == 1 and max(lengths) > 1


def read_labels(cells: list[Cell], column: str | None, multi_label: bool | None) -> ReadLabels:
    """`column` is None for one-hot columns. `multi_label` is None if no option sets it."""
    lists = [cell for cell in cells if isinstance(cell, list)]
    if lists or column is None:
        several = next((each for each in lists if len(each) > 1), None)
        if several and multi_label is False:
            raise InputError(
                f"A row has several labels, {Tags.label_of(several)}. Leave out --single-label."
            )
        if multi_label or (multi_label is None and (several or column)):
            tags = [Tags(frozenset(c)) if isinstance(c, list) else None for c in cells]
            return ReadLabels(tags, Tags)
        return ReadLabels(class_labels(cell[0] if cell else None for cell in cells))
    single = class_labels(str(cell) if cell else None for cell in cells)
    texts = {str(cell) for cell in cells if cell}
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
    joined = {text: Tags(frozenset(own or ())) for text, own in [*parsed.items(), ("", None)]}
    return ReadLabels([None if c is None else joined[str(c)] for c in cells], Tags, separator)


def _evidence(texts: set[str], separator: str) -> tuple[bool, bool, bool]:
    """Whether the labels may be lists, whether that is beyond doubt, and whether any is split.

    Class names have words in common too. But lists recombine few words in many ways, and a list
    with one tag left out is often another row's.
    """
    sets = {frozenset(split_tags(text, separator)) for text in texts}
    several, words = [each for each in sets if len(each) > 1], set().union(*sets)
    nested = sum(any(each - {word} in sets for word in each) for each in several)
    # The ratios below are chosen by judgement.
    likely = len(sets) >= len(words) and nested >= max(len(several) / 3, 1)
    certain = likely and len(sets) >= len(words) * (2 if separator == " " else 1.25)
    return likely, certain, bool(several)


def spell_lists(part: TablePart, layout: TableLayout, wanted: set[str]) -> dict[str, Any]:
    """The cell for each of the `wanted` labels."""
    column = part.label_column or ""
    table = TableFile(part.path).read([column])
    cells, kind = table[column].to_pylist(), getattr(table[column].type, "value_type", None)
    if kind is None or pa.types.is_dictionary(table[column].type):
        texts = [str(cell) for cell in cells if cell]
        return {label: _as_text(label, texts, layout.tag_separator) for label in wanted}
    names = class_names(table.schema, column)
    if not (pa.types.is_integer(kind) or is_multi_hot(cells)):
        return {label: list(Tags.names_in(label)) for label in wanted}
    number_of = names.index if names else int
    try:
        numbers = {label: [*map(number_of, Tags.names_in(label))] for label in wanted}
    except ValueError:
        raise InputError(
            f"{part.path} has no number for a new tag. Use another --format."
        ) from None
    if not is_multi_hot(cells):
        return numbers
    first = next(filter(None, cells))
    as_flag, places = type(first[0]), range(len(first))
    return {label: [as_flag(at in own) for at in places] for label, own in numbers.items()}


def _as_text(label: str, texts: list[str], separator: str | None) -> str:
    tags = list(Tags.names_in(label))
    if separator is None:
        if not any("'" in text or '"' in text for text in texts) and all(map(str.isdecimal, tags)):
            return str(sorted(map(int, tags)))
        return str(tags) if any(text.startswith("['") for text in texts) else label
    if any(separator in tag for tag in tags):
        raise InputError(
            f"A tag of {label} holds '{separator}', the separator. Use another --format."
        )
    spaced = separator != " " and any(f"{separator} " in text for text in texts)
    return (f"{separator} " if spaced else separator).join(tags)
