"""Read a YOLO set. Its config gives the images and the splits, and folders give the rest."""

import os
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.finder import kind_of, stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage
from cleanlab_lite.formats.detection.reader import absolute, start_of
from cleanlab_lite.formats.detection.yolo import config as configs
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.formats.detection.yolo.entries import (
    Entries,
    below,
    by_name,
    members_of,
    other_lists,
    read_entries,
)
from cleanlab_lite.formats.detection.yolo.labels import LINE, read_boxes
from cleanlab_lite.formats.detection.yolo.layout import Entry, YoloLayout
from cleanlab_lite.formats.detection.yolo.paths import Paths, swapped
from cleanlab_lite.formats.detection.yolo.writer import resplit, rewrite, write
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.files import read_text
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out, split_kind
from cleanlab_lite.text import as_text, plural

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")


def recognises(request: ReadRequest) -> bool:
    root, files = request.source.data, request.files
    if not request.allows("boxes"):
        return False
    if not request.is_folder:
        return root.suffix.lower() in configs.SUFFIXES
    has_config, texts = bool(configs.find_configs(root, files.others)), files.with_suffix(".txt")
    if not files.images:
        return has_config and not (files.tables or files.with_suffix(".tar"))
    if has_config or not texts:
        return any(_has_boxes(root.joinpath(*place)) for place in reader.spread(texts))
    paths = Paths(request, None)
    own = {p: file for p in files.images if (file := paths.label_file((*paths.home, *p)))}
    has_boxes = any(_has_boxes(Path(*own[place])) for place in reader.spread([*own]))
    return has_boxes and not reader.in_class_folders(own, request)


def _comes_before_voc(request: ReadRequest) -> bool:
    """With no config, labels beside as many XML files were converted from those."""
    if not recognises(request):
        return False
    root, files = request.source.data, request.files
    count = len(files.with_suffix(".xml"))
    labels = (root.joinpath(*p) for p in files.with_suffix(".txt") if "ImageSets" not in p)
    is_first = not count or count < sum(map(_has_boxes, labels))
    return is_first or bool(configs.find_configs(root, files.others))


def read(request: ReadRequest) -> Samples:
    config, paths, entries, warnings = _open(request)
    images = _images(entries, paths)
    if not images:
        raise InputError(
            f"No image was found for {request.source.data}. {' '.join(warnings)} Correct the "
            "paths, or say where they start with --image-root."
        )
    if paths.passed_over:
        warnings.append(
            f"The set's own files lead to {as_text(paths.passed_over[0])}, which a trainer would "
            f"read. This scan reads the images in {as_text(request.source.data)}."
        )
    names_files = _names_files(config, paths)
    names = _read_names(names_files) if names_files else config.names() if config else None
    keypoints = bool(config and "kpt_shape" in config.values)
    for image in images:
        image.boxes = read_boxes(Path(*image.file), names, keypoints) if image.file else []
    if not names:
        found = (int(box.label or 0) for image in images for box in image.boxes)
        names = {number: str(number) for number in range(max(found, default=-1) + 1)}

    places = [place for image in images for place in (image.place, image.file) if place]
    is_home, loose = all(map(paths.is_inside, places)), list[Entry]()
    if is_home:
        used = {*places, *(each.place for own in entries.values() for each in own)}
        warnings += _unused_labels(paths, used, any(image.boxes for image in images))
        loose = [x for x in other_lists(paths, {*used}) if all(map(paths.is_inside, x.images))]
    top = paths.home if is_home else tuple(os.path.commonprefix([p[:-1] for p in places]))  # noqa: RUF071
    for image in images:
        image.place, image.file = image.place[len(top) :], image.file and image.file[len(top) :]
    entries = {key: [below(each, top) for each in own] for key, own in entries.items()}
    loose = [below(each, top) for each in loose]
    layout = YoloLayout(
        Path(*top),
        [*names.values()],
        images,
        lists=[each.listed for own in (*entries.values(), loose) for each in own if each.listed],
        relative=True,
        names=names,
        config=config,
        names_files=names_files,
        entries=entries,
        other_lists=loose,
    )
    copied = paths.files.listing if is_home else Listing()
    return reader.files_as_samples("YOLO", layout, copied, warnings)


def _open(request: ReadRequest) -> tuple[Config | None, Paths, Entries, list[str]]:
    """Of a folder's configs, the first. They must all give the same images and classes."""
    data = absolute(request.source.data)
    places = configs.find_configs(data, request.files.others) if request.is_folder else [()]
    found = []
    for config in (configs.load_config(data.joinpath(*place)) for place in places):
        paths = Paths(request, config)
        found.append((config, paths, *read_entries(config, paths)))
    if not found:
        paths = Paths(request, None)
        return None, paths, by_name(other_lists(paths, set())), []
    sets = [(config.names(), members_of(entries)) for config, _, entries, _ in found]
    if any(each != sets[0] for each in sets):
        names = listing(map(place_text, places))
        raise InputError(f"{data} holds several YOLO sets: {names}. Give one of these as DATA.")
    return found[0]


def _has_boxes(path: Path) -> bool:
    return bool(LINE.search(start_of(path)))


def _unused_labels(paths: Paths, used: set[Place], has_boxes: bool) -> list[str]:
    """A warning of the label files that no image of the whole folder has."""
    taken = used | set(map(paths.label_file, paths.images_of_home))
    texts = ((*paths.home, *p) for p in paths.files.listing.with_suffix(".txt") if "runs" not in p)
    unused = [Path(*place) for place in texts if place not in taken and _has_boxes(Path(*place))]
    if not unused:
        return []
    message = (
        f"No image has the boxes of {plural(len(unused), 'label file')}, such as "
        f"{as_text(unused[0])}. Put each beside its image, or at its path with `labels` in place "
        "of `images`."
    )
    if not has_boxes:
        raise InputError(message)
    return [message]


def _images(entries: Entries, paths: Paths) -> list[AnnotatedImage]:
    """Each image once for each kind of split that has it, and the label files that lack theirs."""
    every = [each for own in entries.values() for each in own]
    split_of = {(p, split_kind(x.split)): x.split for x in reversed(every) for p in x.images}
    listed = {place for each in every if each.listed for place in each.images}
    if all(paths.is_inside(place) for place, _ in split_of):
        split_of |= {(p, None): "" for p in _left_open(entries, paths)}
    images = []
    for (place, _), declared in split_of.items():
        folder = split_in(paths.own_folders(place))
        agrees = not declared or split_kind(folder or "") == split_kind(declared)
        images.append(
            AnnotatedImage(place, paths.label_file(place), folder if agrees else declared)
        )
    images.sort(key=lambda image: (place_text(image.place), not is_held_out(image.split)))
    used = {image.file for image in images}
    beside = {each.file[:-1]: each for each in images if each.file and each.place not in listed}
    for labels, image in sorted(beside.items()):
        for file in sorted(set(paths.texts_in(labels)) - used):
            if _has_boxes(Path(*file)):
                images.append(AnnotatedImage((*image.place[:-1], stem(file)), file, image.split))
    return images


def _left_open(entries: Entries, paths: Paths) -> list[Place]:
    """The images in the folders of a split that the config does not give, such as `test`.

    A folder counts if it has labels. With no config, one below `images` does too.
    """
    kinds, start = {split_kind(key) for key, own in entries.items() if own}, len(paths.home)
    taken = {place[:-1] for own in entries.values() for each in own for place in each.images}
    folders = dict[Place, list[Place]]()
    for place in paths.images_of_home:
        folders.setdefault(place[:-1], []).append(place)

    def counts(folder: Place) -> bool:
        is_labelled = any(map(paths.label_file, folders[folder]))
        if not taken:
            return is_labelled or swapped(folder[start:], "") != folder[start:]
        return is_labelled and folder not in taken and kind_of(folder[start:]) not in (*kinds, None)

    return [place for folder in folders if counts(folder) for place in folders[folder]]


def _names_files(config: Config | None, paths: Paths) -> list[Path]:
    if config and not config.is_darknet:
        return []
    if config and config.text("names") and (file := paths.file(config.text("names"))):
        return [Path(*file)]
    found = (
        p for p in paths.files.listing.others if p[-1] in _NAME_LISTS or p[-1].endswith(".names")
    )
    return [Path(*paths.home, *place) for place in found]


def _read_names(files: list[Path]) -> dict[int, str]:
    """A class's number is that of its line, so a blank line counts. A list may continue another."""
    lists = {path: [*map(str.strip, read_text(path).rstrip().splitlines())] for path in files}
    longest = max(files, key=lambda path: len(lists[path]))
    for path, lines in lists.items():
        if lines != lists[longest][: len(lines)]:
            raise InputError(
                f"{longest} and {path} number the classes differently. Keep the one that is right, "
                "or scan each folder by itself."
            )
    return {number: line or str(number) for number, line in enumerate(lists[longest])}


FORMAT = Format("yolo", _comes_before_voc, read, write, rewrite, resplit, holds=(Box,))
BESIDE_VOC = replace(FORMAT, recognises=recognises)
