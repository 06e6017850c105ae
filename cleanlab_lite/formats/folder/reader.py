"""Tell the labels and the splits of a folder's images from their places."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.annotations import class_labels
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import (
    MAX_SPLITS,
    is_plain_split,
    is_surely_held_out,
    splits_in_folders,
)
from cleanlab_lite.formats.table.files.csv_file import csv_records
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Layout, Samples
from cleanlab_lite.splits import NO_SPLITS, is_no_class, is_pool, split_kind
from cleanlab_lite.text import as_text, unique_ids


@dataclass(frozen=True)
class FolderLayout(Layout):
    """Each row is the file at one of `places`, and its class is `place[label_depth]`."""

    root: Path
    places: list[Place]
    label_depth: int
    others: list[Place]
    """The visible files that are not samples."""
    lists: dict[Place, dict[str, int]]
    """The files that give labels in place of folders, each with its images' rows by name."""
    infers_splits: bool


def recognises(request: ReadRequest) -> bool:
    return request.is_folder


def read(request: ReadRequest) -> Samples:
    root, files = request.source.data, request.files
    tables = listing(as_text(root.joinpath(*place)) for place in files.tables[:3])
    hint = f" To read a manifest, give its own path: {tables}." if tables else ""
    if not files.images:
        others = f" It has only: {listing(+files.ignored)}." if +files.ignored else ""
        raise InputError(
            f"{root} holds no images.{others} Give a folder with one subfolder of images for each "
            f"class, or a manifest.{hint}"
        )
    if request.source.names_columns:
        raise InputError(f"{root} is an image folder: it has no columns to choose from.{hint}")
    samples = samples_from_paths(root, files, request.infers_splits)
    if (
        request.needs_labels
        and tables
        and not (any(samples.labels) or request.source.may_lack_labels)
    ):
        raise InputError(f"{root} has no class folders.{hint}")
    return samples


def samples_from_paths(root: Path, files: Listing, infers_splits: bool = True) -> Samples:
    """The label is the first folder, below any wrapper folders and the split.

    Without `infers_splits`, a top folder that could be a split or a class is a class.
    """
    places = files.images
    wrappers = _count_wrappers(places)
    inner = [place[wrappers:] for place in places]
    has_splits = _has_splits(inner) or (infers_splits and _holds_classes(inner))
    depth = 1 if has_splits else 0
    # Unzipping each split by itself gives train/train/cat.
    if has_splits and all(place[0] == place[1] for place in inner if len(place) > 1):
        depth = 2
    warnings = list(files.warnings)
    if wrappers:
        wrapper = as_text(root.joinpath(*places[0][:wrappers]))
        warnings.append(f"All images lie under {wrapper}, so it is read as the data folder.")

    def folders(depth: int) -> list[str | None]:
        return [as_text(place[depth]) if len(place) > depth + 1 else None for place in inner]

    labels = folders(depth)
    splits: list[str | None] = folders(0) if has_splits else [None] * len(places)
    if not has_splits:
        tested = {top for top in set(labels) if top and infers_splits and is_surely_held_out(top)}
        splits = [top if top in tested else None for top in labels]
        labels = [b if a in tested else a for a, b in zip(labels, folders(1), strict=True)]
        if tested:
            warnings.append(
                f"These folders are read as splits: {listing(sorted(tested))}. If they are "
                f"classes, give --split-column {NO_SPLITS}."
            )
        else:
            splits = splits_in_folders([place[1:-1] for place in inner], labels)
    if pools := {label for label in set(labels) if label and is_no_class(label)}:
        labels = [None if label in pools else label for label in labels]
        warnings.append(
            f"The images in {listing(sorted(pools))} are read as having no label. If that is a "
            "class, rename the folder."
        )
    lists = _label_lists(places, labels, splits, wrappers + max(depth, 1), files)
    for place, rows in lists.items():
        for cells in (record.cells for record in csv_records(root.joinpath(*place))[1]):
            if len(cells) > 1 and (row := rows.get(cells[0].strip())) is not None:
                labels[row] = cells[1].strip()
    others = files.tables + files.others
    return Samples(
        ids=unique_ids([place_text(place) for place in places]),
        annotations=class_labels(labels),
        splits=splits,
        groups=[None] * len(places),
        locations=lambda: (root.joinpath(*place) for place in places),
        locate=lambda row: root.joinpath(*places[row]),
        ignored=files.ignored + Counter(Path(t[-1]).suffix.lower() for t in files.tables),
        warnings=warnings,
        layout=FolderLayout(root, places, wrappers + depth, others, lists, infers_splits),
        description="images in folders",
    )


def _label_lists(
    places: list[Place],
    labels: list[str | None],
    splits: list[str | None],
    depth: int,
    files: Listing,
) -> dict[Place, dict[str, int]]:
    """The lists of the splits that have a plain `images` folder, as in Tiny ImageNet.

    That folder is no class, so it is taken out of `labels`.
    """
    with_classes = {split for split, label in zip(splits, labels, strict=True) if label != "images"}
    rows = defaultdict[Place, dict[str, int]](dict)
    for row, split in enumerate(splits):
        if split and split not in with_classes:
            labels[row] = None
            rows[places[row][:depth]][places[row][-1]] = row
    named = (place for place in files.others if place[-1].endswith("annotations.txt"))
    return {place: rows[place[:-1]] for place in named if place[:-1] in rows}


def _count_wrappers(places: list[Place]) -> int:
    """Count the leading folders that hold all the images and several folders, as unzip leaves."""
    shared = len(os.path.commonprefix([place[:-1] for place in places]))  # noqa: RUF071
    names = places[0][:shared]
    if names and is_plain_split(names[-1]):
        shared -= 1
    branches = {place[shared] for place in places if len(place) > shared + 1}
    return shared if len(branches) > 1 or shared < len(names) else 0


def _has_splits(places: list[Place]) -> bool:
    """Whether the top folders are splits. `train` beside `bus` and `car` is a class."""
    tops = {place[0] for place in places if len(place) > 1}
    nested = {split_kind(place[0]) for place in places if len(place) > 2}
    kinds = set(map(split_kind, tops))
    all_named = all(map(is_plain_split, tops)) or (None not in kinds and len(kinds) > 1)
    has_other = bool(kinds - {None, "train"}) or (len(tops) == 2 and any(map(is_pool, tops)))
    return bool(tops) and (all_named or ("train" in nested and has_other))


def _holds_classes(places: list[Place]) -> bool:
    """Whether a split's folder has class folders, so that the folders beside it are splits too.

    They must have some of the same classes. Beside `train`, one folder may have other classes.
    """
    below = defaultdict[str, set[str]](set)
    for place in (place for place in places if len(place) > 1):
        below[place[0]].update(place[1:-1][:1])
    if len(below) > MAX_SPLITS:
        return False
    for top, classes in below.items():
        if len(classes) < 2 or not split_kind(top):
            continue
        others = [own for name, own in below.items() if name != top and own]
        is_training = is_plain_split(top) and split_kind(top) == "train"
        if any(own & classes for own in others) and (is_plain_split(top) or len(below) == 2):
            return True
        if is_training and len(others) < 2:
            return True
    return False
