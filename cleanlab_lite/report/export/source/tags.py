"""Spell lists of tags as a manifest does."""

from typing import Any

import pyarrow as pa

from cleanlab_lite.data.layout import TableLayout, TablePart
from cleanlab_lite.data.readers.columns import class_names
from cleanlab_lite.data.readers.table_file import TableFile
from cleanlab_lite.data.readers.tag_columns import is_multi_hot
from cleanlab_lite.data.tags import tags_of
from cleanlab_lite.errors import InputError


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
        return {label: list(tags_of(label)) for label in wanted}
    try:
        numbers = {each: [*map(names.index if names else int, tags_of(each))] for each in wanted}
    except ValueError:
        raise InputError(
            f"{part.path} has no number for a new tag. Use another --format."
        ) from None
    if not is_multi_hot(cells):
        return numbers
    first = next(filter(None, cells))
    return {
        n: [type(first[0])(at in own) for at in range(len(first))] for n, own in numbers.items()
    }


def _as_text(label: str, texts: list[str], separator: str | None) -> str:
    tags = list(tags_of(label))
    if separator is None:
        if not any("'" in text or '"' in text for text in texts) and all(map(str.isdecimal, tags)):
            return str(sorted(map(int, tags)))
        return str(tags) if any(text.startswith("['") for text in texts) else label
    if any(separator in tag for tag in tags):
        raise InputError(
            f"A tag of {label} holds '{separator}', the separator. Use another --format."
        )
    spaced = separator != " " and any(f"{separator} " in text for text in texts)
    return (separator + " " * spaced).join(tags)
