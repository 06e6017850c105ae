"""Read a detector's output: COCO results, or a folder of YOLO files with confidences."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cleanlab_lite.annotations import Corners
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.coco.document import Record, as_record, id_of
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.reader import MAX_SHARE, around, from_centre, lines_of, numbers
from cleanlab_lite.formats.listing import open_source
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.progress import SILENT

_NAME_LISTS = ("classes.txt", "labels.txt")


class Detection(NamedTuple):
    class_id: str
    corners: Corners
    score: float


@dataclass
class Detections:
    """`of_image` has those of each image, by its id or its file's name, as the output has it."""

    is_yolo: bool
    """If so, the images go by name, and the corners are shares of them."""
    of_image: dict[str, list[Detection]] = field(default_factory=dict)
    file_names: dict[str, str] = field(default_factory=dict)
    class_names: dict[str, str] = field(default_factory=dict)
    """Both are by id, as far as the output has them."""


def read_detections(given: Path, has_keypoints: bool) -> Detections:
    if not given.exists():
        raise InputError(
            f"There is no {given}. --predictions takes a JSON file of COCO results, or a folder "
            "of YOLO files with confidences."
        )
    path, files = open_source(given, None, SILENT)
    if files is None:
        found = _read_coco(path)
    else:
        texts = files.with_suffix(".txt")
        found = Detections(is_yolo=True)
        for place in texts:
            if place[-1] in _NAME_LISTS:
                names = (line.strip() for line in lines_of(path.joinpath(*place)))
                found.class_names = {str(n): x for n, x in enumerate(filter(None, names))}
            else:
                name = place_text((*place[:-1], stem(place)))
                found.of_image[name] = _read_yolo(path.joinpath(*place), has_keypoints)
    if not any(found.of_image.values()):
        raise InputError(
            f"{given} holds no predictions. Give a JSON file of COCO results, or a folder with a "
            ".txt file for each image."
        )
    return found


def _read_yolo(path: Path, has_keypoints: bool) -> list[Detection]:
    """A line has a class, a box or a polygon or a box with keypoints, and then a confidence."""
    found = []
    for number, line in enumerate(lines_of(path), start=1):
        if not line.strip():
            continue
        cells = numbers(line.split()) or []
        if len(cells) < 6 or not cells[0].is_integer() or not 0 <= cells[-1] <= 1:
            raise InputError(
                f"Line {number} of {path} is not a class, a box and a confidence. Ultralytics "
                "writes confidences with save_conf=True."
            )
        class_id, *values, score = cells
        if max(values[:4]) > 2 * MAX_SHARE:
            raise InputError(
                f"Line {number} of {path} is in pixels. YOLO files have shares of the image."
            )
        is_polygon = len(values) > 4 and len(values) % 2 == 0 and not has_keypoints
        corners = around(values) if is_polygon else from_centre(*values[:4])
        found.append(Detection(str(int(class_id)), corners, score))
    return found


def _read_coco(path: Path) -> Detections:
    """A list of results, or a whole COCO file whose annotations have scores."""
    try:
        stored = json.loads(read_file(path))
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). --predictions takes COCO results, or a folder of "
            "YOLO files."
        ) from None
    document = stored if isinstance(stored, dict) else {"annotations": stored}
    found = Detections(is_yolo=False)
    for each in _records(document, "images"):
        found.of_image[id_of(each, "id")] = []
        found.file_names |= _named(each, "id", "file_name")
    for each in _records(document, "categories"):
        found.class_names |= _named(each, "id", "name")
    for number, each in enumerate(_records(document, "annotations"), start=1):
        box = numbers(each["bbox"]) if isinstance(each.get("bbox"), list) else None
        [score] = numbers([each.get("score", each.get("confidence"))]) or [-1]
        if not (
            box and len(box) == 4 and 0 <= score <= 1 and {"image_id", "category_id"} <= {*each}
        ):
            raise InputError(
                f"Result {number} of {path} needs an image_id, a category_id, a bbox of four "
                "numbers, and a score from 0 to 1."
            )
        x, y, width, height = box
        own = Detection(id_of(each, "category_id"), (x, y, x + width, y + height), score)
        found.of_image.setdefault(id_of(each, "image_id"), []).append(own)
        found.file_names |= _named(each, "image_id", "file_name")
        found.class_names |= _named(each, "category_id", "category_name")
    return found


def _records(document: Record, key: str) -> list[Record]:
    return [*map(as_record, document[key])] if isinstance(document.get(key), list) else []


def _named(record: Record, id_key: str, name_key: str) -> dict[str, str]:
    return {id_of(record, id_key): str(record[name_key])} if record.get(name_key) else {}
