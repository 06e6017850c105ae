"""The cells that give a manifest's rows their new labels, spelled as the manifest spells them."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from cleanlab_lite.annotations import Tags, parse_list
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.per_class import as_number
from cleanlab_lite.formats.table.columns.values import as_names, class_names
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout, TablePart

Values = dict[str, Any]


class Relabeller:
    """For one `part` of `layout`, whose first row is the layout's row `start`."""

    def __init__(self, part: TablePart, layout: TableLayout, start: int) -> None:
        self._part, self._layout, self._form, self._start = part, layout, layout.form, start
        self._cells = cache(lambda column: self._table[column].to_pylist())
        self._flag, self._class_cells = cache(self._find_flag), cache(self._find_class_cells)

    def row(self, row: int, old: set[str], new: set[str]) -> Values:
        """The cells that change if a row that has the classes `old` gets those of `new`."""
        part, form = self._part, self._form
        if not (column := part.label_column):
            if missing := new - set(part.one_hot):
                raise InputError(
                    f"{part.path} has no column for the class {min(missing)}. Use another --format."
                )
            return {name: self._flag(name, name in new) for name in old ^ new}
        if form.positions:
            return {column: self._by_position(self._cells(column)[row], old, new)}
        values = {column: self._list(new) if form.has_lists else self._class_cell(min(new))}
        if part.unsure_column and (cell := self._cells(part.unsure_column)[row]):
            is_text = isinstance(cell, str)
            left = [tag for tag in (parse_list(cell) or () if is_text else cell) if tag not in new]
            values[part.unsure_column] = Tags.label_of(left) if is_text else left
        return values

    def tag_rows(
        self, rows: Sequence[int], old: set[str], new: set[str], adds: set[str]
    ) -> tuple[dict[int, Values], list[Values]]:
        """For an image that has a row for each tag: those of its `rows` that stay, and new rows.

        `adds` are the tags that have no row yet. An image that is left with no tag keeps one row.
        """
        column, flag = self._part.label_column or "", self._form.flag_column
        tags = {row: self._form.row_tags[self._start + row] for row in rows}
        added = [{column: self._class_cell(tag)} for tag in sorted(adds)]
        if flag:
            changed = {row: tag in new for row, tag in tags.items() if tag in old ^ new}
            edits = {r: {flag: self._flag(flag, changed[r])} if r in changed else {} for r in rows}
            return edits, [values | {flag: self._flag(flag, True)} for values in added]
        edits = {row: {} for row in rows if tags[row] in new}
        spare = [row for row in rows if row not in edits]
        edits |= dict(zip(spare, added, strict=False))
        return edits or {rows[0]: {column: None}}, added[len(spare) :]

    @cached_property
    def _table(self) -> pa.Table:
        part = self._part
        columns = (part.label_column, part.unsure_column, self._form.flag_column, *part.one_hot)
        return TableFile(part.path).read([*filter(None, columns)])

    def _find_flag(self, column: str, is_set: bool) -> Any:
        """A cell that means the same, from this column or from another of its type."""
        wanted, kind = 1 if is_set else self._form.absent, self._table[column].type
        for each in (column, *(c for c in self._part.one_hot if self._table[c].type == kind)):
            for cell in dict.fromkeys(self._cells(each)):
                if as_number(cell) == wanted:
                    return cell
        return type(next((cell for cell in self._cells(column) if cell is not None), 0))(wanted)

    def _by_position(self, cell: Any, old: set[str], new: set[str]) -> Any:
        form, column = self._form, self._part.label_column
        if not new.issubset(form.positions):
            raise InputError(f"{self._part.path} has no place for a new tag. Use another --format.")
        parse = form.style.parse if form.style else list
        items = (cell and parse(cell)) or []
        spelled = {as_number(each): each for each in items}
        if not {1, form.absent} <= spelled.keys():
            spelled = self._list_flags(column or "")
        flags = [
            item if items and name not in old ^ new else spelled[1 if name in new else form.absent]
            for name, item in zip_longest(form.positions, items)
        ]
        return form.style.spell(flags) if form.style else flags

    def _list_flags(self, column: str) -> dict[float | None, Any]:
        """How the lists of flags spell "yes" and "no"."""
        style, absent, found = self._form.style, self._form.absent, dict[float | None, Any]()
        for cell in filter(None, self._cells(column)):
            found |= {
                as_number(each): each for each in (style.parse(cell) or () if style else cell)
            }
            if {1, absent} <= found.keys():
                break
        kind = type(next(each for each in found.values() if each is not None))
        return {1: kind(1), absent: kind(absent)} | found

    def _list(self, new: set[str]) -> Any:
        column, style = self._part.label_column or "", self._form.style
        tags = sorted(new, key=int if all(map(str.isdecimal, new)) else str)
        if style:
            return style.spell(tags)
        if not pa.types.is_integer(getattr(self._table[column].type, "value_type", pa.null())):
            return tags
        names = class_names(self._table.schema, column)
        try:
            return [*map(names.index if names else int, tags)]
        except ValueError:
            raise InputError(
                f"{self._part.path} has no number for a new tag. Use another --format."
            ) from None

    def _class_cell(self, name: str) -> Any:
        """Taken from a row that has this class, in this file if there is one."""
        for part in (self._part, *self._layout.parts):
            cells = self._class_cells(part.path, part.label_column) if part.label_column else {}
            if name in cells:
                return cells[name]
        is_integer = pa.types.is_integer(self._table[self._part.label_column].type)
        return int(name) if is_integer and name.isdecimal() else name

    @staticmethod
    def _find_class_cells(path: Path, column: str) -> dict[str | None, Any]:
        table = TableFile(path).read([column])
        found = dict(
            zip(as_names(table, column, str(path)), table[column].to_pylist(), strict=True)
        )
        if pa.types.is_integer(table[column].type):
            found |= {name: at for at, name in enumerate(class_names(table.schema, column) or [])}
        return found
