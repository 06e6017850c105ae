"""Write a detection set as YOLO, with a config that leads to the export and nowhere else."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.layout import ImageList
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Drawn, Edits, role_of
from cleanlab_lite.formats.detection.yolo import labels
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.formats.detection.yolo.layout import Entry, YoloLayout
from cleanlab_lite.formats.detection.yolo.paths import swapped
from cleanlab_lite.images.sources.files import read_file, read_text
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.splits import split_kind

_KEYS = {"train": "train", "validation": "val", "test": "test"}
_ULTRALYTICS_SUFFIXES = {".avif", ".bmp", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo"}
_ULTRALYTICS_SUFFIXES |= {".png", ".tif", ".tiff", ".webp"}

Splits = dict[str, list[str]]


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, splits = CleanedBoxes(cleaned, target), defaultdict(list)
    written = boxes.convert("{}/images", holds_crowds=False)
    for each in written:
        lines = (
            f"{number} {' '.join(labels.spelled(tuple(np.divide(corners, each.size * 2))))}\n"
            for number, corners, _ in each.boxes
        )
        boxes.write((each.split, "labels", f"{each.path.stem}.txt"), "".join(lines).encode())
    for split in sorted({each.split for each in written}):
        splits[_KEYS[role_of(split)]].append(f"{split}/images")
    config = _as_values(_with_train_and_val(splits, boxes))
    config |= {"nc": len(boxes.classes), "names": boxes.classes}
    boxes.write(("data.yaml",), _as_yaml(config))
    if skipped := {each.path.suffix.lower() for each in written} - _ULTRALYTICS_SUFFIXES:
        boxes.warnings.append(f"Ultralytics skips the images that end in {listing(skipped)}.")


class _LabelFiles:
    """Edits a set's label files. `names` has the new classes after the old ones."""

    def __init__(self, boxes: CleanedBoxes) -> None:
        layout = boxes.layout
        assert isinstance(layout, YoloLayout)
        self.layout, self._boxes, self._cut = layout, boxes, 0
        known = set(layout.names.values())
        self.new = [name for name in boxes.classes if name not in known]
        self.names = layout.names | dict(enumerate(self.new, start=max(layout.names) + 1))
        self._number_of = {name: number for number, name in reversed(self.names.items())}
        self._oversized = {x.file: [*filter(labels.is_oversized, x.boxes)] for x in layout.images}
        self._like = next((x for x in layout.boxes if x and x.corners and not x.is_proposed), None)
        configs = (layout.config and layout.config.path, *layout.names_files)
        self.configs = [layout.place_of(path) for path in configs if path]

    def edit(self, place: Place | None, edits: Edits, drawn: Sequence[Drawn] = ()) -> bytes:
        """`drawn` are the boxes of an image that has no file yet."""
        moved = [box for box in self._oversized.get(place, ()) if edits.get(box.entry, True)]
        self._cut += len(moved)
        numbers = {entry: self._number_of[name] if name else None for entry, name in edits.items()}
        added = []
        for each in [x for _, x in self._boxes.drawn_in[place]] if place else drawn:
            if each.entry is None:
                added.append(labels.new_line(self._number_of[each.label], each.corners, self._like))
            else:
                moved.append(Box(each.entry, each.label, each.corners))
        if added and self._like and self._like.outline:
            self._boxes.warn_of_rectangles()
        path = self.layout.root.joinpath(*place) if place else None
        return labels.edited(path, numbers, moved, added)

    def warn(self) -> None:
        if self._cut:
            self._boxes.warnings.append(
                f"{self._cut:,} boxes are cut off at the edges, since they are larger than their "
                "image and Ultralytics would skip it."
            )


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """A folder for each split. Lines keep their polygons and keypoints, and class numbers stay."""
    boxes = CleanedBoxes(cleaned, target)
    files, edits, splits = _LabelFiles(boxes), boxes.edits(of_gone_images=False), Splits()
    for number, path, split in boxes.place_images("{}/images"):
        file = boxes.layout.images[number].file
        content = files.edit(file, edits[file], boxes.drawn.get(number, ()))
        boxes.write((split, "labels", f"{path.stem}.txt"), content)
        splits[split] = [f"{split}/images"]
    files.warn()
    config, values = files.layout.config, _as_values(_with_train_and_val(splits, boxes))
    if config and not config.is_darknet:
        values |= _other_values(config)
    names = {n: files.names.get(n, str(n)) for n in range(max(files.names) + 1)}
    boxes.write(("data.yaml",), _as_yaml(values | {"nc": len(names), "names": names}))
    boxes.copy_top_files(but=files.configs)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    boxes = CleanedBoxes(cleaned, target)
    files = _LabelFiles(boxes)
    layout, config, names, new = files.layout, files.layout.config, files.names, files.new
    boxes.rewrite(files.edit, written=files.configs)
    for number, drawn in boxes.with_no_file():
        boxes.write(_label_place(layout, layout.images[number].place), files.edit(None, {}, drawn))
    files.warn()
    for path in layout.names_files:
        lines = "".join(f"{' '.join(name.splitlines())}\n" for name in names.values())
        boxes.write(layout.place_of(path), lines.encode() if new else read_file(path))
    for each in layout.other_lists:
        _repointed([each], boxes, each.place[:-1], from_start=True)
    if new and not layout.names_files and (not config or config.is_darknet):
        raise InputError(f"The set has no list of classes for '{new[0]}'. Use another --format.")
    if config and not config.is_darknet:
        _write_yaml(boxes, layout, config, names, target.home)
        return
    # Darknet starts every path at the working folder, which is to be the export's.
    splits = {
        key: _repointed(own, boxes, (), from_start=True) for key, own in layout.entries.items()
    }
    if config:
        values = {key: paths[0] for key, paths in splits.items() if paths}
        values |= {"classes": str(len(names))} if new else {}
        if layout.names_files:
            values["names"] = "/".join(layout.place_of(layout.names_files[0]))
        text = re.sub(
            r"(?m)^(\s*(\w+)\s*=[ \t]*)([^\r\n]*)",
            lambda found: found[1] + values.get(found[2], found[3]),
            read_text(config.path),
        )
        boxes.write(layout.place_of(config.path), text.encode(errors="surrogateescape"))


def _label_place(layout: YoloLayout, image: Place) -> Place:
    """Where the image's neighbours have their labels, or else where Ultralytics looks for them."""
    folders = (x.file[:-1] for x in layout.images if x.file and x.place[:-1] == image[:-1])
    return (*next(folders, swapped(image[:-1], "labels")), f"{stem(image)}.txt")


def _write_yaml(
    boxes: CleanedBoxes, layout: YoloLayout, config: Config, names: dict[int, str], home: Path
) -> None:
    """With no `path`, Ultralytics starts at the file's folder. A right file keeps its bytes."""
    place, old = layout.place_of(config.path), config.values
    splits = {key: _repointed(own, boxes, place[:-1]) for key, own in layout.entries.items()}
    for key, own in layout.entries.items():
        # Ultralytics reads Roboflow's ../train as train, if there is no such folder above.
        is_astray = any(
            os.path.lexists(os.path.normpath(home.joinpath(*place[:-1], x.written))) for x in own
        )
        if [f"../{path}" for path in splits[key]] == config.splits[key] and not is_astray:
            splits[key] = config.splits[key] if isinstance(old[key], str) else splits[key]
    splits = {key: paths for key, paths in splits.items() if paths}
    for role, key in (("train", "train"), ("validation", "val")):
        other = next((each for each in splits if split_kind(each) == role), None)
        folders = {p[:-1] for p, own in boxes.staying.items() if role in map(role_of, own)}
        outermost = (f for f in folders if not any(f[:end] in folders for end in range(len(f))))
        paths = splits[other] if other else sorted(_relative(f, place[:-1]) for f in outermost)
        splits = ({key: paths} if paths else {}) | splits
    splits = _with_train_and_val(splits, boxes)
    unchanged = splits == {key: paths for key, paths in config.splits.items() if paths}
    unchanged &= names == layout.names and config.text("nc") in ("", str(len(names)))
    if unchanged and not config.text("path") and not config.text("download"):
        boxes.write(place, read_file(config.path))
        return
    values = _as_values(splits) | _other_values(config)
    if old.get("names") or names != layout.names:
        values["names"] = names if isinstance(old.get("names"), dict) else [*names.values()]
    boxes.write(place, _as_yaml(values | ({"nc": len(names)} if "nc" in old else {})))


def _other_values(config: Config) -> dict[str, Any]:
    """Those that do not lead to the source."""
    try:
        typed = yaml.safe_load(read_file(config.path))
    except (ValueError, yaml.YAMLError):  # It has a tag or a date that only text can hold.
        typed = config.values
    return {k: v for k, v in typed.items() if k not in ("path", "download", *config.splits)}


def _repointed(
    entries: list[Entry], boxes: CleanedBoxes, start: Place, from_start: bool = False
) -> list[str]:
    """Write the entries' lists, and give the path from `start` of each entry that has images.

    A list's lines begin at its own folder, or with `from_start` at `start`. A folder becomes a
    list if it would still hold an image that has left its split.
    """
    paths = list[str]()
    for entry in entries:
        listed, left = entry.listed, [p for p in entry.images if boxes.stays(p, entry.split)]
        if not listed and sum(place in boxes.staying for place in entry.images) > len(left):
            name = f"{entry.split}-{len(paths) + 1}.txt"
            while boxes.folder.joinpath(*start, name).exists():
                name = f"ilfb-{name}"
            listed = ImageList((*start, name), entry.split, [("\n", place) for place in left])
        if listed:
            above = start if from_start else listed.place[:-1]
            lines = [(_line(text, p, above, from_start), p) for text, p in listed.lines]
            boxes.write_list(replace(listed, lines=lines))
        if left:
            path = _relative((listed or entry).place, start)
            paths.append(entry.written if posixpath.normpath(entry.written) == path else path)
    return paths


def _line(text: str, image: Place | None, above: Place, may_be_bare: bool) -> str:
    """Ultralytics starts a line at the list's folder only if it begins with ./"""
    if image is None:
        return text
    path = _relative(image, above)
    is_right = text.strip() == f"./{path}" or (may_be_bare and text.strip() == path)
    return text if is_right else f"./{path}" + text[len(text.rstrip("\r\n")) :]


def _relative(place: Place, start: Place) -> str:
    return posixpath.relpath("/".join(("", *place)) or "/", "/".join(("", *start)) or "/")


def _with_train_and_val(splits: Splits, boxes: CleanedBoxes) -> Splits:
    """Ultralytics needs both keys. One that has no images repeats another, as in its own sets."""
    for key in ("train", "val"):
        if key not in splits:
            other = next(each for each in ("train", "val", *splits) if each in splits)
            splits = splits | {key: splits[other]}
            boxes.warnings.append(
                f"The set has no {key} split, which Ultralytics needs, so its YAML file gives the "
                f"{other} images for both. Accuracy that is measured on them means nothing."
            )
    return {key: splits[key] for key in ("train", "val", *splits)}


def _as_values(splits: Splits) -> dict[str, Any]:
    return {key: list(paths) if paths[1:] else paths[0] for key, paths in splits.items()}


def _as_yaml(values: dict[str, Any]) -> bytes:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True).encode()
