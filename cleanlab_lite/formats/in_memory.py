"""Save data that a program holds in memory, so that it can be read like any other source.

The saved file lies in the output folder, where `review` and `export` find it later.
"""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.values import as_names
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import is_held_out, split_kind
from cleanlab_lite.storage import ensure_writable, file_sha256, replacing, staged, way_to

_FOLDER = ".ilfb-data"
_BATCH_ROWS = 256  # Chosen by judgement, and small because each row may hold an image.


def as_source(data: Any, out: Path, options: Source, name: str = "data") -> Source:
    """Set `options` to read `data`. A table's relative paths start at the working folder."""
    if isinstance(data, str | os.PathLike):
        return replace(options, data=Path(data))
    root = options.image_root or Path.cwd()
    if hasattr(data, "samples") and hasattr(data, "classes"):  # torchvision's ImageFolder.
        root = Path(data.root).absolute()
        paths = [way_to(Path(path).absolute(), root) for path, _ in data.samples]
        data = pa.table({"image": paths, "label": [data.classes[at] for _, at in data.samples]})
    tables, path = _tables(data), out / _FOLDER / f"{name}.parquet"
    try:
        first = next(tables, None)
        if first is None:
            raise InputError("The data has no rows. It needs one row for each image.")
        ensure_writable(out)
        with staged(path.parent) as stage:
            with pq.ParquetWriter(stage / path.name, first.schema) as writer:
                writer.write_table(first, _BATCH_ROWS)
                for table in tables:
                    writer.write_table(table.select(first.column_names).cast(first.schema))
            if path.exists() and file_sha256(stage / path.name) == file_sha256(path):
                (stage / path.name).unlink()  # The old file's times show that nothing has changed.
    except (pa.ArrowException, KeyError) as error:
        raise InputError(
            f"The data cannot be stored as one table ({error}). Give every column one type, and "
            "every split the same columns."
        ) from error
    return replace(options, data=path, image_root=root)


def as_file(values: Any, out: Path, name: str) -> Path | None:
    """Save a frame or table as parquet, or an array as .npy. A path is returned unchanged."""
    if values is None or isinstance(values, str | os.PathLike):
        return None if values is None else Path(values)
    if hasattr(values, "columns"):
        return as_source(values, out, Source(out), name).data
    array = np.asarray(values.detach().cpu().float() if hasattr(values, "detach") else values)
    if array.dtype.kind not in "fiu":
        raise InputError(
            f"{name} must be a path, or an array of numbers with a row for each sample."
        )
    ensure_writable(out)
    path = out / _FOLDER / f"{name}.npy"
    with replacing(path) as new:
        np.save(new, array)
    return path


def _tables(data: Any) -> Iterator[pa.Table]:
    if isinstance(data, pa.Table):
        yield data
    elif isinstance(data, Mapping) and hasattr(data, "with_format"):  # A DatasetDict.
        for split, own in data.items():
            yield from (_in_split(table, str(split)) for table in _batches(own))
    elif hasattr(data, "with_format") and hasattr(data, "__len__"):  # A Hugging Face Dataset.
        split = str(getattr(data, "split", None))
        is_tested = split_kind(split) in ("validation", "test")
        yield from (_in_split(table, split) if is_tested else table for table in _batches(data))
    elif hasattr(data, "iloc") and hasattr(data, "columns"):  # A pandas frame.
        cells = {str(name): data[name] for name in data.columns}
        yield pa.table(
            {name: pa.array(c.map(_cell) if c.dtype == object else c) for name, c in cells.items()}
        )
    else:
        raise InputError(
            f"Cannot read a {type(data).__name__}. Give a path, a pandas frame, an Arrow table, a "
            "Hugging Face Dataset or DatasetDict, or a torchvision ImageFolder."
        )


def _batches(dataset: Any) -> Iterator[pa.Table]:
    metadata = dataset.features.arrow_schema.metadata
    for table in dataset.with_format("arrow").iter(_BATCH_ROWS):
        yield table.replace_schema_metadata(metadata)


def _in_split(table: pa.Table, split: str) -> pa.Table:
    """Fill the column `split`. In a training split, an existing column is kept as it is.

    `load_dataset` calls all of a single file `train`, whatever that column says.
    """
    splits: list[str | None] = [split] * len(table)
    if "split" in table.column_names:
        splits = splits if is_held_out(split) else as_names(table, "split", "the data")
        table = table.drop_columns("split")
    return table.append_column("split", pa.array(splits, pa.string()))


def _cell(value: Any) -> Any:
    if isinstance(value, Image.Image):
        kind = "PNG" if value.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else "TIFF"
        buffer = io.BytesIO()
        value.save(buffer, kind, exif=value.getexif())
        return buffer.getvalue()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
