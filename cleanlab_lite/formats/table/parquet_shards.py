"""Read a folder of parquet files as one set, as the Hugging Face hub stores it."""

from collections import Counter
from dataclasses import replace

from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import SHARD_NAME, splits_in
from cleanlab_lite.formats.table.files.table_file import PARQUET_SUFFIXES
from cleanlab_lite.formats.table.hub_configs import default_config
from cleanlab_lite.formats.table.reader import Part, read_manifest
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import as_text


def recognises(request: ReadRequest) -> bool:
    return bool(_shards(request.files))


def read(request: ReadRequest) -> Samples:
    """Where the shards' names differ before their numbers, each name is a split."""
    files, declared = request.files, default_config(request.source.data, _shards(request.files))
    shards = list(declared)
    numbered = {place: found for place in shards if (found := SHARD_NAME.match(place[-1]))}
    names = {place: as_text(found[1]) for place, found in numbered.items()}
    names = names if len(set(names.values())) > 1 else {}
    parts = [
        Part(request.source.data.joinpath(*p), declared[p] or split or names.get(p))
        for p, split in zip(shards, splits_in(shards), strict=True)
    ]
    series = Counter((place[:-1], found[1], int(found[2])) for place, found in numbered.items())
    warnings = [
        f"Only {count} of the {wanted} shards of {as_text(name)} are here."
        for (_, name, wanted), count in series.items()
        if count < wanted
    ]
    unused = Counter({"not in the manifest": len(files.images + files.tables) - len(shards)})
    samples = read_manifest(parts, request)
    return replace(
        samples,
        ignored=files.ignored + unused,
        warnings=files.warnings + samples.warnings + warnings,
    )


def _shards(files: Listing) -> list[Place]:
    """The numbered parquet files, or all parquet files if the folder holds no images."""
    parquet = [place for place in files.tables if place[-1].lower().endswith(PARQUET_SUFFIXES)]
    return [p for p in parquet if SHARD_NAME.match(p[-1])] or ([] if files.images else parquet)
