"""Tell what kind of data a path is, and read it as samples."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.data.folder import Listing, Place, list_files, read_folder
from cleanlab_lite.data.manifest import PARQUET_SUFFIXES, TEXT_READERS, Needs, Part, read_manifest
from cleanlab_lite.data.samples import SPLITS, Samples, as_text, loosely
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.settings import Source

_SHARD = re.compile(r"(.*)-\d+-of-(\d+)")


def read_samples(source: Source, needs: Needs, out: Path | None = None) -> Samples:
    """Read ids, labels and splits, but no image yet. The folder `out` is never read."""
    path = source.data
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the path of an image folder or a manifest.")
    if path.is_dir():
        if out and out.resolve() == path.resolve():
            raise InputError(f"{path} is both the data and the output. Choose another -o.")
        samples = _read_directory(source, list_files(path, out), needs)
    elif path.suffix.lower() in (*TEXT_READERS, *PARQUET_SUFFIXES):
        split = _split_in((path.name,)) if _SHARD.match(path.stem) else None
        samples = read_manifest([Part(path, split)], source, needs)
    else:
        raise InputError(
            f"{path} is not a folder or a manifest (.parquet, .csv, .tsv or .jsonl). "
            "Give the folder that holds the images; unpack an archive first."
        )
    if not len(samples):
        raise InputError(f"{path} has no rows. It needs one row for each image.")
    if not needs.labels:
        return replace(samples, labels=[None] * len(samples))
    if odd := sorted(name for name in set(samples.splits) if name and loosely(name) not in SPLITS):
        warning = f"Read as training data, since not named val or test: {listing(odd)}."
        return replace(samples, warnings=[*samples.warnings, warning])
    return samples


def _read_directory(source: Source, files: Listing, needs: Needs) -> Samples:
    root = source.data
    metadata = [place for place in files.tables if Path(place[-1]).stem.lower() == "metadata"]
    parquet = [place for place in files.tables if place[-1].lower().endswith(PARQUET_SUFFIXES)]
    shards = [place for place in parquet if _SHARD.match(place[-1])]
    if metadata and files.images:
        return _read_described(source, files, metadata, needs)
    if chosen := shards or ([] if files.images else parquet):
        return _read_shards(source, files, chosen, needs)
    tables = listing(as_text(root.joinpath(*place)) for place in files.tables[:3])
    hint = f" To read a manifest, give its own path: {tables}." if tables else ""
    if not files.images:
        others = f" It has only: {listing(+files.ignored)}." if +files.ignored else ""
        raise InputError(
            f"{root} holds no images.{others} Give a folder with one subfolder of images for each "
            f"class, or a manifest.{hint}"
        )
    if source.names_columns:
        raise InputError(f"{root} is an image folder: it has no columns to choose from.{hint}")
    samples = read_folder(root, files)
    if needs.labels and tables and not any(samples.labels):
        raise InputError(f"{root} has no class folders.{hint}")
    return samples


def _read_shards(source: Source, files: Listing, shards: list[Place], needs: Needs) -> Samples:
    """Where the names differ before their numbers, each name is a split."""
    numbered = {place: found for place in shards if (found := _SHARD.match(place[-1]))}
    names = {place: as_text(found[1]) for place, found in numbered.items()}
    names = names if len(set(names.values())) > 1 else {}
    parts = [Part(source.data.joinpath(*p), _split_in(p) or names.get(p)) for p in shards]
    series = Counter((place[:-1], found[1], int(found[2])) for place, found in numbered.items())
    warnings = [
        f"Only {count} of the {wanted} shards of {as_text(name)} are here."
        for (_, name, wanted), count in series.items()
        if count < wanted
    ]
    unused = Counter({"not in the manifest": len(files.images + files.tables) - len(shards)})
    samples = read_manifest(parts, source, needs)
    return replace(samples, ignored=files.ignored + unused, warnings=warnings)


def _read_described(source: Source, files: Listing, metadata: list[Place], needs: Needs) -> Samples:
    """Hugging Face's imagefolder: each metadata file lists the images below its own folder."""
    parts = [
        Part(
            source.data.joinpath(*place),
            _split_in(place[:-1]),
            "".join(f"{as_text(name)}/" for name in place[:-1]),
        )
        for place in metadata
    ]
    samples = read_manifest(parts, source, needs)
    splits = [
        split or _split_in(tuple(name.split("/")[:-1][:1]))
        for name, split in zip(samples.ids, samples.splits, strict=True)
    ]
    listed = {location for location in samples.locations() if isinstance(location, Path)}
    unlisted = sum(source.data.joinpath(*place) not in listed for place in files.images)
    warnings = [f"{unlisted:,} images are not in the metadata, and are ignored."] * bool(unlisted)
    folders = set(read_folder(source.data, files).labels) - {None}
    labels = sorted({label for label in samples.labels if label})
    if len(folders) > 1 and labels and folders.isdisjoint(labels) and not source.label_column:
        warnings.append(
            f"The labels ({listing(labels, 3)}) are the metadata's, not the folders' names. "
            "If they are the wrong ones, give --label-column."
        )
    unused = Counter({"not in the manifest": unlisted + len(files.tables) - len(metadata)})
    return replace(
        samples,
        splits=splits if all(splits) else samples.splits,
        ignored=files.ignored + unused,
        warnings=warnings,
    )


def _split_in(place: Place) -> str | None:
    """The split that a folder is named after, or that a shard's name starts with."""
    words = [*place[:-1], *(re.split(r"[-.]", name)[0] for name in place[-1:])]
    return next((word for word in reversed(words) if word.lower() in SPLITS), None)
