"""Turn manifest files into samples. The readers of table-based formats share this."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa

from cleanlab_lite.data.layout import Place, TableLayout, TablePart
from cleanlab_lite.data.readers.base import ReadRequest
from cleanlab_lite.data.readers.columns import Header, as_names, holds_bytes, refuse_continuous
from cleanlab_lite.data.readers.table_file import TableFile
from cleanlab_lite.data.samples import SPLITS, Location, Samples, as_text, unique_ids
from cleanlab_lite.data.tables import join_tables
from cleanlab_lite.errors import InputError

SHARD_NAME = re.compile(r"(.*)-\d+-of-(\d+)")
_WEB_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One file of a manifest. Its place may give its rows a `split`, and their ids a `prefix`."""

    path: Path
    split: str | None = None
    prefix: str = ""


def split_in(place: Place) -> str | None:
    """The split that a folder is named after, or that a shard's name starts with."""
    words = [*place[:-1], *(re.split(r"[-.]", name)[0] for name in place[-1:])]
    return next((word for word in reversed(words) if word.lower() in SPLITS), None)


def read_manifest(
    parts: list[Part], request: ReadRequest, is_image_folder: bool = False
) -> Samples:
    """Join the parts in order. A row without a path takes its number, from 0, as its id."""
    read, tables = zip(*(_read_part(part, request) for part in parts), strict=True)
    files, data = request.files, request.source.data
    below = files.images + files.tables + files.others
    layout = TableLayout(list(tables), data if data.is_dir() else None, below, is_image_folder)
    names = chain.from_iterable(part.ids for part in read)

    def other_columns() -> pa.Table | None:
        tables = [table for part in read if (table := part.other_columns()) is not None]
        return join_tables(tables) if len(tables) == len(read) else None

    starts = [0, *accumulate(map(len, read))]

    def locate(row: int) -> Location:
        at = bisect(starts, row) - 1
        return read[at].location(row - starts[at])

    return Samples(
        ids=unique_ids([name or str(row) for row, name in enumerate(names)]),
        labels=[label for part in read for label in part.labels],
        splits=[split for part in read for split in part.splits],
        groups=[group for part in read for group in part.groups],
        locations=lambda: chain.from_iterable(part.locations() for part in read),
        other_columns=other_columns,
        layout=layout,
        locate=locate,
    )


def _read_part(part: Part, request: ReadRequest) -> tuple[Samples, TablePart]:
    file, name = TableFile(part.path), as_text(part.path)
    header = Header(name, file.head())
    if not header.columns:
        raise InputError(f"{name} is empty. It needs one row for each image.")
    image, label, split, group = _choose_columns(header, request)
    table = file.read(list({column for column in (label, split, group) if column}))
    paths = file.paths(image, header.head[image].type) if image else None
    if paths is None:
        paths = [None] * file.count()
    root = request.source.image_root or part.path.parent

    def names(column: str | None, default: str | None = None) -> list[str | None]:
        return as_names(table, column, name) if column else [default] * len(paths)

    embedded = image if image and file.is_parquet and holds_bytes(header.head[image].type) else None

    def location(path: str | None, data: bytes | None = None) -> Location:
        return data or (path and (path if _WEB_ADDRESS.match(path) else root / path)) or data

    def locations() -> Iterator[Location]:
        return map(location, paths, file.embedded(embedded)) if embedded else map(location, paths)

    labels = names(label)
    if label:
        refuse_continuous(labels, label, name)
    others = [column for column in header.columns if column not in (image, label, split)]
    return Samples(
        ids=[part.prefix + path if path else "" for path in paths],
        labels=labels,
        splits=names(split, part.split),
        groups=names(group),
        locations=locations,
        locate=lambda row: location(
            paths[row], file.embedded_at(embedded, row) if embedded else None
        ),
        other_columns=lambda: file.read(others) if others else None,
    ), TablePart(part.path, image, label, paths)


def _choose_columns(header: Header, request: ReadRequest) -> tuple[str | None, ...]:
    """The image, label, split and group columns: as named, or else the one clear candidate."""

    def given(wanted: str | None, option: str) -> str | None:
        return header.require(wanted, option) if wanted else None

    source = request.source
    image = given(source.image_column, "--image-column")
    label = given(source.label_column, source.label_option)
    split = given(source.split_column, "--split-column") or header.find("split")
    group = given(source.group_column, "--group-column")
    if image is None:
        candidates = header.image_candidates()
        if len(candidates) == 1:
            image = candidates[0]
        elif request.needs_images:
            raise header.unclear("image", {label, split, group}, "--image-column")
    if label is None and request.needs_labels:
        candidates = header.label_candidates({image, split, group})
        if len(candidates) != 1:
            raise header.unclear("label", {image, split, group}, source.label_option)
        label = candidates[0]
    return image, label, split, group
