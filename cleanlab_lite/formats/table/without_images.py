"""Export a manifest that was scanned by its features alone, and whose images are not at hand."""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.annotations import Tags, Votes
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.format import Writer
from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.formats.table.rewriter import rewrite_manifests
from cleanlab_lite.formats.table.writer import csv_cell
from cleanlab_lite.samples import Samples


def choose_writer(wanted: str | None, samples: Samples, resplits: bool) -> tuple[str, Writer]:
    """The manifest's own format, unless another is wanted, or the best label of votes needs one."""
    is_table = wanted in (None, "source", "csv", "parquet")
    if not (is_table and isinstance(samples.layout, TableLayout)):
        raise InputError(
            "None of the images can be read, so only a manifest can be exported, as source, csv or "
            "parquet. If there are images, say where with --image-root."
        )
    if resplits:
        own = "parquet" if samples.is_one_table("parquet") else "csv"
        wanted = wanted if wanted in ("csv", "parquet") else own
        return wanted, partial(_write_table, suffix=wanted)
    is_own = samples.is_one_table(wanted)
    if wanted == "source" or (samples.annotation_type is not Votes and (is_own or not wanted)):
        return "source", rewrite_manifests
    return wanted or "csv", partial(_write_table, suffix=wanted or "csv")


def _write_table(cleaned: CleanedSet, target: Target, suffix: str) -> None:
    samples, rows, others = cleaned.samples, cleaned.rows.tolist(), cleaned.other_columns()
    assert isinstance(samples.layout, TableLayout)
    labels, columns = [cleaned.labels[row] for row in rows], {}
    if (image := samples.layout.parts[0].image_column) or "id" not in others:
        columns[image or "id"] = pa.array([cleaned.ids[row] for row in rows])
    if cleaned.has_tags:
        columns["label"] = pa.array([*map(Tags.names_in, labels)], pa.list_(pa.string()))
    elif cleaned.classes:
        columns["label"] = pa.array(labels)
    if cleaned.has_splits:
        columns["split"] = pa.array([cleaned.splits[row] for row in rows], pa.string())
    table, path = pa.table(columns | others), target.folder / (target.name or f"data.{suffix}")
    if suffix == "csv":
        write_csv(
            path, table.column_names, ([*map(csv_cell, r.values())] for r in table.to_pylist())
        )
    else:
        with path.open("wb") as file:
            pq.write_table(table, file)
