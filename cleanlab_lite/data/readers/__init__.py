"""A reader for each source format, and the factory that picks one."""

from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from cleanlab_lite.data.readers.base import Reader, ReadRequest
from cleanlab_lite.data.readers.opening import open_source
from cleanlab_lite.data.readers.whole_splits import complete_splits
from cleanlab_lite.data.samples import NO_SPLITS, Samples
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import Source

_MODULES = (
    *("detection", "manifest_file", "webdataset", "metadata_folder", "parquet_shards"),
    *("labelled_by_table", "image_folder"),
)
READERS: list[Reader] = [import_module(f"{__name__}.{name}") for name in _MODULES]
"""The first that recognises a source reads it."""


def read_samples(
    source: Source,
    out: Path | None = None,
    progress: Progress = SILENT,
    *,
    labels: bool = True,
    images: bool = True,
) -> Samples:
    """Read each sample's id, label and split. No image is decoded, and `out` is never read.

    `labels` and `images` say whether the command needs those columns.
    """
    path, files = open_source(source.data, out, progress)
    infers_splits = source.split_column != NO_SPLITS
    local = replace(source, data=path, split_column=source.split_column if infers_splits else None)
    request = ReadRequest(local, files, labels, images, progress, infers_splits)
    reader = next((reader for reader in READERS if reader.recognises(request)), None)
    if reader is None:
        raise InputError(
            f"{source.data} is not a folder, a zip or tar file, a data.yaml, or a manifest "
            "(.parquet, .csv, .tsv, .txt, .json or .jsonl). Give the folder that holds the images."
        )
    samples = reader.read(request)
    if not len(samples):
        raise InputError(f"{source.data} has no rows. It needs one row for each image.")
    samples = complete_splits(samples, request)
    if not labels:
        samples = replace(samples, labels=[None] * len(samples), multi_label=False, votes=[])
    elif source.multi_label and not samples.multi_label:
        raise InputError(
            f"--multi-label needs a table with a column of tags, and {source.data} has none."
        )
    _announce(samples, progress)
    return samples


def _announce(samples: Samples, progress: Progress) -> None:
    """Say what was understood, so that a misreading shows before the slow work."""
    progress.note(f"Read {len(samples):,} rows as {samples.description}")
    classes = samples.class_sizes() + Counter({"": samples.labels.count(None)})
    for title, sizes in (
        ("Splits", Counter(split or "" for split in samples.splits)),
        ("Tags" if samples.multi_label else "Classes", classes),
        ("Annotators", Counter(vote.annotator for vote in samples.votes)),
    ):
        if any(sizes):
            counts = (f"{name or '(none)'} {n:,}" for name, n in sizes.most_common())
            progress.note(f"{title}: {listing(counts)}")
