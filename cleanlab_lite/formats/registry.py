"""The formats, and the choice of one for an export."""

from cleanlab_lite.annotations import Box, Tags, Votes
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection import coco, voc, yolo
from cleanlab_lite.formats.folder import reader as folder_reader
from cleanlab_lite.formats.folder import writer as folder_writer
from cleanlab_lite.formats.format import Format, Writer
from cleanlab_lite.formats.table import (
    labelled_by_table,
    manifest_file,
    metadata_folder,
    parquet_shards,
)
from cleanlab_lite.formats.table.rewriter import rewrite_manifests
from cleanlab_lite.formats.table.writer import write_manifest, write_parquet
from cleanlab_lite.formats.webdataset import reader as shard_reader
from cleanlab_lite.formats.webdataset import writer as shard_writer
from cleanlab_lite.samples import Samples

FORMATS = [
    Format("coco", coco.recognises, coco.read, coco.write, coco.rewrite, holds=(Box,)),
    Format("yolo", yolo.recognises, yolo.read, yolo.write, yolo.rewrite, holds=(Box,)),
    Format("voc", voc.recognises, voc.read, voc.write, voc.rewrite, holds=(Box,)),
    Format(
        "csv",
        manifest_file.recognises,
        manifest_file.read,
        write_manifest,
        rewrite_manifests,
        suffix=".csv",
    ),
    Format(
        "webdataset",
        shard_reader.recognises,
        shard_reader.read,
        shard_writer.write,
        shard_writer.rewrite,
    ),
    Format("metadata", metadata_folder.recognises, metadata_folder.read, None, rewrite_manifests),
    Format(
        "parquet",
        parquet_shards.recognises,
        parquet_shards.read,
        write_parquet,
        rewrite_manifests,
        suffix=".parquet",
    ),
    Format("kaggle", labelled_by_table.recognises, labelled_by_table.read, None, rewrite_manifests),
    Format(
        "folder",
        folder_reader.recognises,
        folder_reader.read,
        folder_writer.write,
        folder_writer.rewrite,
    ),
]
"""The first that recognises a source reads it."""


def choose_writer(wanted: str | None, samples: Samples) -> tuple[str, Writer]:
    """The name and the writer of the format that is `wanted`, or of the default for this set."""
    by_name, annotation = {each.name: each for each in FORMATS}, samples.annotation_type
    own = by_name[samples.format]
    rewrite = own.rewrite if samples.layout else None
    if wanted is None:
        wanted = "source" if rewrite and (not own.suffix or annotation is Tags) else "folder"
    if wanted == "source" or (wanted == own.name and annotation is Box):
        if annotation is Votes:
            raise InputError(
                "The source has votes, and no place for the best label. Use --format csv or "
                "parquet."
            )
        if not rewrite:
            raise InputError(
                "This kind of source cannot be written again. Choose another --format."
            )
        return "source", rewrite
    writers = {f.name: f.write for f in FORMATS if f.write and issubclass(annotation, f.holds)}
    if wanted not in writers:
        raise InputError(
            f"The format {wanted} cannot hold this set's {annotation.plural}. Give one of these "
            f"as --format: {', '.join(['source', *writers])}."
        )
    return wanted, writers[wanted]
