"""One COCO file, whose values may have any type."""

import json
import re
from pathlib import Path
from typing import Any

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.reader import start_of
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.images.sources.files import read_file

Record = dict[str, Any]


def json_files(request: ReadRequest) -> list[Path]:
    """Those that are no image's sidecar, the outermost first."""
    root = request.source.data
    if not request.is_folder:
        return [root] if root.suffix.lower() == ".json" else []
    images = {(*place[:-1], stem(place)) for place in request.files.images}
    own = [p for p in request.files.with_suffix(".json") if (*p[:-1], stem(p)) not in images]
    return [root.joinpath(*place) for place in sorted(own, key=len) if images]


def is_panoptic(path: Path) -> bool:
    is_object = re.match(rb"[^\[\w]*\{", start_of(path))
    return bool(is_object) and b'"segments_info"' in read_file(path)


def load(path: Path) -> Record:
    try:
        document = json.loads(read_file(path))
        if all(isinstance(document[key], list) for key in ("images", "annotations", "categories")):
            return document
        raise TypeError("images, annotations and categories must be lists")
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not valid COCO JSON ({error}). Export it again.") from None


def category_names(document: Record) -> dict[str, str]:
    """Each category's name, by its id as text."""
    categories = map(as_record, document["categories"])
    return {id_of(each, "id"): str(each.get("name") or each.get("id")) for each in categories}


def bad_ids(annotations: list[Any]) -> list[Record]:
    """The annotations that have no id, or an earlier one's."""
    records = [each for each in annotations if isinstance(each, dict)]
    first = {id_of(each, "id"): each for each in reversed(records)}
    return [x for x in records if x.get("id") is None or first[id_of(x, "id")] is not x]


def as_record(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def id_of(record: Record, key: str) -> str:
    return str(record.get(key)).removesuffix(".0")
