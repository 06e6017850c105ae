"""Write a table of boxes again."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.table.layout import BoxTableLayout
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Edits
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TablePart
from cleanlab_lite.formats.table.rewriter import PartEdits, write_parts

Rows = dict[int, dict[str, Any]]
"""The rows of a table that stay, each with its new cells."""


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """In a table with a row for each box, an image that loses all of them is not listed."""
    boxes = CleanedBoxes(cleaned, target)
    layout, staying, edits = boxes.layout, set(boxes.numbers), defaultdict[int, Edits](dict)
    assert isinstance(layout, BoxTableLayout)
    for entry, name in boxes.edits(of_gone_images=False)[None].items():
        row, k = layout.cells[entry]
        edits[row][k] = name
    parts, start = list[PartEdits](), 0
    for part in layout.parts:
        images = layout.image_of_row[start : start + len(part.paths)]
        rows: Rows = {row: {} for row, number in enumerate(images) if number in staying}
        if changed := {row: edits[start + row] for row in rows if start + row in edits}:
            _edit_rows(rows, changed, part, layout)
        parts.append((part, images, rows, {}))
        start += len(images)
    # An image's edits stand for its label, so that the set counts as changed.
    changes = {layout.image_of_row[row]: str(own) for row, own in edits.items()}
    labels = [changes.get(number) for number in range(len(layout.images))]
    write_parts(replace(boxes.images, labels=labels), parts, target)


def _edit_rows(
    rows: Rows, edits: dict[int, Edits], part: TablePart, layout: BoxTableLayout
) -> None:
    if layout.columns.has_row_per_box:
        for row, own in edits.items():
            if name := own[0]:
                rows[row] = {layout.label or "": _spelled(name, layout)}
            else:
                del rows[row]
        return
    file, nested = TableFile(part.path), layout.columns.nested
    lists = [field.name for field in file.head().schema if hasattr(field.type, "value_field")]
    table = file.read([nested] if nested else lists)
    if not nested:  # Another list, such as the image's size, may be as long by chance.
        lengths = {name: [len(x or ()) for x in table[name].to_pylist()] for name in lists}
        own_lists = (n for n in lists if lengths[n] == lengths[layout.columns.names[0]])
        table = table.select([*dict.fromkeys((*own_lists, *filter(None, [layout.label])))])
    for row, cells in zip(edits, table.take([*edits]).to_pylist(), strict=True):
        rows[row] = _edited_cells(cells, edits[row], layout)


def _edited_cells(cells: dict[str, Any], edits: Edits, layout: BoxTableLayout) -> dict[str, Any]:
    """A row's boxes are a list of records, or lists that each have an item for every box."""
    nested, label = layout.columns.nested, layout.label or ""
    new = {k: _spelled(name, layout) for k, name in edits.items() if name}

    def kept(values: list[Any]) -> list[Any]:
        return [value for k, value in enumerate(values) if k in new or k not in edits]

    own = cells[nested] if nested else cells
    if isinstance(own, list):
        own = kept([each | {label: new[k]} if k in new else each for k, each in enumerate(own)])
        return {nested or "": own}
    count = len(own[layout.columns.names[0]])
    own = own | ({label: [new.get(k, old) for k, old in enumerate(own[label])]} if new else {})
    own |= {name: kept(v) for name, v in own.items() if isinstance(v, list) and len(v) == count}
    return {nested: own} if nested else own


def _spelled(name: str, layout: BoxTableLayout) -> object:
    is_text = all(isinstance(each, str) for each in layout.spellings.values())
    if not layout.label or not (name in layout.spellings or is_text):
        raise InputError(f"The table has no place for the class '{name}'. Use another --format.")
    return layout.spellings.get(name, name)
