"""Read the boxes of one table, with their classes."""

from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.table import columns as box_columns
from cleanlab_lite.formats.detection.table.columns import BoxColumns
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns.values import Header, as_names, class_names, is_free_text
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.samples import Samples

ONLY_CLASS = "object"

Record = dict[str, Any]


def class_column(
    file: TableFile, header: Header, columns: BoxColumns, table: Samples, request: ReadRequest
) -> str | None:
    """The one that is named like classes, or else the only column of text that is left."""
    wanted = request.source.label_column
    fields = [name for name in columns.fields(header.head.schema) if name not in columns.names]
    if wanted:
        among = Header(header.name, pa.table(dict.fromkeys(fields, pa.nulls(0))))
        return among.require(wanted, "--label-column")
    assert isinstance(table.layout, TableLayout)
    fields = [name for name in fields if name != table.layout.parts[0].image_column]
    if (named := box_columns.class_field(fields)) or columns.parallel:
        return named
    left = [*filter(box_columns.may_be_class, fields)]
    if columns.has_row_per_box:
        group = request.source.group_column
        taken = {*table.layout.split_columns(), group and header.find(group)}
        left = [name for name in left if name not in taken]
        texts = [
            n for n in left if reader.numbers(filter(None, header.head[n].to_pylist())) is None
        ]
        left = [
            n for n in left if n == "column6" or (n in texts and not is_free_text(file.read([n])))
        ]
    if len(left) > 1:
        raise InputError(
            f"{header.name} has no clear classes. It has: {listing(left)}. Pick one with "
            "--label-column."
        )
    if left and left != ["column6"]:
        table.warnings.append(
            f"The classes are from '{left[0]}'. If it holds something else, take it out of the "
            "table. --label-column ends this warning."
        )
    return next(iter(left), None)


def declared_sizes(file: TableFile, columns: BoxColumns) -> list[tuple[float, float] | None]:
    """Each row's `width` and `height`, if those are not the box's."""
    free = [
        name for name in file.head().column_names if columns.nested or name not in columns.names
    ]
    keys = [(side, f"image{side}", f"img{side}") for side in ("width", "height")]
    width, height = (box_columns.first_named(free, own) for own in keys)
    if not (width and height):
        return []
    return [
        reader.declared_size(row[width], row[height])
        for row in file.read([width, height]).to_pylist()
    ]


def read_records(
    file: TableFile,
    header: Header,
    columns: BoxColumns,
    label: str | None,
    spellings: dict[str, object],
) -> list[list[Record]]:
    """The boxes of each row. Their classes are added to `spellings`."""
    schema, fields = header.head.schema, columns.fields(header.head.schema)
    area, crowd = (
        box_columns.first_named(fields, keys) for keys in (("area",), ("iscrowd", "isgroupof"))
    )
    wanted = [*columns.names, *filter(None, (label, area, crowd))]
    outer = (
        [columns.nested]
        if columns.nested
        else [header.require(n, "--label-column") for n in wanted]
    )
    rows = [columns.objects(row, wanted) for row in file.read(outer).to_pylist()]
    given = [each.get(label or "") for own in rows for each in own]
    names: list[str | None] = [ONLY_CLASS] * len(given)
    if label:
        texts = pa.array([None if each is None else str(each) for each in given], pa.string())
        names = as_names(pa.table({label: texts}), label, header.name)
        declared = class_names(schema, *filter(None, (columns.nested, label)))
        if declared and not any(isinstance(each, str) for each in given):
            by_number = {str(number): name for number, name in enumerate(declared)}
            names = [by_number.get(name or "") for name in names]
            spellings |= {name: number for number, name in enumerate(declared)}
    found = {name: value for name, value in zip(names, given, strict=True) if name}
    spellings |= {name: found[name] for name in sorted(found)}
    labels = iter(names)
    return [
        [
            {
                "values": columns.values(each),
                "label": next(labels),
                "area": (reader.numbers([each.get(area or "")]) or [np.nan])[0],
                "is_crowd": str(each.get(crowd or "")).lower() in ("1", "1.0", "true"),
            }
            for each in own
        ]
        for own in rows
    ]
