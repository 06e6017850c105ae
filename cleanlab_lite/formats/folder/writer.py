"""Write any set as class folders, or write a folder again."""

import json
from itertools import chain
from pathlib import Path

from cleanlab_lite.annotations import Tags, Unlabeled
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CAPTION, CleanedSet, Names, Target, safe_name
from cleanlab_lite.formats.folder.reader import FolderLayout, samples_from_paths
from cleanlab_lite.formats.listing import list_places
from cleanlab_lite.formats.sidecars import (
    copy_others,
    copy_top_files,
    find_sidecars,
    write_file,
    write_image,
)
from cleanlab_lite.formats.split_names import is_plain_split
from cleanlab_lite.formats.table.files.csv_file import csv_records
from cleanlab_lite.formats.table.writer import write_listing
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.text import as_text, unique_ids

_METADATA = "metadata.jsonl"


def write(cleaned: CleanedSet, target: Target) -> None:
    """`folder/[split/]class/name`, or flat with no classes. A caption goes into `name.txt`.

    Other columns go to manifest.csv.
    """
    names, lines, has_splits, paths = Names(), [], cleaned.has_splits, []
    folder, made, stems = target.folder, {target.folder}, Names()
    spelled = dict(
        zip(cleaned.classes, unique_ids([*map(safe_name, cleaned.classes)]), strict=True)
    )
    for item in cleaned.items():
        place = folder / safe_name(item.split or "train") if has_splits else folder
        if item.label and not cleaned.has_tags:
            place /= spelled[item.label]
        if place not in made and place.exists():
            raise InputError(
                f"This disk takes the class '{item.label}' for another that differs only in "
                "letter case. Rename one, or export as parquet or CSV."
            )
        place.mkdir(parents=True, exist_ok=True)
        made.add(place)
        path = names.new(place, name := as_text(item.name))
        if cleaned.captions:  # No two images may share a stem, or they would share a caption.
            text = stems.new(place, f"{Path(name).stem}.txt")
            path = text.with_suffix(path.suffix)
            if caption := cleaned.captions[item.row]:
                text.write_bytes(caption.encode())
        path.write_bytes(item.data)
        paths.append(path)
        lines.append((as_text(path.relative_to(folder).as_posix()), item.label, item.split))
    cleaned.check_extensions(line[0] for line in lines if not cleaned.has_tags)
    _state_what_folders_cannot(cleaned, folder, paths)
    others = cleaned.other_columns()
    if others.keys() - ({CAPTION} if cleaned.captions else set()) or cleaned.has_tags:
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
    listed = {row for rows in layout.lists.values() for row in rows.values() if given[row]}
    moving = {row for row in cleaned.rows if cleaned.labels[row] not in (given[row], None)} - listed
    paths = []
    for place in [places[row] for row in cleaned.rows if row not in moving] + layout.others:
        stems.reserve(folder.joinpath(*place).with_suffix(""))
    for item in cleaned.items():
        source, place = sources[item.row], places[item.row]
        target = folder.joinpath(*place)
        if not source.suffix and source.with_name(item.name) not in taken:
            target = target.with_name(item.name)
        if item.label and item.row in moving:
            name = spelling.get(item.label) or safe_name(item.label)
            # A split's folder may lie among the class folders, with its own classes inside.
            in_split = (
                len(place) > depth + 1 and as_text(place[depth]) == item.split != given[item.row]
            )
            if item.split and item.split != (old := cleaned.samples.splits[item.row]):
                place = tuple(item.split if as_text(part) == old else part for part in place)
            home = _in_class(place, name, depth + 1 if in_split else depth)
            target = stems.new_stem(folder.joinpath(*home), source.stem, target.suffix)
        write_image(item.data, source, sidecars.get(source, []), target)
        paths.append(target)

    attached = set(chain.from_iterable(sidecars.values()))
    attached |= {layout.root.joinpath(*place) for place in layout.lists}
    others = (place for place in layout.others if layout.root.joinpath(*place) not in attached)
    for place, rows in layout.lists.items():
        write_file(folder.joinpath(*place), _listed(layout.root.joinpath(*place), rows, cleaned))
    cleaned.warnings.extend(copy_others(others, layout.root, folder, cleaned.differs))
    cleaned.check_extensions(name for row in cleaned.rows if "." in (name := places[row][-1]))
    if cleaned.differs:
        _state_what_folders_cannot(cleaned, folder, paths, layout)


def resplit(cleaned: CleanedSet, to: Target) -> None:
    """`split/[class/]subfolders/name`. The old splits' folders go, and sidecar files move too."""
    layout, samples, stems, paths = cleaned.samples.layout, cleaned.samples, Names(), []
    assert isinstance(layout, FolderLayout)
    sources = [layout.root.joinpath(*place) for place in layout.places]
    sidecars = find_sidecars(sources, set())
    for item in cleaned.items():
        source, old = sources[item.row], (samples.splits[item.row], samples.labels[item.row])
        below = layout.places[item.row][layout.label_depth : -1]
        rest = (x for x in below if as_text(x) not in old and not is_plain_split(as_text(x)))
        home = to.folder.joinpath(item.split or "", safe_name(item.label or ""), *rest)
        path = stems.new(home, source.stem)
        paths.append(path.with_name(path.name + Path(item.name).suffix))
        write_image(item.data, source, sidecars.get(source, []), paths[-1])
        if samples.captions.are_listed and (caption := samples.captions.texts[item.row]):
            write_file(path.with_name(f"{path.name}.txt"), caption.encode())
    attached = set(chain.from_iterable(sidecars.values()))
    others = [place for place in layout.others if layout.root.joinpath(*place) not in attached]
    cleaned.warnings.extend(copy_top_files(others, layout.root, to.folder))
    cleaned.check_extensions(path.name for path in paths)
    _state_what_folders_cannot(cleaned, to.folder, paths)


def _listed(path: Path, rows: dict[str, int], cleaned: CleanedSet) -> bytes:
    """A list of names and labels, without the dropped images and with the new labels."""
    kept, lines = set(cleaned.rows.tolist()), []
    for record in csv_records(path)[1]:
        name, old = (*map(str.strip, record.cells), "", "")[:2]
        if (row := rows.get(name)) is None:
            lines.append(record.text)
        elif row in kept:
            start, name, rest = record.text.partition(name)
            lines.append(start + name + rest.replace(old, cleaned.labels[row] or old, bool(old)))
    return "".join(lines).encode()


def _state_what_folders_cannot(
    cleaned: CleanedSet, folder: Path, paths: list[Path], source: FolderLayout | None = None
) -> None:
    """List the labels and splits in a file, if the folders alone would be read as others.

    That is so for a class such as `a/b` or `test`. `paths` are those of the written images, and
    `source` is the layout that they keep.
    """
    if cleaned.samples.annotation_type is Unlabeled:
        return
    has_splits, has_tags = cleaned.has_splits, cleaned.has_tags
    labels = [cleaned.labels[row] for row in cleaned.rows]
    splits = [(has_splits and cleaned.splits[row]) or "train" for row in cleaned.rows]
    places = [path.parts[len(folder.parts) :] for path in paths]
    files = list_places(folder, [*places, *(source.lists if source else ())])
    if len(files.images) == len(places):
        seen = samples_from_paths(folder, files, source.infers_splits if source else True)
        pairs = zip(seen.labels, (split or "train" for split in seen.splits), strict=True)
        meant = zip([None] * len(labels) if has_tags else labels, splits, strict=True)
        if dict(zip(files.images, pairs, strict=True)) == dict(zip(places, meant, strict=True)):
            return
    with (folder / _METADATA).open("w", encoding="utf-8") as file:
        for path, label, split in zip(paths, labels, splits, strict=True):
            name = as_text(path.relative_to(folder).as_posix())
            record = {"file_name": name, "label": Tags.names_in(label) if has_tags else label}
            file.write(json.dumps(record | ({"split": split} if has_splits else {})) + "\n")
    cleaned.warnings.append(
        f"The folders' names cannot show every label and split, so {_METADATA} lists them. "
        "torchvision's ImageFolder goes by the folders alone."
    )


def _in_class(place: Place, name: str, depth: int) -> Place:
    """The folder of the image at `place`, with `name` as its class."""
    above, below = place[:-1][:depth], place[:-1][depth + 1 :]
    return (*above, *["train"] * (depth - len(above)), name, *below)
