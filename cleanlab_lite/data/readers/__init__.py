"""A reader for each source format, and the factory that picks one."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from cleanlab_lite.data.readers.base import Reader, ReadRequest
from cleanlab_lite.data.readers.listing import Listing, list_files
from cleanlab_lite.data.samples import SPLITS, Samples, normalize_name
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.settings import Source

_MODULES = ("manifest_file", "metadata_folder", "parquet_shards", "image_folder")
READERS: list[Reader] = [import_module(f"{__name__}.{name}") for name in _MODULES]
"""The first that recognises a source reads it."""


def read_samples(
    source: Source, out: Path | None = None, *, labels: bool = True, images: bool = True
) -> Samples:
    """Read each sample's id, label and split. No image is opened, and `out` is never read.

    `labels` and `images` say whether the command needs those columns.
    """
    path = source.data
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the path of an image folder or a manifest.")
    if path.is_dir() and out and out.resolve() == path.resolve():
        raise InputError(f"{path} is both the data and the output. Choose another -o.")
    files = list_files(path, out) if path.is_dir() else Listing()
    request = ReadRequest(source, files, labels, images)
    reader = next((reader for reader in READERS if reader.recognises(request)), None)
    if reader is None:
        raise InputError(
            f"{path} is not a folder or a manifest (.parquet, .csv, .tsv or .jsonl). "
            "Give the folder that holds the images; unpack an archive first."
        )
    samples = reader.read(request)
    if not len(samples):
        raise InputError(f"{path} has no rows. It needs one row for each image.")
    if not labels:
        return replace(samples, labels=[None] * len(samples))
    if odd := sorted(s for s in set(samples.splits) if s and normalize_name(s) not in SPLITS):
        warning = f"Read as training data, since not named val or test: {listing(odd)}."
        return replace(samples, warnings=[*samples.warnings, warning])
    return samples
