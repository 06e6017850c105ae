"""Write a table of boxes again."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.table.geometry import as_values
from cleanlab_lite.formats.detection.table.layout import BoxTableLayout
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Drawn
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TablePart, with_rows
from cleanlab_lite.formats.table.rewriter import PartEdits, write_parts

Cells = dict[str, Any]
Rows = dict[int, Cells]
"""The rows of a table that stay, each with its new cells."""
RowEdits = dict[int, str | Drawn | None]
"""By a box's position in its row: a new class, a new place, or None. Added boxes are negative."""


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """In a table with a row for each box, an image that loses all of them is not listed."""
    boxes = CleanedBoxes(cleaned, target)
    layout, staying, edits = boxes.layout, set(boxes.numbers), defaultdict[int, RowEdits](dict)
    assert isinstance(layout, BoxTableLayout)
    for entry, name in boxes.edits(of_gone_images=False)[None].items():
        row, k = layout.cells[entry]
        edits[row][k] = name
    last_row = {number: row for row, number in enumerate(layout.image_of_row)}
    for number, drawn in boxes.drawn.items():
        for at, each in enumerate(drawn, start=1):
            row, k = (last_row[number], -at) if each.entry is None else layout.cells[each.entry]
            edits[row][k] = each
    parts = list[PartEdits]()
    for part, span in with_rows(layout.parts):
        images, start = layout.image_of_row[span], span.start
        rows: Rows = {row: {} for row, number in enumerate(images) if number in staying}
        changed, added = {row: edits[start + row] for row in rows if start + row in edits}, {}
        if changed and layout.columns.has_row_per_box:
            added = _edit_rows(rows, changed, part, images, layout)
        elif changed:
            rows |= _edited_lists(changed, part, layout)
        parts.append((part, images, rows, added))
    # An image's edits stand for its label, so that the set counts as changed.
    changes = {layout.image_of_row[row]: str(own) for row, own in edits.items()}
    labels = [changes.get(number) for number in range(len(layout.images))]
    write_parts(replace(boxes.images, labels=labels), parts, target)


def _edit_rows(
    rows: Rows,
    edits: dict[int, RowEdits],
    part: TablePart,
    images: list[int],
    layout: BoxTableLayout,
) -> dict[int, list[Cells]]:
    """Change `rows`, and return the rows to add, which keep only the cells of their image."""
    file, added = TableFile(part.path), dict[int, list[Cells]]()
    has_drawn = any(isinstance(x, Drawn) for own in edits.values() for x in own.values())
    names = [name for name in file.head().column_names if name != part.image_column]
    records = file.read(names).to_pylist() if has_drawn else [{}] * len(images)
    like: Cells = next((each for each in records if each and layout.columns.values(each)), {})
    rows_in_turn = pairwise(zip(records, images, strict=True))
    neighbours = [(a, b) for (a, image), (b, next_image) in rows_in_turn if image == next_image]
    of_box = {name: None for name in like if any(a[name] != b[name] for a, b in neighbours)}
    for row, own in edits.items():
        is_blank = has_drawn and not layout.columns.objects(records[row], [])
        kept = [] if is_blank or own.get(0, True) is None else [_cells(own.get(0), like, layout)]
        new = [of_box | _cells(each, like, layout) for k, each in own.items() if k < 0]
        if kept or new:
            rows[row], *added[row] = kept + new
        else:
            del rows[row]
    return added


def _edited_lists(edits: dict[int, RowEdits], part: TablePart, layout: BoxTableLayout) -> Rows:
    file, nested, columns = TableFile(part.path), layout.columns.nested, layout.columns
    lists = [field.name for field in file.head().schema if hasattr(field.type, "value_field")]
    table = file.read([nested] if nested else lists)
    if not nested:  # Another list, such as the image's size, may be as long by chance.
        lengths = {name: [len(x or ()) for x in table[name].to_pylist()] for name in lists}
        own_lists = (n for n in lists if lengths[n] == lengths[columns.names[0]])
        table = table.select([*dict.fromkeys((*own_lists, *filter(None, [layout.label])))])
    every = [row[nested] if nested else row for row in table.to_pylist()]
    model = next(filter(lambda own: _records(own, layout), every))
    like, rows = _records(model, layout)[0], Rows()
    for row, own in edits.items():
        old = _records(every[row], layout)
        new = [x | _cells(own.get(k), like, layout) for k, x in enumerate(old) if own.get(k, True)]
        new += [dict.fromkeys(like) | _cells(x, like, layout) for k, x in own.items() if k < 0]
        lists_of = {name: [each.get(name) for each in new] for name in (old or [like])[0]}
        cell = new if isinstance(model, list) else (every[row] or {}) | lists_of
        rows[row] = {nested: cell} if nested else lists_of
    return rows


def _records(cell: Any, layout: BoxTableLayout) -> list[Cells]:
    """A row's boxes are a list of records, or lists that each have an item for every box."""
    if not isinstance(cell, dict):
        return [each or {} for each in cell or ()]
    count = len(cell.get(layout.columns.names[0]) or ())
    lists = {name: own for name, own in cell.items() if isinstance(own, list) and len(own) == count}
    return [{name: own[k] for name, own in lists.items()} for k in range(count)]


def _cells(edit: str | Drawn | None, like: Cells, layout: BoxTableLayout) -> Cells:
    """The new cells of a box. Numbers are spelled as those of the record `like` are."""
    if not isinstance(edit, Drawn):
        return {layout.label or "": _spelled(edit, layout)} if edit else {}
    names, corners = layout.columns.names, np.array(edit.corners)
    model = like[names[0]]
    is_whole = isinstance(model[0] if isinstance(model, list) else model, int)
    values = as_values(corners.round() if is_whole else corners, layout.reading)
    numbers = [round(each) if is_whole else round(each, 6) for each in values.tolist()]
    cells: Cells = dict(zip(names, numbers, strict=True)) if len(names) > 1 else {names[0]: numbers}
    if isinstance(model, str):
        cells = {name: str(cell) for name, cell in cells.items()}
    area = float(np.prod(corners[2:] - corners[:2]).round(6))
    for name in (name for name, old in like.items() if column_key(name) == "area" and old):
        cells[name] = type(like[name])(area)
    return cells | (_cells(edit.label, like, layout) if layout.label else {})


def _spelled(name: str, layout: BoxTableLayout) -> object:
    is_text = all(isinstance(each, str) for each in layout.spellings.values())
    if not layout.label or not (name in layout.spellings or is_text):
        raise InputError(f"The table has no place for the class '{name}'. Use another --format.")
    return layout.spellings.get(name, name)
