"""Read a table of boxes. The readers of manifests find its images and splits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.layout import AnnotatedImage
from cleanlab_lite.formats.detection.table.columns import BoxColumns, find_box_columns
from cleanlab_lite.formats.detection.table.geometry import as_corners, fitting_readings
from cleanlab_lite.formats.detection.table.layout import BoxTableLayout
from cleanlab_lite.formats.detection.table.records import (
    Record,
    class_column,
    declared_sizes,
    read_records,
)
from cleanlab_lite.formats.detection.table.writer import rewrite
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.formats.table import saved_dataset, sources
from cleanlab_lite.formats.table.columns.values import Header
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.joining import only_rows
from cleanlab_lite.formats.table.layout import TableLayout, with_rows
from cleanlab_lite.formats.whole_splits import complete_splits
from cleanlab_lite.images.decode import Header as ImageHeader
from cleanlab_lite.images.decode import read_header
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import unique_ids

_TABLES = (sources.CSV, saved_dataset.FORMAT, sources.METADATA, sources.PARQUET, sources.KAGGLE)
_MAX_TRIED = 6  # Tables of a folder. One for a test split may have no boxes.
_MAX_SIZED = 200  # How many images are opened to see which reading fits. Chosen by judgement.


def recognises(request: ReadRequest) -> bool:
    """A table that has one class for each image is read as classes, unless --task says not."""
    source, files = request.source, request.files
    is_other = source.multi_label or source.vote_columns or source.annotator_column
    if is_other or not request.needs_labels or source.task not in (None, "boxes"):
        return False
    is_table = any(each.recognises(request) for each in _TABLES)
    if not (is_table or (files.tables and not reader.in_class_folders(files.images, request))):
        return False
    places = sorted([*files.tables, *files.with_suffix(ARROW_SUFFIX)])
    paths = [source.data.joinpath(*place) for place in reader.spread(places, _MAX_TRIED)]
    found = filter(None, map(_open, paths or [source.data]))
    return any(source.task or not _has_image_classes(*each, request) for each in found)


def _open(path: Path) -> tuple[TableFile, Header, BoxColumns] | None:
    """None if it has no boxes. If it is damaged, its own reader says so."""
    with suppress(InputError, OSError):
        file = TableFile(path)
        header = file.header()
        if columns := find_box_columns(header):
            return file, header, columns
    return None


def _read_rows(request: ReadRequest) -> Samples:
    """A sample for each row of the tables. A table such as classes.csv is only copied."""
    source = replace(request.source, label_column=None, task=None, multi_label=None)
    files = request.files
    form = next((each for each in _TABLES if each.recognises(request)), sources.KAGGLE)
    if form is sources.KAGGLE:
        tables = [p for p in files.tables if split_in(p) or _open(source.data.joinpath(*p))]
        files = replace(
            files, tables=tables, others=sorted({*files.others, *files.tables} - {*tables})
        )
    raw = replace(request, source=source, files=files, needs_labels=False, joins_rows=False)
    return complete_splits(form.read(raw), raw)


def read(request: ReadRequest) -> Samples:
    table = _read_rows(request)
    assert isinstance(table.layout, TableLayout)
    files = [TableFile(part.path) for part in table.layout.parts]
    headers = [file.header() for file in files]
    found = [*map(find_box_columns, headers)]
    at, columns = next(((n, each) for n, each in enumerate(found) if each), (0, None))
    if columns is None:
        raise InputError(f"{headers[0].name} has no columns of boxes. Give the table that has.")
    if not columns.readings:
        raise InputError(
            f"Column '{columns.names[0]}' of {headers[at].name} has lists of boxes as text. Save "
            "the table with a row for each box, or as parquet or JSON Lines in which each field "
            "has one type."
        )
    label = class_column(files[at], headers[at], columns, table, request)
    rows, spellings = list[list[Record]](), dict[str, object]()
    for file, header, own in zip(files, headers, found, strict=True):
        if own not in (None, columns):
            raise InputError(
                f"{header.name} and {headers[at].name} differ in their columns of boxes. Give one."
            )
        rows += (
            read_records(file, header, columns, label, spellings) if own else [[]] * file.count()
        )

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
    for file, (_, span) in zip(files, with_rows(table.layout.parts), strict=True):
        for row, size in enumerate(declared_sizes(file, columns), span.start):
            images[image_of_row[row]].declared_size = size
    if not any("ignored" in each for each in whole.warnings):  # A metadata file has its own.
        whole.warnings.extend(reader.unlisted_warning(_unlisted(whole, request)))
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
        reading=readings[0],
        label=label,
        spellings=spellings,
        image_of_row=image_of_row,
        cells=cells,
        class_ids={str(own): name for name, own in spellings.items()},
    )
    classes = f"classes from '{label}'" if label else "one class"
    description = f"{table.description}, {classes}, and {readings[0]} from {where}"
    return reader.box_samples(description, layout, whole)


def _unlisted(whole: Samples, request: ReadRequest) -> list[Place]:
    listed = {os.path.normpath(each) for each in whole.locations() if isinstance(each, Path)}
    root = request.source.data
    return [p for p in request.files.images if os.path.normpath(root.joinpath(*p)) not in listed]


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
        if key not in numbers:
            numbers[key] = len(first)
            first.append(row)
        image_of_row.append(numbers[key])
    whole = only_rows(table, first)
    ids, annotations = unique_ids(whole.ids), [None] * len(first)
    whole = replace(whole, ids=ids, annotations=annotations, warnings=[*whole.warnings])
    return whole, image_of_row


def _corners(
    records: list[Record], owners: list[int], columns: BoxColumns, whole: Samples
) -> tuple[dict[int, Any], list[str]]:
    """The corners of each record that has four numbers, and the readings that fit."""
    entries = [entry for entry, record in enumerate(records) if record["values"]]
    values = np.array([records[entry]["values"] for entry in entries]).reshape(-1, 4)
    is_open = len(columns.readings) > 1
    tried = sorted({owners[entry] for entry in entries})[:_MAX_SIZED] if is_open else []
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
