"""The sources that are read as a manifest. Each finds the files that are its parts."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import ClassLabel
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.folder import samples_from_paths
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import SHARD_NAME, split_in, splits_in
from cleanlab_lite.formats.table.files.table_file import MANIFEST_SUFFIXES, PARQUET_SUFFIXES
from cleanlab_lite.formats.table.hub_configs import default_config
from cleanlab_lite.formats.table.part import Part
from cleanlab_lite.formats.table.reader import read_manifest
from cleanlab_lite.formats.table.rewriter import rewrite_manifests
from cleanlab_lite.formats.table.writer import write_manifest, write_parquet
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.files import open_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import split_kind
from cleanlab_lite.storage import CHANGES
from cleanlab_lite.text import as_text


def _is_one_file(request: ReadRequest) -> bool:
    return request.source.data.suffix.lower() in MANIFEST_SUFFIXES and not request.is_folder


def _read_one_file(request: ReadRequest) -> Samples:
    path = request.source.data
    split = None
    if request.infers_splits and SHARD_NAME.match(path.stem):
        split = split_in((path.name,))
    return read_manifest([Part(path, split)], request)


def _is_imagefolder(request: ReadRequest) -> bool:
    return bool(request.files.images and _metadata_files(request))


def _read_imagefolder(request: ReadRequest) -> Samples:
    """Hugging Face's imagefolder: each `metadata` file lists the images below its own folder."""
    source, files = request.source, request.files
    by_path = samples_from_paths(source.data, files, request.infers_splits)
    folders = set(by_path.labels) - {None}
    parts = []
    for place in _metadata_files(request):
        path, prefix = source.data.joinpath(*place), place_text((*place[:-1], ""))
        parts.append(Part(path, split_in(place[:-1]), prefix, may_lack_labels=len(folders) > 1))
    samples = read_manifest(parts, request)
    warnings = list(samples.warnings)
    if unlisted := _count_unlisted(samples, request):
        warnings.append(f"{unlisted:,} images are not in the metadata, and are ignored.")
    if not any(samples.annotations) and request.needs_labels:
        label_of = dict(zip(by_path.locations(), by_path.annotations, strict=True))
        samples = replace(
            samples,
            annotation_type=ClassLabel,
            annotations=[*map(label_of.get, samples.locations())],
            description=f"{samples.description}, with the folders as labels",
        )
    labels = sorted({label for label in samples.labels if label})
    labels = labels if samples.annotation_type is ClassLabel else []
    if len(folders) > 1 and labels and folders.isdisjoint(labels) and not source.label_column:
        warnings.append(
            f"The labels ({listing(labels, 3)}) are the metadata's, not the folders' names. "
            "If they are the wrong ones, give --label-column."
        )
    splits = _imagefolder_splits(samples, by_path)
    ignored = _ignored(files, parts, unlisted)
    return replace(samples, splits=splits, ignored=ignored, warnings=warnings)


def _imagefolder_splits(samples: Samples, by_path: Samples) -> list[str | None]:
    """The metadata's splits, or else the folders'. A folder of the class `train` is no split."""
    of_folder = dict(zip(by_path.locations(), by_path.splits, strict=True))
    by_folder = [of_folder.get(where) for where in samples.locations()]
    if all(own in (None, label) for own, label in zip(by_folder, samples.labels, strict=True)):
        by_folder = [None] * len(samples)
    if all(own in (None, label) for own, label in zip(samples.splits, samples.labels, strict=True)):
        return by_folder
    return [own or other for own, other in zip(samples.splits, by_folder, strict=True)]


def _metadata_files(request: ReadRequest) -> list[Place]:
    """Tables named `metadata`, or `_classes` as Roboflow names them."""
    return [p for p in request.files.tables if Path(p[-1]).stem.lower() in ("metadata", "_classes")]


def _has_shards(request: ReadRequest) -> bool:
    return bool(_shards(request.files))


def _read_shards(request: ReadRequest) -> Samples:
    """A folder of parquet files, as the Hugging Face hub stores a set.

    Where the shards' names differ before their numbers, each name is a split.
    """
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
    samples = read_manifest(parts, request)
    ignored = _ignored(files, parts, unlisted=len(files.images))
    return replace(samples, ignored=ignored, warnings=samples.warnings + warnings)


def _shards(files: Listing) -> list[Place]:
    """The numbered parquet files, or all parquet files if the folder holds no images."""
    parquet = [place for place in files.tables if place[-1].lower().endswith(PARQUET_SUFFIXES)]
    return [p for p in parquet if SHARD_NAME.match(p[-1])] or ([] if files.images else parquet)


def _is_kaggle(request: ReadRequest) -> bool:
    files = request.files
    wants_columns = request.needs_labels or request.source.names_columns
    if not (files.images and wants_columns and _label_tables(request)):
        return False
    return len(set(samples_from_paths(request.source.data, files).labels) - {None}) < 2


def _read_kaggle(request: ReadRequest) -> Samples:
    """A folder that has a table of labels in place of class folders.

    If there are several tables, each must be a split. The test split's may lack the labels.
    """
    root, files, tables = request.source.data, request.files, _label_tables(request)
    splits = [split_in(place) if len(tables) > 1 else None for place in tables]
    if len(tables) > 1 and (None in splits or len(set(splits)) < len(splits)):
        names = listing(as_text(root.joinpath(*place)) for place in tables)
        raise InputError(f"{root} has no class folders, and several tables. Give one of: {names}.")
    parts = [
        Part(root.joinpath(*place), split, may_lack_labels=split_kind(split or "") == "test")
        for place, split in zip(tables, splits, strict=True)
    ]
    samples = read_manifest(parts, request)
    return replace(samples, ignored=_ignored(files, parts, _count_unlisted(samples, request)))


def _label_tables(request: ReadRequest) -> list[Place]:
    files = request.files
    lists = [p for p in files.others if p[-1].endswith(".txt") and split_kind(Path(p[-1]).stem)]
    tables = [p for p in files.tables if "submission" not in p[-1] and p[-1] != CHANGES]
    return tables or [p for p in lists if _lists_images(request.source.data.joinpath(*p))]


def _lists_images(path: Path) -> bool:
    """Whether a file such as train.txt is a list in Caffe's style, and not a caption."""
    with suppress(OSError), open_file(path) as file:
        words = file.readline(1000).decode(errors="replace").lower().split()
        return len(words) > 1 and words[-2].endswith(tuple(EXTENSIONS))
    return False


def _count_unlisted(samples: Samples, request: ReadRequest) -> int:
    listed = {location for location in samples.locations() if isinstance(location, Path)}
    return sum(request.source.data.joinpath(*place) not in listed for place in request.files.images)


def _ignored(files: Listing, parts: list[Part], unlisted: int) -> Counter[str]:
    unused = unlisted + len(files.tables) - len(parts)
    return files.ignored + Counter({"not in the manifest": unused})


CSV = Format("csv", _is_one_file, _read_one_file, write_manifest, rewrite_manifests, suffix=".csv")
METADATA = Format("metadata", _is_imagefolder, _read_imagefolder, rewrite=rewrite_manifests)
PARQUET = Format(
    "parquet", _has_shards, _read_shards, write_parquet, rewrite_manifests, suffix=".parquet"
)
KAGGLE = Format("kaggle", _is_kaggle, _read_kaggle, rewrite=rewrite_manifests)
