"""COCO: JSON files that list images, categories, and annotations with a `bbox`."""

import json
import re
from pathlib import Path
from typing import Any

from cleanlab_lite.data.archives import Place, safe_place
from cleanlab_lite.data.boxes.annotations import (
    Box,
    DetectionLayout,
    Picture,
    declared_size,
    numbers,
)
from cleanlab_lite.data.files import read_file
from cleanlab_lite.data.readers.base import ReadRequest
from cleanlab_lite.data.readers.detection.files import SetFiles, start_of, stem, with_suffix
from cleanlab_lite.data.readers.split_names import split_in, splits_in
from cleanlab_lite.errors import InputError

_MAX_TRIED = 200


def recognises(request: ReadRequest) -> bool:
    return any(map(_has_boxes, _candidates(request)))


def read(request: ReadRequest, files: SetFiles) -> DetectionLayout:
    """Files of keypoints or of panoptic segments repeat the boxes of the `instances` files."""
    paths = [path for path in _candidates(request) if _has_boxes(path, or_none=True)]
    paths = [path for path in paths if "instances" in path.name] or paths
    pictures, classes = list[Picture](), dict[str, None]()
    places = [path.absolute().relative_to(files.root.absolute()).parts for path in paths]
    for path, place, split in zip(paths, places, splits_in(places), strict=True):
        document = load(path)
        names = category_names(document)
        classes |= dict.fromkeys(names.values())
        own = _pictures(document, names, place, split, files)
        if twice := {p.place for p in own if p.entry is not None} & {p.place for p in pictures}:
            other = next(p.file or () for p in pictures if p.place in twice)
            raise InputError(
                f"{path} and {files.root.joinpath(*other)} both list {'/'.join(min(twice))}. "
                "Give the one file to scan as DATA."
            )
        pictures += own
    return DetectionLayout("coco", files.root, list(classes), pictures, [])


def load(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_file(path))
        if all(isinstance(document[key], list) for key in ("images", "annotations", "categories")):
            return document
        raise TypeError("images, annotations and categories must be lists")
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not valid COCO JSON ({error}). Export it again.") from None


def category_names(document: dict[str, Any]) -> dict[str, str]:
    """By the text of their ids."""
    categories = map(_record, document["categories"])
    return {id_of(each, "id"): str(each.get("name") or each.get("id")) for each in categories}


def _candidates(request: ReadRequest) -> list[Path]:
    root = request.source.data
    if not request.is_folder:
        return [root] if root.suffix.lower() == ".json" else []
    pictures = {(*place[:-1], stem(place)) for place in request.files.images}
    own = [p for p in with_suffix(request.files, ".json") if (*p[:-1], stem(p)) not in pictures]
    return [root.joinpath(*place) for place in sorted(own, key=len)[:_MAX_TRIED] if pictures]


def _has_boxes(path: Path, or_none: bool = False) -> bool:
    if not re.match(rb"[^\[\w]*\{", start_of(path)):
        return False
    content = read_file(path)
    keys = (b'"images"', b'"annotations"', b'"categories"')
    empty = or_none and re.search(rb'"annotations"\s*:\s*\[\s*\]', content)
    return all(key in content for key in keys) and bool(empty or b'"bbox"' in content)


def _pictures(
    document: dict[str, Any], names: dict[str, str], file: Place, split: str | None, files: SetFiles
) -> list[Picture]:
    pictures, by_id = [], dict[str, Picture]()
    for entry, image in enumerate(map(_record, document["images"])):
        name = str(image.get("file_name") or f"image {image.get('id')}")
        place = files.picture(name, file) or (*file[:-1], *safe_place(name))
        size = declared_size(image.get("width"), image.get("height"))
        pictures.append(Picture(place, file, split or split_in(place[:-1]), [], size, entry))
        if by_id.setdefault(id_of(image, "id"), pictures[-1]) is not pictures[-1]:
            pictures[-1].problem = f"an earlier image has its id, {image.get('id')}"
    for entry, annotation in enumerate(map(_record, document["annotations"])):
        if (wanted := id_of(annotation, "image_id")) not in by_id:
            by_id[wanted] = Picture((*file, *safe_place(f"image {wanted}")), file, split)
            pictures.append(by_id[wanted])
        by_id[wanted].boxes.append(_box(entry, annotation, names))
    return pictures


def _box(entry: int, annotation: dict[str, Any], names: dict[str, str]) -> Box:
    label, bbox = names.get(id_of(annotation, "category_id")), annotation.get("bbox")
    if not isinstance(bbox, list) or len(values := numbers(bbox) or []) != 4:
        return Box(entry, label, None, "does not parse: its bbox is not four numbers")
    x, y, width, height = values
    unknown = None if label else f"has the unknown class number {annotation.get('category_id')}"
    return Box(entry, label, (x, y, x + width, y + height), unknown, annotation.get("iscrowd") == 1)


def _record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def id_of(record: dict[str, Any], key: str) -> str:
    return str(record.get(key)).removesuffix(".0")
