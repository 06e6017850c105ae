"""Write a detection set again. A file in which nothing changes keeps its bytes."""

import json
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import yaml

from cleanlab_lite.data.archives import Place
from cleanlab_lite.data.boxes.annotations import DetectionLayout, Picture
from cleanlab_lite.data.files import read_file
from cleanlab_lite.data.readers.detection import coco, voc, yolo
from cleanlab_lite.data.readers.detection.files import stem
from cleanlab_lite.data.samples import split_kind
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.export.boxes import CleanedBoxes
from cleanlab_lite.report.export.source.files import copy_others

Edits = dict[int, str | None]
"""For the entries of a file that change: the new class, or None to drop it."""


def rewrite_detection(cleaned: CleanedBoxes, folder: Path) -> None:
    layout, edits = cleaned.layout, defaultdict[Place, Edits](dict)
    for number, picture in enumerate(layout.pictures):
        for box, label, stays in cleaned.boxes_of(number):
            if picture.file and (label != box.label or not stays):
                edits[picture.file][box.entry] = label if stays else None
    gone = [p for n, p in enumerate(layout.pictures) if n not in cleaned.pictures]
    for number, data in cleaned.picture_files():
        _write(folder, layout.pictures[number].place, data)
    kept = (
        layout.pictures
        if layout.format == "coco"
        else [layout.pictures[n] for n in cleaned.pictures]
    )
    numbers = _write_classes(cleaned, folder) if layout.format == "yolo" else {}
    for place in {picture.file for picture in kept if picture.file}:
        path, own = layout.root.joinpath(*place), edits[place]
        lost = {p.entry for p in gone if p.file == place} if layout.format == "coco" else set()
        if not own and not lost:
            _write(folder, place, read_file(path))
        elif layout.format == "coco":
            _write(folder, place, _coco(path, own, lost, cleaned.classes))
        else:
            _write(folder, place, _yolo(path, own, numbers) if numbers else _voc(path, own))
    others = (layout.root.joinpath(*place) for place in layout.others)
    cleaned.warnings.extend(
        copy_others(others, layout.root, folder, bool(gone or any(edits.values())))
    )
    _update_lists(layout, gone, folder)


def _write(folder: Path, place: Place, content: bytes) -> None:
    folder.joinpath(*place).parent.mkdir(parents=True, exist_ok=True)
    folder.joinpath(*place).write_bytes(content)


def _coco(path: Path, edits: Edits, lost: set[int | None], classes: list[str]) -> bytes:
    document = coco.load(path)
    categories, names = document["categories"], coco.category_names(document)
    ids = {names[coco.id_of(each, "id")]: each["id"] for each in categories[::-1] if "id" in each}
    for name in (name for name in classes if name not in ids and name in edits.values()):
        ids[name] = max((each for each in ids.values() if isinstance(each, int)), default=0) + 1
        categories.append({"id": ids[name], "name": name})
    document["images"] = [each for n, each in enumerate(document["images"]) if n not in lost]
    document["annotations"] = [
        each | {"category_id": ids[label]} if (label := edits.get(entry)) else each
        for entry, each in enumerate(document["annotations"])
        if edits.get(entry, True)
    ]
    return json.dumps(document).encode()


def _yolo(path: Path, edits: Edits, numbers: dict[str, int]) -> bytes:
    lines = (
        re.sub(r"\S+", str(numbers[label]), line, count=1) if (label := edits.get(entry)) else line
        for entry, line in enumerate(yolo.lines_of(path))
        if edits.get(entry, True)
    )
    return "".join(lines).encode(errors="surrogateescape")


def _voc(path: Path, edits: Edits) -> bytes:
    root = voc.load(path)
    for entry, element in enumerate(root.findall("object")):
        if label := edits.get(entry):
            name = element.find("name")
            (ElementTree.SubElement(element, "name") if name is None else name).text = label
        elif entry in edits:
            root.remove(element)
    return ElementTree.tostring(root, encoding="utf-8")


def _write_classes(cleaned: CleanedBoxes, folder: Path) -> dict[str, int]:
    """Write YOLO's list of classes, with any new ones at its end, and give each class's number."""
    layout = cleaned.layout
    numbers = yolo.class_numbers(layout.root, layout)
    new = [name for name in cleaned.classes if name not in numbers]
    numbers |= {name: n for n, name in enumerate(new, start=max(numbers.values()) + 1)}
    if not layout.class_file:
        if new:
            raise InputError(
                f"The set has no list of classes for '{new[0]}'. Use another --format."
            )
        return numbers
    content = read_file(layout.root.joinpath(*layout.class_file))
    if new and layout.class_file[-1].lower().endswith(yolo.YAML):
        config, names = yaml.safe_load(content), {n: name for name, n in numbers.items()}
        config["names"] = names if isinstance(config["names"], dict) else [*layout.classes, *new]
        config |= {"nc": len(config["names"])} if "nc" in config else {}
        content = yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode()
    elif new:
        content = b"\n".join([content.rstrip(), *(name.encode() for name in new), b""])
    _write(folder, layout.class_file, content)
    return numbers


def _update_lists(layout: DetectionLayout, gone: list[Picture], folder: Path) -> None:
    """Take the pictures that are gone out of lists such as train.txt."""
    endings = {"/".join(picture.place[-2:]) for picture in gone}
    stems = {stem(picture.place) for picture in gone}
    for place in layout.others if gone else ():
        if place[-1].endswith(".txt") and ("ImageSets" in place or split_kind(stem(place))):
            path = folder.joinpath(*place)
            lines = [
                line
                for line in yolo.lines_of(path)
                if "/".join(line.strip().replace("\\", "/").split("/")[-2:]) not in endings
                and stems.isdisjoint(line.split()[:1])
            ]
            path.write_bytes("".join(lines).encode(errors="surrogateescape"))
