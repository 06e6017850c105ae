"""Read a table of boxes. The readers of manifests find its images and splits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.layout import AnnotatedImage
from cleanlab_lite.formats.detection.table import columns as box_columns
from cleanlab_lite.formats.detection.table.columns import BoxColumns, find_box_columns
from cleanlab_lite.formats.detection.table.geometry import as_corners, fitting_readings
from cleanlab_lite.formats.detection.table.layout import BoxTableLayout
from cleanlab_lite.formats.detection.table.writer import rewrite
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.table import saved_dataset, sources
from cleanlab_lite.formats.table.columns.values import Header, as_names, is_free_text
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.formats.whole_splits import complete_splits
from cleanlab_lite.images.decode import Header as ImageHeader
from cleanlab_lite.images.decode import read_header
from cleanlab_lite.images.sources.archives import safe_place
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import as_text, unique_ids

ONLY_CLASS = "object"

_TABLES = (sources.CSV, saved_dataset.FORMAT, sources.METADATA, sources.PARQUET, sources.KAGGLE)
_MAX_TRIED = 4  # Tables of a folder. One for a test split may have no boxes.
_MAX_SIZED = 200  # How many images are opened to see which reading fits. Chosen by judgement.

Record = dict[str, Any]


def recognises(request: ReadRequest) -> bool:
    """A table that has one class for each image is read as classes, unless --task says not."""
    source, files = request.source, request.files
    is_other = source.multi_label or source.vote_columns or source.annotator_column
    if is_other or not request.needs_labels or source.task not in (None, "boxes"):
        return False
    is_table = any(each.recognises(request) for each in _TABLES)
    if not (is_table or (files.tables and not reader.in_class_folders(files.images, request))):
        return False
    places = sorted([*files.tables, *files.with_suffix(ARROW_SUFFIX)], reverse=True)[:_MAX_TRIED]
    for path in [source.data.joinpath(*place) for place in places] or [source.data]:
        with suppress(InputError, OSError):  # Its own reader says what is wrong.
            file = TableFile(path)
            header = Header(as_text(path), file.head())
            if columns := find_box_columns(header):
                return bool(source.task) or not _has_image_classes(file, header, columns, request)
    return False


def read(request: ReadRequest) -> Samples:
    source = replace(request.source, label_column=None, task=None, multi_label=None)
    raw = replace(request, source=source, needs_labels=False, joins_rows=False)
    table = next((each for each in _TABLES if each.recognises(request)), sources.KAGGLE).read(raw)
    table = complete_splits(table, raw)
    assert isinstance(table.layout, TableLayout)
    files = [TableFile(part.path) for part in table.layout.parts]
    headers = [Header(as_text(file.path), file.head()) for file in files]
    found = [*map(find_box_columns, headers)]
    at, columns = next(((n, each) for n, each in enumerate(found) if each), (0, None))
    if columns is None:
        raise InputError(f"{headers[0].name} has no columns of boxes. Give the table that has.")
    label = _class_column(files[at], headers[at], columns, table, request)
    rows, spellings = list[list[Record]](), dict[str, object]()
    for file, header, own in zip(files, headers, found, strict=True):
        if own not in (None, columns):
            raise InputError(
                f"{header.name} and {headers[at].name} differ in their columns of boxes. Give one."
            )
        rows += _records(file, header, columns, label, spellings) if own else [[]] * file.count()

    whole, image_of_row = _whole_images(table, columns)
    images = [
        AnnotatedImage(safe_place(n) or (n,), None, s)
        for n, s in zip(whole.ids, whole.splits, strict=True)
    ]
    cells = [(row, k) for row, own in enumerate(rows) for k in range(len(own))]
    records = [rows[row][k] for row, k in cells]
    owners = [image_of_row[row] for row, _ in cells]
    corners, readings = _corners(records, owners, columns, whole)
    for entry, (record, number) in enumerate(zip(records, owners, strict=True)):
        name, own_corners = record["label"], corners.get(entry)
        problem = None if name else "has no class"
        problem = problem if own_corners else "does not parse: its box is not four numbers"
        images[number].boxes.append(Box(entry, name, own_corners, problem, record["is_crowd"]))
    where = f"'{columns.nested}'" if columns.nested else ", ".join(map(repr, columns.names))
    if readings[1:]:
        whole.warnings.append(
            f"The boxes in {where} are read as {readings[0]}, though {readings[1]} would fit too. "
            "Look at some in the report. To settle it, give each box its `area`."
        )
    layout = BoxTableLayout(
        table.layout.root or files[0].path,
        [*spellings],
        images,
        parts=table.layout.parts,
        columns=columns,
        label=label,
        spellings=spellings,
        image_of_row=image_of_row,
        cells=cells,
    )
    classes = f"classes from '{label}'" if label else "one class"
    description = f"{table.description}, {classes}, and {readings[0]} from {where}"
    return reader.box_samples(description, layout, whole)


def _has_image_classes(
    file: TableFile, header: Header, columns: BoxColumns, request: ReadRequest
) -> bool:
    source = request.source
    free = [name for name in header.columns if name not in (*columns.names, columns.nested)]
    named = [header.find(source.label_column)] if source.label_column else free
    labels = [n for n in named if n and (source.label_column or column_key(n) in LABEL_KEYS)]
    if not any(not pa.types.is_nested(header.head[name].type) for name in labels):
        return False
    image = header.named(source.image_column, "--image-column")
    image = image or next(iter(header.image_candidates() or header.id_candidates()), None)
    if not (image and columns.has_row_per_box):
        return True
    paths = file.paths(image, header.head[image].type) or []
    names = [os.path.normpath(path) for path in paths if path]
    names = names or [sha256(data or b"") for data in file.embedded(image)]
    return len(set(names)) == len(names)


def _class_column(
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
    if (named := box_columns.class_field(fields)) or not columns.has_row_per_box:
        return named
    # The description quotes each column that has a role already.
    left = [name for name in fields if f"'{name}'" not in table.description]
    texts = [n for n in left if reader.numbers(filter(None, header.head[n].to_pylist())) is None]
    texts = [name for name in texts if not is_free_text(file.read([name]))]
    if len(texts) > 1:
        raise header.unclear("label", {None, *header.columns} - {*texts}, "--label-column")
    return next(iter(texts or [name for name in left if name == "column6"]), None)


def _records(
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
        declared = box_columns.declared_classes(schema, [*filter(None, [columns.nested]), label])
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


def _whole_images(table: Samples, columns: BoxColumns) -> tuple[Samples, list[int]]:
    """A sample for each image in each split, and each row's number among those."""

    def keys() -> Iterator[object]:
        for row, where in enumerate(table.locations()):
            if isinstance(where, bytes):
                yield sha256(where) if columns.has_row_per_box else row
            else:
                yield os.path.normpath(where) if isinstance(where, Path) else where or row

    numbers, first, image_of_row = dict[object, int](), list[int](), []
    for row, key in enumerate(zip(keys(), table.splits, strict=True)):
        image_of_row.append(numbers.setdefault(key, len(numbers)))
        first += [row] if len(numbers) > len(first) else []
    is_first = np.isin(np.arange(len(table)), first)
    whole = replace(
        table,
        ids=unique_ids([table.ids[row] for row in first]),
        annotations=[None] * len(first),
        splits=[table.splits[row] for row in first],
        groups=[table.groups[row] for row in first],
        locations=lambda: compress(table.locations(), is_first),
        locate=lambda number: table.location(first[number]),
        warnings=list(table.warnings),
    )
    return whole, image_of_row


def _corners(
    records: list[Record], owners: list[int], columns: BoxColumns, whole: Samples
) -> tuple[dict[int, Any], list[str]]:
    """The corners of each record that has four numbers, and the readings that fit."""
    entries = [entry for entry, record in enumerate(records) if record["values"]]
    values = np.array([records[entry]["values"] for entry in entries]).reshape(-1, 4)
    tried = sorted({owners[entry] for entry in entries})[: _MAX_SIZED * (len(columns.readings) > 1)]
    found = each_image(whole, tried, read_header)
    sizes = {n: header.upright_size for n, header in found if isinstance(header, ImageHeader)}
    known = [at for at, entry in enumerate(entries) if owners[entry] in sizes]
    readings = fitting_readings(
        values[known],
        np.array([sizes[owners[entries[at]]] for at in known], float),
        np.array([records[entries[at]]["area"] for at in known]),
        columns.readings,
    )
    corners = map(tuple, as_corners(values, readings[0]).tolist())
    return dict(zip(entries, corners, strict=True)), readings


FORMAT = Format("box_table", recognises, read, rewrite=rewrite, holds=(Box,))
