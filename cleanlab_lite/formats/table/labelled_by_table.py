"""Read a folder that has a table of labels in place of class folders, as on Kaggle."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.folder.reader import samples_from_paths
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.formats.table.reader import Part, read_manifest
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.images.sources.files import open_file
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import split_kind
from cleanlab_lite.text import as_text


def recognises(request: ReadRequest) -> bool:
    files = request.files
    if not (
        files.images and _tables(request) and (request.needs_labels or request.source.names_columns)
    ):
        return False
    return len(set(samples_from_paths(request.source.data, files).labels) - {None}) < 2


def read(request: ReadRequest) -> Samples:
    """Several tables must each be a split. One of held-out rows may lack the labels."""
    root, files, tables = request.source.data, request.files, _tables(request)
    splits = [split_in(place) if len(tables) > 1 else None for place in tables]
    if len(tables) > 1 and (None in splits or len(set(splits)) < len(splits)):
        names = listing(as_text(root.joinpath(*place)) for place in tables)
        raise InputError(f"{root} has no class folders, and several tables. Give one of: {names}.")
    parts = [
        Part(root.joinpath(*place), split, may_lack_labels=split_kind(split or "") == "test")
        for place, split in zip(tables, splits, strict=True)
    ]
    samples = read_manifest(parts, request)
    listed = set(samples.locations())
    unlisted = sum(root.joinpath(*place) not in listed for place in files.images)
    unused = Counter({"not in the manifest": unlisted + len(files.tables) - len(tables)})
    return replace(samples, ignored=files.ignored + unused)


def _tables(request: ReadRequest) -> list[Place]:
    files = request.files
    lists = [p for p in files.others if p[-1].endswith(".txt") and split_kind(Path(p[-1]).stem)]
    tables = [p for p in files.tables if "submission" not in p[-1] and p[-1] != "changes.csv"]
    return tables or [p for p in lists if _lists_images(request.source.data.joinpath(*p))]


def _lists_images(path: Path) -> bool:
    """Whether a file such as train.txt is a list in Caffe's style, and not a caption."""
    with suppress(OSError), open_file(path) as file:
        words = file.readline(1000).decode(errors="replace").lower().split()
        return len(words) > 1 and words[-2].endswith(tuple(EXTENSIONS))
    return False
