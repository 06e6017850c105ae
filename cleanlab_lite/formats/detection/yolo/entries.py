"""The folders and lists that give a YOLO set's splits."""

from dataclasses import replace
from pathlib import Path

from cleanlab_lite.formats.detection.finder import kind_of, stem
from cleanlab_lite.formats.detection.layout import ImageList
from cleanlab_lite.formats.detection.reader import lines_of, start_of
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.formats.detection.yolo.layout import Entry
from cleanlab_lite.formats.detection.yolo.paths import Paths
from cleanlab_lite.formats.split_names import is_plain_split
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.splits import is_held_out, split_kind

Entries = dict[str, list[Entry]]


def read_entries(config: Config, paths: Paths) -> tuple[Entries, list[str]]:
    """Each key's entries, and warnings.

    A key that only repeats another, as `val` does in a set that has no such images, is that one.
    It is the first of them, unless the images' folder is named after the other.
    """
    found = [e for key, own in config.splits.items() for x in own if (e := _entry(x, key, paths))]
    found = [each for each in found if not _is_wrong_guess(each, found, paths)]
    entries = {key: [each for each in found if each.split == key] for key in config.splits}
    warnings = [
        f"{config.path.name} gives {text} as {key}, which has no images."
        for key, texts in config.splits.items()
        for text in texts
        if text not in (each.written for each in entries[key])
    ]
    members, is_named = members_of(entries), any(map(split_kind, entries))
    for key, own in entries.items():
        same = [other for other in entries if members[other] == members[key]]
        kind = kind_of(paths.own_folders(min(members[key], default=())))
        split = next((other for other in same if split_kind(other) == kind), same[0])
        own[:] = [replace(each, split=split if is_named else "") for each in own]
    return entries, warnings


def members_of(entries: Entries) -> dict[str, set[Place]]:
    return {key: {p for each in own for p in each.images} for key, own in entries.items()}


def other_lists(paths: Paths, used: set[Place | None]) -> list[Entry]:
    """The text files that list these images, and are not `used`. Their names are their splits."""
    texts = ((*paths.home, *place) for place in paths.files.listing.with_suffix(".txt"))
    lists = [place for place in texts if place not in used and _lists_images(Path(*place))]
    found = (_list_entry("", place, stem(place), paths) for place in lists)
    known = set(paths.images_of_home)
    return [each for each in found if 2 * len(known.intersection(each.images)) > len(each.images)]


def by_name(lists: list[Entry]) -> Entries:
    """With no config, lists such as val.txt give the splits."""
    found = Entries()
    for each in sorted(lists, key=lambda each: is_held_out(each.split)):
        if is_plain_split(each.split):
            found.setdefault(each.split, []).append(each)
    return found


def below(entry: Entry, top: Place) -> Entry:
    """With places that start at `top`. A list that lies outside is given a place there."""
    place = entry.place[len(top) :]
    if entry.listed and entry.place[: len(top)] != top:
        place = (f"{entry.split}-{entry.place[-1]}",)
    entry = replace(entry, place=place, images=[each[len(top) :] for each in entry.images])
    if entry.listed:
        lines = [(text, each and each[len(top) :]) for text, each in entry.listed.lines]
        entry = replace(entry, listed=ImageList(place, entry.split, lines))
    return entry


def _entry(text: str, key: str, paths: Paths) -> Entry | None:
    if file := paths.file(text):
        return _list_entry(text, file, key, paths)
    if (folder := paths.folder(text)) and (images := paths.images_below(folder)):
        return Entry(text, folder, key, images)
    return None


def _list_entry(text: str, file: Place, split: str, paths: Paths) -> Entry:
    lines = [
        (line, paths.listed_image(line.strip(), file[:-1]) if line.strip() else None)
        for line in lines_of(Path(*file))
    ]
    images = [place for _, place in lines if place]
    return Entry(text, file, split, images, ImageList(file, split, lines))


def _is_wrong_guess(entry: Entry, entries: list[Entry], paths: Paths) -> bool:
    """Whether a held-out path was cut so short that it leads to the images of another."""
    if not is_held_out(entry.split) or paths.is_as_written(entry.written, entry.place):
        return False
    written = safe_place(entry.written)
    return any(
        other.place[: len(entry.place)] == entry.place
        and safe_place(other.written)[: len(written)] != written
        for other in entries
    )


def _lists_images(path: Path) -> bool:
    first = start_of(path).strip().splitlines()[:1]
    return any(Path(line.decode(errors="replace")).suffix.lower() in EXTENSIONS for line in first)
