"""Find the columns of a table that hold boxes, and read them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from cleanlab_lite.formats.detection.reader import numbers
from cleanlab_lite.formats.table.columns.values import Header
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key

CORNERS, SIZE, CENTRE = "x0, y0, x1, y1", "x, y, width, height", "centre x, y, width, height"

_NAMES = {
    "xmin ymin xmax ymax": (CORNERS,),
    "x1 y1 x2 y2": (CORNERS,),
    "x0 y0 x1 y1": (CORNERS,),
    "left top right bottom": (CORNERS,),
    "xtl ytl xbr ybr": (CORNERS,),
    "minx miny maxx maxy": (CORNERS,),
    "xcenter ycenter w h": (CENTRE,),
    "centerx centery w h": (CENTRE,),
    "cx cy w h": (CENTRE,),
    "xc yc w h": (CENTRE,),
    "xmin ymin w h": (SIZE,),
    "left top w h": (SIZE,),
    "x1 y1 w h": (SIZE,),
    "x y w h": (SIZE, CENTRE),
}
_ANY = (SIZE, CORNERS, CENTRE)
_BOX_KEYS = ("bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes")
_CLASS_KEYS = (*sorted(LABEL_KEYS - {"y"}), "categoryname", "name", "categories", "classes")
_CLASS_KEYS += ("categoryid", "classid", "labelid", "categoryids", "classids", "labelids")
_LIST_KEYS = (*_BOX_KEYS, "annotations", "objects")
_LIST_AS_TEXT = re.compile(r"(\[\s*[\[({]|\{.*box.*\[\[).*\d")
_NOT_CLASSES = ("id", "area", "iscrowd", "segmentation", "score", "confidence", "keypoints")
_PREFIX = re.compile(r"^(bbox|box|bb|roi)(?=.)")


@dataclass(frozen=True)
class BoxColumns:
    """`names` are four columns, or one that has four numbers. They may follow any of `readings`.

    With no `readings`, it has lists as text, which are not read.
    With `nested`, the names are fields of that column, which has all the boxes of an image.
    With `parallel`, it is a column of lists, and the classes are in another.
    """

    names: list[str]
    readings: tuple[str, ...]
    nested: str | None = None
    parallel: bool = False

    @property
    def has_row_per_box(self) -> bool:
        return not (self.nested or self.parallel)

    def fields(self, schema: pa.Schema) -> list[str]:
        """The names among which a box's class is."""
        return _field_names(schema.field(self.nested).type) if self.nested else schema.names

    def objects(self, row: dict[str, Any], wanted: list[str]) -> list[dict[str, Any]]:
        """A record for each box of a row, with the `wanted` fields."""
        if self.has_row_per_box:
            is_blank = all(_is_blank(row[name]) for name in self.names)
            return [] if is_blank else [row]
        cell = row[self.nested] if self.nested else row
        if isinstance(cell, list):
            return [each or {} for each in cell]
        count = len((cell or {}).get(self.names[0]) or ())
        return [{name: _item(cell.get(name), k) for name in wanted} for k in range(count)]

    def values(self, record: dict[str, Any]) -> list[float] | None:
        cells = [record.get(name) for name in self.names]
        return _four(cells[0]) if len(cells) == 1 else numbers(map(_with_point, cells))


def find_box_columns(header: Header) -> BoxColumns | None:
    schema = header.head.schema
    for field in schema:
        fields = _field_names(field.type)
        if name := first_named(fields, _BOX_KEYS):
            return BoxColumns([name], _ANY, nested=field.name)
        if found := _four_named(fields):
            return replace(found, nested=field.name)
    if found := _four_named(header.columns):
        return found
    for name in (c for c in header.columns if column_key(c) in _LIST_KEYS):
        if any(_LIST_AS_TEXT.match(x) for x in header.head[name].to_pylist() if isinstance(x, str)):
            return BoxColumns([name], (), parallel=True)
    if column := first_named(header.columns, _BOX_KEYS):
        inner = getattr(schema.field(column).type, "value_type", None)
        if pa.types.is_nested(inner or pa.null()):
            return BoxColumns([column], _ANY, parallel=True)
        if any(map(_four, header.head[column].to_pylist())):
            return BoxColumns([column], _ANY)
    # RetinaNet's files have no header.
    if header.columns == [f"column{n}" for n in range(1, 7)]:
        rows = [[*row.values()] for row in header.head.to_pylist()]
        if all(numbers(filter(None, row[1:5])) is not None for row in rows):
            return BoxColumns(header.columns[1:5], (CORNERS, SIZE))
    return None


def _four_named(columns: list[str]) -> BoxColumns | None:
    keys = {_key(column): column for column in sorted(columns, key=_is_specific)}
    for names, readings in _NAMES.items():
        if all(name in keys for name in names.split()):
            return BoxColumns([keys[name] for name in names.split()], readings)
    return None


def first_named(names: list[str], keys: tuple[str, ...]) -> str | None:
    return next((name for key in keys for name in names if column_key(name) == key), None)


def class_field(names: list[str]) -> str | None:
    return first_named(names, _CLASS_KEYS)


def may_be_class(field: str) -> bool:
    return column_key(field) not in _NOT_CLASSES


def _field_names(kind: pa.DataType) -> list[str]:
    """The fields of a list of structs, or of a struct of lists."""
    inner = kind.value_type if hasattr(kind, "value_field") else None
    if inner is not None and pa.types.is_struct(inner):
        return [field.name for field in inner]
    is_lists = pa.types.is_struct(kind) and any(hasattr(f.type, "value_field") for f in kind)
    return [field.name for field in kind] if is_lists else []


def _key(column: str) -> str:
    key = _PREFIX.sub("", column_key(column)).replace("centre", "center")
    return {"width": "w", "height": "h"}.get(key, key)


def _is_specific(column: str) -> bool:
    """Beside `w` or `bbox_width`, `width` is the image's."""
    return column_key(column) not in ("width", "height")


def _four(cell: Any) -> list[float] | None:
    if isinstance(cell, str):
        cell = re.split(r"[\s,;]+", cell.strip("[]() "))
    values = numbers(cell) if isinstance(cell, list) else None
    return values if values and len(values) == 4 else None


def _with_point(cell: Any) -> Any:
    """A spreadsheet may write a decimal comma."""
    return cell.replace(",", ".") if isinstance(cell, str) else cell


def _is_blank(cell: Any) -> bool:
    return cell in (None, []) or str(cell).strip().lower() in ("", "nan", "[]")


def _item(values: Any, k: int) -> Any:
    return values[k] if isinstance(values, list) and k < len(values) else None
