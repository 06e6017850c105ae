"""Read a YOLO set. Its config gives the images and the splits, and folders give the rest."""

import os
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.finder import kind_of, stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage, ImageList
from cleanlab_lite.formats.detection.reader import absolute, lines_of, start_of
from cleanlab_lite.formats.detection.yolo import config as configs
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.formats.detection.yolo.labels import LINE, read_boxes
from cleanlab_lite.formats.detection.yolo.layout import Entry, YoloLayout
from cleanlab_lite.formats.detection.yolo.paths import Paths, swapped
from cleanlab_lite.formats.detection.yolo.writer import rewrite, write
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import is_plain_split, split_in
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.images.sources.files import read_text
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out, split_kind
from cleanlab_lite.text import as_text

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")


def recognises(request: ReadRequest) -> bool:
    root, files = request.source.data, request.files
    if not reader.may_have_boxes(request):
        return False
    if not request.is_folder:
        return root.suffix.lower() in configs.SUFFIXES
    if not files.with_suffix(".txt", *configs.SUFFIXES):
        return False
    has_config = bool(configs.find_configs(root, files.others))
    if not files.images:
        return has_config and not (files.tables or files.with_suffix(".tar"))
    paths = Paths(request, None)
    own = {p: file for p in files.images if (file := paths.label_file((*paths.home, *p)))}
    if not any(LINE.search(start_of(Path(*own[place]))) for place in reader.spread([*own])):
        return False
    return has_config or not reader.in_class_folders(own, request)


def read(request: ReadRequest) -> Samples:
    data = absolute(request.source.data)
    config = (
        configs.choose_config(data, request.files.others)
        if request.is_folder
        else configs.load_config(data)
    )
    paths, warnings = Paths(request, config), list[str]()
    entries = _read_entries(config, paths, warnings) if config else _lists_by_name(paths)
    images = _images(entries, paths)
    if not images:
        raise InputError(
            f"No image was found for {request.source.data}. {' '.join(warnings)} Correct the "
            "paths, or say where they start with --image-root."
        )
    if paths.passed_over:
        warnings.append(
            f"The set's own files lead to {as_text(paths.passed_over[0])}, which a trainer would "
            f"read. This scan reads the images in {as_text(data)}."
        )
    names_file = _names_file(config, paths)
    names = _read_names(names_file) if names_file else config.names() if config else None
    keypoints = bool(config and "kpt_shape" in config.values)
    for image in images:
        image.boxes = read_boxes(Path(*image.file), names, keypoints) if image.file else []
    if not names:
        found = (int(box.label or 0) for image in images for box in image.boxes)
        names = {number: str(number) for number in range(max(found, default=-1) + 1)}

    places = [place for image in images for place in (image.place, image.file) if place]
    is_home = all(map(paths.is_inside, places))
    top = paths.home if is_home else tuple(os.path.commonprefix([p[:-1] for p in places]))  # noqa: RUF071
    for image in images:
        image.place, image.file = image.place[len(top) :], image.file and image.file[len(top) :]
    layout = YoloLayout(Path(*top), [*names.values()], images, relative=True, names=names)
    entries = {key: [_below(x, top, key) for x in own] for key, own in entries.items()}
    lists = [each.listed for own in entries.values() for each in own if each.listed]
    layout = replace(layout, lists=lists, config=config, names_file=names_file, entries=entries)
    listing = paths.files.listing if is_home else Listing()
    return reader.files_as_samples("YOLO", layout, listing, warnings)


def _read_entries(config: Config, paths: Paths, warnings: list[str]) -> dict[str, list[Entry]]:
    """A key that only repeats another, as `val` does in a set that has no such images, is that one.

    It is the first of them, unless the images' folder is named after the other.
    """
    entries = dict[str, list[Entry]]()
    for key, texts in config.splits.items():
        entries[key] = []
        for text in texts:
            if file := paths.file(text):
                entries[key].append(_list_entry(text, file, key, paths))
            elif (folder := paths.folder(text)) and (images := paths.images_below(folder)):
                entries[key].append(Entry(text, folder, key, images))
            else:
                warnings.append(f"{config.path.name} gives {text} as {key}, which has no images.")
    members = {key: {p for each in own for p in each.images} for key, own in entries.items()}
    for key, own in entries.items():
        same = [other for other in entries if members[other] == members[key]]
        kind = kind_of(min(members[key], default=())[-3:-1])
        split = next((other for other in same if split_kind(other) == kind), same[0])
        own[:] = [replace(each, split=split) for each in own]
    return entries


def _list_entry(text: str, file: Place, split: str, paths: Paths) -> Entry:
    lines = [
        (line, paths.listed_image(line.strip(), file[:-1]) if line.strip() else None)
        for line in lines_of(Path(*file))
    ]
    images = [place for _, place in lines if place]
    return Entry(text, file, split, images, ImageList(file, split, lines))


def _lists_by_name(paths: Paths) -> dict[str, list[Entry]]:
    """With no config, lists such as val.txt give the splits if their lines lead to images."""
    found, known = dict[str, list[Entry]](), set(paths.images_below(paths.home))
    for place in paths.files.listing.with_suffix(".txt"):
        if is_plain_split(name := stem(place)):
            entry = _list_entry("", (*paths.home, *place), name, paths)
            if not known.isdisjoint(entry.images):
                found.setdefault(name, []).append(entry)
    return dict(sorted(found.items(), key=lambda item: is_held_out(item[0])))


def _images(entries: dict[str, list[Entry]], paths: Paths) -> list[AnnotatedImage]:
    """Each image once for each kind of split that has it, and the label files that lack theirs."""
    every = [each for own in entries.values() for each in own]
    split_of = {(p, split_kind(x.split)): x.split for x in reversed(every) for p in x.images}
    listed = {place for each in every if each.listed for place in each.images}
    if all(paths.is_inside(place) for place, _ in split_of):
        split_of |= {(p, None): "" for p in _left_open(entries, paths)}
    images, start = [], len(paths.home)
    for (place, _), declared in split_of.items():
        folder = split_in(place[start:-1] if paths.is_inside(place) else place[-3:-1])
        agrees = not declared or split_kind(folder or "") == split_kind(declared)
        images.append(
            AnnotatedImage(place, paths.label_file(place), folder if agrees else declared)
        )
    images.sort(key=lambda image: (as_text("/".join(image.place)), not is_held_out(image.split)))
    used = {image.file for image in images}
    beside = {each.file[:-1]: each for each in images if each.file and each.place not in listed}
    for labels, image in sorted(beside.items()):
        for file in sorted(set(paths.texts_in(labels)) - used):
            if LINE.search(start_of(Path(*file))):
                images.append(AnnotatedImage((*image.place[:-1], stem(file)), file, image.split))
    return images


def _left_open(entries: dict[str, list[Entry]], paths: Paths) -> list[Place]:
    """The images in the folders of a split that the config does not give, such as `test`.

    A folder counts if it has labels. With no config, one below `images` does too.
    """
    kinds, start = {split_kind(key) for key, own in entries.items() if own}, len(paths.home)
    taken = {place[:-1] for own in entries.values() for each in own for place in each.images}
    folders = dict[Place, list[Place]]()
    for place in ((*paths.home, *each) for each in paths.files.listing.images):
        folders.setdefault(place[:-1], []).append(place)

    def counts(folder: Place) -> bool:
        is_labelled = any(map(paths.label_file, folders[folder]))
        if not taken:
            return is_labelled or swapped(folder[start:], "") != folder[start:]
        return is_labelled and folder not in taken and kind_of(folder[start:]) not in (*kinds, None)

    return [place for folder in folders if counts(folder) for place in folders[folder]]


def _below(entry: Entry, top: Place, key: str) -> Entry:
    """With places that start at `top`. A list that lies outside is given a place there."""
    is_inside = entry.place[: len(top)] == top
    place = (
        entry.place[len(top) :] if is_inside or not entry.listed else (f"{key}-{entry.place[-1]}",)
    )
    entry = replace(entry, place=place, images=[each[len(top) :] for each in entry.images])
    if entry.listed:
        lines = [(text, each and each[len(top) :]) for text, each in entry.listed.lines]
        entry = replace(entry, listed=ImageList(place, entry.split, lines))
    return entry


def _names_file(config: Config | None, paths: Paths) -> Path | None:
    if config and not config.is_darknet:
        return None
    if config and config.text("names") and (file := paths.file(config.text("names"))):
        return Path(*file)
    others = paths.files.listing.others
    found = next((p for p in others if p[-1] in _NAME_LISTS or p[-1].endswith(".names")), None)
    return (found and Path(*paths.home, *found)) or None


def _read_names(path: Path) -> dict[int, str]:
    """A class's number is that of its line, so a blank line counts."""
    lines = read_text(path).rstrip().splitlines()
    return {number: line.strip() or str(number) for number, line in enumerate(lines)}


FORMAT = Format("yolo", recognises, read, write, rewrite, holds=(Box,))
