"""Write any set as a CSV manifest, or as Hugging Face parquet."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.annotations import Tags
from cleanlab_lite.formats.cleaned_set import (
    CleanedSet,
    Item,
    Names,
    Target,
    exported_name,
    safe_name,
)
from cleanlab_lite.formats.sidecars import write_file
from cleanlab_lite.formats.table.columns.values import class_names, declared_features
from cleanlab_lite.formats.table.files.csv_file import guard_formula, write_csv
from cleanlab_lite.formats.table.files.row_groups import is_full
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.storage import real_path, way_to
from cleanlab_lite.text import as_text

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def write_manifest(cleaned: CleanedSet, target: Target) -> None:
    """Write a CSV with the relative paths of the source's files.

    If an image has no file, or a path that a CSV cannot hold, it is written to a folder beside it.
    """
    names, lines, home = Names(), [], real_path(target.home)
    path = target.folder / (target.name or "data.csv")
    for item in cleaned.items():
        file = None if target.stands_alone else item.file
        text = link_to(file, home) if file and file.is_file() else ""
        if not text or "\\" in as_text(text) or text != text.strip():
            written = names.new(path.with_name(f"{path.stem}-images"), as_text(item.name).strip())
            write_file(written, item.data)
            text = written.relative_to(path.parent).as_posix()
        lines.append((text, item.label, item.split))
    write_listing(path, cleaned, lines, cleaned.other_columns())


def link_to(file: Path, folder: Path) -> str:
    """The relative path from the resolved `folder`. If `file` is a link, it is not followed."""
    path = way_to(real_path(file.parent) / file.name, folder)
    return path if guard_formula(path) == path else f"./{path}"  # A guard would change the name.


def write_parquet(cleaned: CleanedSet, to: Target) -> None:
    """One file, or else one for each split, named as the hub names them."""
    path = to.folder / (to.name or "data")
    others, declared = cleaned.other_columns(), _declared_features(cleaned)
    number, label_type, label_feature = _label_encoding(cleaned)
    if cleaned.has_tags and label_feature:
        label_feature = {"feature": label_feature, "_type": "Sequence"}
    features = {"image": {"_type": "Image"}} | ({"label": label_feature} if label_feature else {})
    features |= {name: declared[name] for name in others if name in declared}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    ids, writers, done = cleaned.ids, {}, 0
    with ExitStack() as stack:
        for items in _row_groups(cleaned.items()):
            columns = {"image": pa.array([{"bytes": i.data, "path": ids[i.row]} for i in items])}
            if cleaned.has_tags:
                lists = [[number[tag] for tag in Tags.names_in(item.label)] for item in items]
                columns["label"] = pa.array(lists, pa.list_(label_type))
            elif cleaned.classes:
                columns["label"] = pa.array([number[i.label or ""] for i in items], label_type)
            if cleaned.has_splits:
                columns["split"] = pa.array([item.split for item in items], pa.string())
            columns |= {name: column.slice(done, len(items)) for name, column in others.items()}
            table, done = pa.table(columns, metadata=metadata), done + len(items)
            shards = [f"{safe_name(i.split or 'train')}-00000-of-00001.parquet" for i in items]
            targets = [path if to.name else path / shard for shard in shards]
            for target in set(targets):
                if target not in writers:
                    target.parent.mkdir(exist_ok=True)
                    file = stack.enter_context(target.open("wb"))
                    writers[target] = stack.enter_context(pq.ParquetWriter(file, table.schema))
                writers[target].write_table(table.filter([each == target for each in targets]))


def _declared_features(cleaned: CleanedSet) -> dict[str, Any]:
    """The Hugging Face features of the source's columns, by their exported names."""
    layout = cleaned.samples.layout
    if not isinstance(layout, TableLayout):
        return {}
    features = declared_features(TableFile(layout.parts[0].path).head().schema)
    return {exported_name(name): feature for name, feature in features.items()}


def _label_encoding(cleaned: CleanedSet) -> tuple[dict[str, int], pa.DataType, Any]:
    """Each class's number, their type, and the `ClassLabel` feature if they stand for names.

    A manifest's own numbers are kept, and so is the place of a class that has no rows left.
    """
    samples, kind = cleaned.samples, pa.int64()
    names = sorted({*cleaned.classes, *samples.class_sizes()})
    if isinstance(samples.layout, TableLayout) and (column := samples.layout.parts[0].label_column):
        schema = TableFile(samples.layout.parts[0].path).head().schema
        if pa.types.is_integer(schema.field(column).type):
            kind = schema.field(column).type
        if declared := class_names(schema, column):
            names = declared + sorted(set(names) - set(declared))
        elif all(_PLAIN_INTEGER.fullmatch(name) for name in names):
            return {name: int(name) for name in names}, kind, None
    feature = {"names": names, "_type": "ClassLabel"} if cleaned.classes else None
    return {name: place for place, name in enumerate(names)}, kind, feature


def write_listing(
    path: Path,
    cleaned: CleanedSet,
    lines: list[tuple[str, str | None, str | None]],
    others: dict[str, pa.ChunkedArray],
) -> None:
    files, labels, splits = zip(*lines, strict=True)
    columns = {"image": files}
    columns |= {"label": labels} if cleaned.classes else {}
    columns |= {"split": splits} if cleaned.has_splits else {}
    columns |= {name: tuple(map(csv_cell, column.to_pylist())) for name, column in others.items()}
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def csv_cell(value: object) -> object:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def _row_groups(items: Iterator[Item]) -> Iterator[list[Item]]:
    group: list[Item] = []
    size = 0
    for item in items:
        group.append(item)
        size += len(item.data)
        if is_full(len(group), size):
            yield group
            group, size = [], 0
    if group:
        yield group
