"""Read Hugging Face's imagefolder: each `metadata` file lists the images below its own folder."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import ClassLabel
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.folder.reader import samples_from_paths
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.formats.table.reader import Part, read_manifest
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import as_text


def recognises(request: ReadRequest) -> bool:
    return bool(request.files.images and _metadata_files(request))


def read(request: ReadRequest) -> Samples:
    source, files, metadata = request.source, request.files, _metadata_files(request)
    by_path = samples_from_paths(source.data, files, request.infers_splits)
    folders = set(by_path.labels) - {None}
    parts = [
        Part(
            source.data.joinpath(*p),
            split_in(p[:-1]),
            as_text("/".join((*p[:-1], ""))),
            len(folders) > 1,
        )
        for p in metadata
    ]
    samples = read_manifest(parts, request)
    listed = {location for location in samples.locations() if isinstance(location, Path)}
    unlisted = sum(source.data.joinpath(*place) not in listed for place in files.images)
    warnings = (
        [f"{unlisted:,} images are not in the metadata, and are ignored."] if unlisted else []
    )
    if not any(samples.labels) and request.needs_labels:
        label_of = dict(zip(by_path.locations(), by_path.annotations, strict=True))
        description = f"{samples.description}, with the folders as labels"
        samples = replace(
            samples,
            annotation_type=ClassLabel,
            annotations=[*map(label_of.get, samples.locations())],
            description=description,
        )
    labels = sorted({label for label in samples.labels if label})
    labels = labels if samples.annotation_type is ClassLabel else []
    if len(folders) > 1 and labels and folders.isdisjoint(labels) and not source.label_column:
        warnings.append(
            f"The labels ({listing(labels, 3)}) are the metadata's, not the folders' names. "
            "If they are the wrong ones, give --label-column."
        )
    unused = Counter({"not in the manifest": unlisted + len(files.tables) - len(metadata)})
    splits = _splits(samples, by_path)
    return replace(
        samples, splits=splits, ignored=files.ignored + unused, warnings=samples.warnings + warnings
    )


def _splits(samples: Samples, by_path: Samples) -> list[str | None]:
    """The metadata's splits, or else the folders'. A folder of the class `train` is no split."""
    of_folder = dict(zip(by_path.locations(), by_path.splits, strict=True))
    are_classes = all(
        s in (None, label) for s, label in zip(samples.splits, samples.labels, strict=True)
    )
    own = [None] * len(samples) if are_classes else samples.splits
    return [
        split or of_folder.get(where) for split, where in zip(own, samples.locations(), strict=True)
    ]


def _metadata_files(request: ReadRequest) -> list[Place]:
    """Roboflow calls them `_classes.csv`."""
    return [p for p in request.files.tables if Path(p[-1]).stem.lower() in ("metadata", "_classes")]
