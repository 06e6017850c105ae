"""The file of predictions, as CSV or parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.annotations import Annotation, Tags
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.storage import replacing

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "status": pa.string(),
        "predicted_label": pa.string(),
        "predicted_prob": pa.float64(),
        "unknown": pa.bool_(),
    }
)


def write_predictions(
    out: Path, lines: Sequence[Sequence[Any]], annotation: type[Annotation]
) -> None:
    """Tags are JSON text in `predicted_label`. Parquet also has them as a column of lists."""
    with replacing(out) as path:
        if out.suffix.lower() == ".csv":
            write_csv(path, _SCHEMA.names, lines)
        else:
            table = pa.table([*zip(*lines, strict=True)], schema=_SCHEMA)
            if annotation is Tags:
                labels = table["predicted_label"].to_pylist()
                tags = [Tags.names_in(label) if label else None for label in labels]
                lists = pa.array(tags, pa.list_(pa.string()))
                table = table.append_column("predicted_labels", lists)
            with path.open("wb") as file:
                pq.write_table(table, file)


def claim_predictions(out: Path) -> None:
    """Only earlier predictions are replaced: a table of any other kind may be the user's data."""
    if not out.exists() or not out.stat().st_size:
        return
    with out.open("rb") as file:
        try:
            if out.suffix.lower() == ".csv":
                names = file.readline(200).decode().strip().split(",")
            else:
                names = pq.read_schema(file).names
        except ValueError:
            names = []
    if names[:4] != _SCHEMA.names[:4] or set(names[4:]) - {"unknown", "predicted_labels"}:
        raise InputError(f"{out} exists, and holds no predictions of ilfb. Choose another -o.")
