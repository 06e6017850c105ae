"""The user's own features or class probabilities, in place of a backbone."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.columns.values import Header, as_names
from cleanlab_lite.formats.table.files.table_file import MANIFEST_SUFFIXES, TableFile
from cleanlab_lite.samples import Samples

_MAX_VALUE = 1e15  # Sums of its square stay well below float32's largest value, 3.4e38.


def has_ids(path: Path) -> bool:
    """Whether the file is a table, whose rows are matched by id. Any other is read as .npy."""
    return path.suffix.lower() in MANIFEST_SUFFIXES


def read_embeddings(path: Path, samples: Samples) -> Floats:
    """Features (n, d). A table's rows are put in the samples' order. An array keeps its own."""
    if not has_ids(path):
        return _checked(_read_array(path), path, len(samples))
    file, header = _open_table(path)
    column = header.find("embedding")
    values = file.read([column])[column].combine_chunks() if column else pa.nulls(0)
    if not hasattr(values, "flatten") or values.null_count or len(set(values.value_lengths())) != 1:
        raise InputError(f"{path} needs a column 'embedding', with lists of one length.")
    array = values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
    return _checked(array[_rows_by_id(file, header, samples)], path, len(samples))


def read_probabilities(path: Path, samples: Samples) -> tuple[Floats, list[str]]:
    """Probabilities (n, K), and the sorted classes. An array keeps its own order."""
    classes = sorted(set(filter(None, samples.labels)))
    if has_ids(path):
        file, header = _open_table(path)
        columns = [*map(header.find, classes)]
        if missing := [name for name, found in zip(classes, columns, strict=True) if not found]:
            raise InputError(
                f"{path} needs a column for each class, and has none for {listing(missing)}. "
                f"It has: {listing(header.columns)}."
            )
        table = file.read([*filter(None, columns)]).take(_rows_by_id(file, header, samples))
        try:
            array = np.stack([each.cast(pa.float64()).to_numpy() for each in table.columns], axis=1)
        except pa.ArrowException as error:
            raise InputError(f"{path} has a probability that is no number: {error}.") from None
    else:
        array = _read_array(path)
    array = _checked(array, path, len(samples))
    if array.shape[1] != len(classes):
        raise InputError(
            f"{path} has {array.shape[1]:,} columns, and the data has {len(classes):,} classes: "
            f"{listing(classes)}. Keep one column for each class, or give a parquet or CSV file "
            "with a column id and a column named for each class."
        )
    if array.min() < 0 or array.sum(axis=1).max() > 1.05:  # A margin for rounding, by judgement.
        raise InputError(
            f"{path} must hold a probability for each of the {len(classes):,} classes, with each "
            "row adding up to 1. Apply a softmax to logits first."
        )
    return array, classes


def _open_table(path: Path) -> tuple[TableFile, Header]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    file = TableFile(path)
    return file, Header(str(path), file.head())


def _rows_by_id(file: TableFile, header: Header, samples: Samples) -> Ints:
    """Each sample's row in the file. Ids are the report's, or those of a manifest's column `id`."""
    if not (column := header.find("id")):
        raise InputError(f"{header.name} needs a column 'id'. It has: {listing(header.columns)}.")
    ids = as_names(file.read([column]), column, header.name)
    if repeated := [str(name) for name, count in Counter(ids).items() if count > 1]:
        examples = listing(repeated, 3)
        raise InputError(f"{header.name} repeats the ids {examples}. Keep one row each.")
    row_of = {name: row for row, name in enumerate(ids)}
    others = samples.other_columns()
    own = None if others is None else Header("The manifest", others).find("id")
    choices: list[Sequence[str | None]] = [as_names(others, own, "the manifest")] if own else []
    numbers = [[*map(str, range(len(samples)))]] if choices == [samples.ids] else []
    for wanted in (*choices, samples.ids, *numbers):
        if all(name in row_of for name in wanted):
            return np.array([row_of[name] for name in wanted])
    missing = [name for name in samples.ids if name not in row_of]
    raise InputError(
        f"{header.name} has no row for {len(missing):,} samples, such as {listing(missing, 3)}. "
        f"Its ids look like {listing(map(str, ids[:3]))}. Use the ids of the report."
    )


def _read_array(path: Path) -> Floats:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as an array ({error}). Save it with numpy.save."
        ) from error


def _checked(array: Floats, path: Path, count: int) -> Floats:
    if array.ndim != 2 or len(array) != count or not array.size or array.dtype.kind not in "fiu":
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}, and the data has {count:,} rows. "
            "It needs one row of numbers for each sample, in the order of the report."
        )
    broken = np.flatnonzero(~np.isfinite(array).all(axis=1))
    if len(broken):
        raise InputError(f"Row {broken[0]} of {path} holds NaN or infinity. Put numbers there.")
    if max(abs(float(array.min())), float(array.max())) > _MAX_VALUE:
        raise InputError(
            f"{path} holds values beyond {_MAX_VALUE:g}, whose squares overflow. Scale them down."
        )
    return array
