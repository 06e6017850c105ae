"""A folder of images: `[split/]class/name.jpg`."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from cleanlab_lite.annotations import class_labels
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.cleaned_set import CleanedSet, Names, Target, safe_name
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.sidecars import copy_others, find_sidecars, write_image
from cleanlab_lite.formats.split_names import (
    MAX_SPLITS,
    is_plain_split,
    is_surely_held_out,
    splits_in_folders,
)
from cleanlab_lite.formats.table.files.csv_file import csv_records
from cleanlab_lite.formats.table.writer import write_listing
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.samples import Layout, Samples
from cleanlab_lite.splits import NO_SPLITS, split_kind
from cleanlab_lite.text import as_text, unique_ids


@dataclass(frozen=True)
class FolderLayout(Layout):
    """Each row is the file at one of `places`, and its class is `place[label_depth]`."""

    root: Path
    places: list[Place]
    label_depth: int
    others: list[Place]
    """The visible files that are not samples."""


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
    if request.needs_labels and tables and not any(samples.labels):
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
    for split in set(filter(None, splits)):
        rows = [row for row, own in enumerate(splits) if own == split]
        if {labels[row] for row in rows} == {"images"}:
            listed = _annotations(root, places[rows[0]][: wrappers + max(depth, 1)], files)
            for row in rows:
                labels[row] = listed.get(places[row][-1])
    return Samples(
        ids=unique_ids([as_text("/".join(place)) for place in places]),
        annotations=class_labels(labels),
        splits=splits,
        groups=[None] * len(places),
        locations=lambda: (root.joinpath(*place) for place in places),
        locate=lambda row: root.joinpath(*places[row]),
        ignored=files.ignored + Counter(Path(t[-1]).suffix.lower() for t in files.tables),
        warnings=warnings,
        layout=FolderLayout(root, places, wrappers + depth, files.tables + files.others),
        description="folders of images",
    )


def _annotations(root: Path, folder: Place, files: Listing) -> dict[str, str]:
    """Labels by file name, for a split that has a plain `images` folder, as in Tiny ImageNet."""
    lists = [p for p in files.others if p[:-1] == folder and p[-1].endswith("annotations.txt")]
    rows = (record.cells for p in lists for record in csv_records(root.joinpath(*p))[1])
    return {cells[0].strip(): cells[1].strip() for cells in rows if len(cells) > 1}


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
    return bool(tops) and (all_named or ("train" in nested and bool(kinds - {None, "train"})))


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


def write(cleaned: CleanedSet, target: Target) -> None:
    """`folder/[split/]class/name`, or flat with no classes. Other columns go to manifest.csv."""
    names, lines, has_splits = Names(), [], cleaned.has_splits
    folder, made = target.folder, {target.folder}
    for item in cleaned.items():
        place = folder / safe_name(item.split or "train") if has_splits else folder
        if item.label and not cleaned.has_tags:
            place /= safe_name(item.label)
        if place not in made and place.exists():
            raise InputError(
                f"This disk takes the class '{item.label}' for another that differs only in "
                "letter case. Rename one, or export as parquet or CSV."
            )
        place.mkdir(parents=True, exist_ok=True)
        made.add(place)
        path = names.new(place, item.name)
        path.write_bytes(item.data)
        lines.append((as_text(path.relative_to(folder).as_posix()), item.label, item.split))
    cleaned.check_extensions(line[0] for line in lines if not cleaned.has_tags)
    if (others := cleaned.other_columns()) or cleaned.has_tags:
        write_listing(folder / "manifest.csv", cleaned, lines, others)


def rewrite(cleaned: CleanedSet, to: Target) -> None:
    """Write the source's folder again, with the same paths. Only a relabelled image moves."""
    layout, folder = cleaned.samples.layout, to.folder
    assert isinstance(layout, FolderLayout)
    given, places, depth = cleaned.samples.labels, layout.places, layout.label_depth
    sources = [layout.root.joinpath(*place) for place in places]
    sidecars, taken = find_sidecars(sources, set()), set(sources)
    spelling = {as_text(place[depth]): place[depth] for place in places if len(place) > depth + 1}
    # Names are kept apart without their extensions, so that no image gains another's sidecars.
    stems = Names()
    unmoved = [places[row] for row in cleaned.rows if cleaned.labels[row] == given[row]]
    for place in unmoved + layout.others:
        stems.reserve(folder.joinpath(*place).with_suffix(""))
    for item in cleaned.items():
        source, place = sources[item.row], places[item.row]
        target = folder.joinpath(*place)
        if not source.suffix and source.with_name(item.name) not in taken:
            target = target.with_name(item.name)
        if item.label and item.label != given[item.row]:
            name = spelling.get(item.label) or safe_name(item.label)
            # A split's folder may lie among the class folders, with its own classes inside.
            in_split = (
                len(place) > depth + 1 and as_text(place[depth]) == item.split != given[item.row]
            )
            home = _in_class(place, name, depth + 1 if in_split else depth)
            moved = stems.new(folder.joinpath(*home), source.stem)
            target = moved.with_name(moved.name + target.suffix)
        write_image(item.data, source, sidecars.get(source, []), target)

    attached = set(chain.from_iterable(sidecars.values()))
    others = (place for place in layout.others if layout.root.joinpath(*place) not in attached)
    cleaned.warnings.extend(copy_others(others, layout.root, folder, cleaned.differs))
    cleaned.check_extensions(name for row in cleaned.rows if "." in (name := places[row][-1]))


def _in_class(place: Place, name: str, depth: int) -> Place:
    """The folder of the image at `place`, with `name` as its class."""
    above, below = place[:-1][:depth], place[:-1][depth + 1 :]
    return (*above, *["train"] * (depth - len(above)), name, *below)


FORMAT = Format("folder", recognises, read, write, rewrite)
