"""Read one manifest: a parquet, CSV or JSON Lines file with paths or embedded images."""

from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import SHARD_NAME, split_in
from cleanlab_lite.formats.table.files.table_file import MANIFEST_SUFFIXES
from cleanlab_lite.formats.table.reader import Part, read_manifest
from cleanlab_lite.samples import Samples


def recognises(request: ReadRequest) -> bool:
    return request.source.data.suffix.lower() in MANIFEST_SUFFIXES and not request.is_folder


def read(request: ReadRequest) -> Samples:
    path = request.source.data
    split = (
        split_in((path.name,)) if SHARD_NAME.match(path.stem) and request.infers_splits else None
    )
    return read_manifest([Part(path, split)], request)
