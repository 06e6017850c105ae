"""Manifests: parquet, CSV or JSON Lines, one file or many, with paths or embedded images."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.data.columns import Header, as_names, holds_bytes, refuse_continuous
from cleanlab_lite.data.samples import Location, Samples, as_text, unique_ids
from cleanlab_lite.data.tables import join_tables, read_csv, read_json_lines
from cleanlab_lite.errors import InputError
from cleanlab_lite.settings import Source

TEXT_READERS = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}
PARQUET_SUFFIXES = (".parquet", ".pq")

_WEB_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Needs:
    """The columns that a command cannot do without."""

    labels: bool = True
    images: bool = True


@dataclass(frozen=True)
class Part:
    """One file of a manifest. Its place may give its rows a `split`, and their ids a `prefix`."""

    path: Path
    split: str | None = None
    prefix: str = ""


class _File:
    """Reads a manifest by column, so that embedded images stay on disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        reader = TEXT_READERS.get(path.suffix.lower())
        self._table = reader(path) if reader else None

    def head(self) -> pa.Table:
        if self._table is not None:
            return self._table.slice(0, 16)
        with self._parquet() as file:
            first = next(file.iter_batches(16, use_threads=False), None)
            return _checked(pa.Table.from_batches([first] if first else [], file.schema_arrow))

    def read(self, columns: list[str]) -> pa.Table:
        if self._table is not None:
            return self._table.select(columns)
        with self._parquet() as file:
            return _checked(file.read(columns)).replace_schema_metadata(file.schema_arrow.metadata)

    def count(self) -> int:
        if self._table is not None:
            return self._table.num_rows
        with self._parquet() as file:
            return file.metadata.num_rows

    def embedded(self, column: str) -> Iterator[bytes | None]:
        with self._parquet() as file:
            for batch in file.iter_batches(64, columns=[column], use_threads=False):
                for value in batch[column].to_pylist():
                    yield value["bytes"] if isinstance(value, dict) else value

    def paths(self, column: str, kind: pa.DataType) -> list[str | None] | None:
        """None if the column holds only bytes."""
        if pa.types.is_struct(kind) and kind.get_field_index("path") >= 0:
            whole = self._table is not None
            values = self.read([column if whole else f"{column}.path"])[column].to_pylist()
            paths = [value and value["path"] for value in values]
        elif holds_bytes(kind):
            return None
        else:
            paths = self.read([column])[column].to_pylist()
        return [None if path in (None, "") else str(path).replace("\\", "/") for path in paths]

    @property
    def is_parquet(self) -> bool:
        return self._table is None

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        try:
            # These settings stream a row group. The defaults load it whole.
            with self.path.open("rb") as file:
                yield pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.path} cannot be read as parquet: {error}. If it is a download, fetch it "
                "again; in a Git clone, run `git lfs pull`."
            ) from None


def _checked(table: pa.Table) -> pa.Table:
    """Arrow reads damaged text without a word, and fails only when it is used."""
    table.validate(full=True)
    return table


def read_manifest(parts: list[Part], source: Source, needs: Needs) -> Samples:
    """Join the parts in order. A row without a path takes its number, from 0, as its id."""
    read = [_read_part(part, source, needs) for part in parts]
    names = chain.from_iterable(part.ids for part in read)

    def other_columns() -> pa.Table | None:
        tables = [table for part in read if (table := part.other_columns()) is not None]
        if len(tables) < len(read):
            return None
        return join_tables(tables)

    return Samples(
        ids=unique_ids([name or str(row) for row, name in enumerate(names)]),
        labels=[label for part in read for label in part.labels],
        splits=[split for part in read for split in part.splits],
        groups=[group for part in read for group in part.groups],
        locations=lambda: chain.from_iterable(part.locations() for part in read),
        other_columns=other_columns,
    )


def _read_part(part: Part, source: Source, needs: Needs) -> Samples:
    file, name = _File(part.path), as_text(part.path)
    header = Header(name, file.head())
    if not header.columns:
        raise InputError(f"{name} is empty. It needs one row for each image.")
    image, label, split, group = _choose_columns(header, source, needs)
    table = file.read(list({column for column in (label, split, group) if column}))
    paths = file.paths(image, header.head[image].type) if image else None
    if paths is None:
        paths = [None] * file.count()
    root = source.image_root or part.path.parent

    def names(column: str | None, default: str | None = None) -> list[str | None]:
        return as_names(table, column, name) if column else [default] * len(paths)

    def locations() -> Iterator[Location]:
        files = (p if p is None or _WEB_ADDRESS.match(p) else root / p for p in paths)
        if image and file.is_parquet and holds_bytes(header.head[image].type):
            for data, path in zip(file.embedded(image), files, strict=True):
                yield data or path or data
        else:
            yield from files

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
        other_columns=lambda: file.read(others) if others else None,
    )


def _choose_columns(
    header: Header, source: Source, needs: Needs
) -> tuple[str | None, str | None, str | None, str | None]:
    """The image, label, split and group columns: as named, or else the one clear candidate."""

    def given(wanted: str | None, option: str) -> str | None:
        return header.require(wanted, option) if wanted else None

    image = given(source.image_column, "--image-column")
    label = given(source.label_column, source.label_option)
    split = given(source.split_column, "--split-column") or header.find("split")
    group = given(source.group_column, "--group-column")
    if image is None:
        candidates = header.image_candidates()
        if len(candidates) == 1:
            image = candidates[0]
        elif needs.images:
            raise header.unclear("image", {label, split, group}, "--image-column")
    if label is None and needs.labels:
        candidates = header.label_candidates({image, split, group})
        if len(candidates) != 1:
            raise header.unclear("label", {image, split, group}, source.label_option)
        label = candidates[0]
    return image, label, split, group
