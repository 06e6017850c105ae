"""COCO: JSON files that list images, categories, and annotations with a `bbox`."""

import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import SetFiles, numbers, start_of, stem
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Edits
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.split_names import split_in, splits_in
from cleanlab_lite.images.sources.archives import Place, safe_place
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.samples import Samples

_MAX_TRIED = 200  # How many JSON files are opened to recognise a set. Chosen by judgement.


def recognises(request: ReadRequest) -> bool:
    return reader.may_have_boxes(request) and any(map(_has_boxes, _candidates(request)))


def read(request: ReadRequest) -> Samples:
    """`instances` files are preferred: those of keypoints or panoptic segments repeat them."""
    files = SetFiles.of(request)
    paths = [path for path in _candidates(request) if _has_boxes(path, or_none=True)]
    paths = [path for path in paths if "instances" in path.name] or paths
    images, classes = list[AnnotatedImage](), dict[str, None]()
    places = [path.absolute().relative_to(files.root.absolute()).parts for path in paths]
    for path, place, split in zip(paths, places, splits_in(places), strict=True):
        document = _load(path)
        names = _category_names(document)
        classes |= dict.fromkeys(names.values())
        own = _images(document, names, place, split, files)
        listed = {image.place for image in own if image.entry is not None}
        if twice := listed.intersection(image.place for image in images):
            other = next(image.file or () for image in images if image.place in twice)
            raise InputError(
                f"{path} and {files.root.joinpath(*other)} both list {'/'.join(min(twice))}. "
                "Give the one file to scan as DATA."
            )
        images += own
    return reader.box_samples(
        "COCO", DetectionLayout(files.root, [*classes], images, []), files, request
    )


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, folder = CleanedBoxes(cleaned, target), target.folder
    written, classes = boxes.convert("{}"), boxes.classes
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, start=1)]
    documents: dict[str, Any] = defaultdict(lambda: {"info": {}, "images": [], "annotations": []})
    for image_id, each in enumerate(written, start=1):
        images, annotations = (documents[each.split][key] for key in ("images", "annotations"))
        size = dict(zip(("width", "height"), each.size, strict=True))
        images.append({"id": image_id, "file_name": each.path.name, **size})
        for number, (x0, y0, x1, y1), is_crowd in each.boxes:
            bbox = [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)]
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": number + 1}
            area = bbox[2] * bbox[3]
            annotations.append(ids | {"bbox": bbox, "area": area, "iscrowd": int(is_crowd)})
    for split, document in documents.items():
        text = json.dumps(document | {"categories": categories})
        (folder / split / "_annotations.coco.json").write_text(text)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    boxes = CleanedBoxes(cleaned, target)
    boxes.rewrite(partial(_edit, boxes), shared_files=True)


def _edit(boxes: CleanedBoxes, path: Path, edits: Edits) -> bytes:
    file = path.relative_to(boxes.layout.root).parts
    lost = {each.entry for each in boxes.gone if each.file == file}
    document = _load(path)
    categories, names = document["categories"], _category_names(document)
    ids = {names[_id_of(each, "id")]: each["id"] for each in categories[::-1] if "id" in each}
    for name in (name for name in boxes.classes if name not in ids and name in edits.values()):
        ids[name] = max((each for each in ids.values() if isinstance(each, int)), default=0) + 1
        categories.append({"id": ids[name], "name": name})
    document["images"] = [each for n, each in enumerate(document["images"]) if n not in lost]
    document["annotations"] = [
        each | {"category_id": ids[label]} if (label := edits.get(entry)) else each
        for entry, each in enumerate(document["annotations"])
        if entry not in edits or edits[entry]
    ]
    return json.dumps(document).encode()


def _load(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_file(path))
        if all(isinstance(document[key], list) for key in ("images", "annotations", "categories")):
            return document
        raise TypeError("images, annotations and categories must be lists")
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not valid COCO JSON ({error}). Export it again.") from None


def _category_names(document: dict[str, Any]) -> dict[str, str]:
    """Each category's name, by its id as text."""
    categories = map(_record, document["categories"])
    return {_id_of(each, "id"): str(each.get("name") or each.get("id")) for each in categories}


def _candidates(request: ReadRequest) -> list[Path]:
    root = request.source.data
    if not request.is_folder:
        return [root] if root.suffix.lower() == ".json" else []
    images = {(*place[:-1], stem(place)) for place in request.files.images}
    own = [p for p in request.files.with_suffix(".json") if (*p[:-1], stem(p)) not in images]
    return [root.joinpath(*place) for place in sorted(own, key=len)[:_MAX_TRIED] if images]


def _has_boxes(path: Path, or_none: bool = False) -> bool:
    if not re.match(rb"[^\[\w]*\{", start_of(path)):
        return False
    content = read_file(path)
    keys = (b'"images"', b'"annotations"', b'"categories"')
    is_empty = or_none and bool(re.search(rb'"annotations"\s*:\s*\[\s*\]', content))
    return all(key in content for key in keys) and (is_empty or b'"bbox"' in content)


def _images(
    document: dict[str, Any], names: dict[str, str], file: Place, split: str | None, files: SetFiles
) -> list[AnnotatedImage]:
    images, by_id = [], dict[str, AnnotatedImage]()
    for entry, record in enumerate(map(_record, document["images"])):
        name = str(record.get("file_name") or f"image {record.get('id')}")
        place = files.find_image(name, file) or (*file[:-1], *safe_place(name))
        size = reader.declared_size(record.get("width"), record.get("height"))
        images.append(AnnotatedImage(place, file, split or split_in(place[:-1]), [], size, entry))
        if by_id.setdefault(_id_of(record, "id"), images[-1]) is not images[-1]:
            images[-1].problem = f"an earlier image has its id, {record.get('id')}"
    for entry, annotation in enumerate(map(_record, document["annotations"])):
        if (wanted := _id_of(annotation, "image_id")) not in by_id:
            by_id[wanted] = AnnotatedImage((*file, *safe_place(f"image {wanted}")), file, split)
            images.append(by_id[wanted])
        by_id[wanted].boxes.append(_box(entry, annotation, names))
    return images


def _box(entry: int, annotation: dict[str, Any], names: dict[str, str]) -> Box:
    label, bbox = names.get(_id_of(annotation, "category_id")), annotation.get("bbox")
    if not isinstance(bbox, list) or len(values := numbers(bbox) or []) != 4:
        return Box(entry, label, None, "does not parse: its bbox is not four numbers")
    x, y, width, height = values
    unknown = None if label else f"has the unknown class number {annotation.get('category_id')}"
    return Box(entry, label, (x, y, x + width, y + height), unknown, annotation.get("iscrowd") == 1)


def _record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _id_of(record: dict[str, Any], key: str) -> str:
    return str(record.get(key)).removesuffix(".0")


FORMAT = Format("coco", recognises, read, write, rewrite, holds=(Box,))
