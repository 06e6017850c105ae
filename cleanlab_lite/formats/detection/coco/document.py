"""One COCO file, whose values may have any type."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.reader import MAX_TRIED, start_of
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.images.sources.files import read_file

Record = dict[str, Any]
Kind = Literal["boxes", "empty", "panoptic"]


def has_file(request: ReadRequest, kind: Kind) -> bool:
    return any(request.once(_kind, path) == kind for path in _json_files(request)[:MAX_TRIED])


def files_of(request: ReadRequest, *kinds: Kind) -> list[Path]:
    return [path for path in _json_files(request) if request.once(_kind, path) in kinds]


def _json_files(request: ReadRequest) -> list[Path]:
    """Those that are no image's sidecar, the outermost first."""
    root = request.source.data
    if not request.is_folder:
        return [root] if root.suffix.lower() == ".json" else []
    images = {(*place[:-1], stem(place)) for place in request.files.images}
    own = [p for p in request.files.with_suffix(".json") if (*p[:-1], stem(p)) not in images]
    return [root.joinpath(*place) for place in sorted(own, key=len) if images]


def _kind(path: Path) -> Kind | None:
    """Tell a COCO file by its keys, without parsing it. None for any other JSON file."""
    if not re.match(rb"[^\[\w]*\{", start_of(path)):
        return None
    content = read_file(path)
    if b'"segments_info"' in content:
        return "panoptic"
    if not all(key in content for key in (b'"images"', b'"annotations"', b'"categories"')):
        return None
    if b'"bbox"' in content or b'"segmentation"' in content:
        return "boxes"
    return "empty" if re.search(rb'"annotations"\s*:\s*\[\s*\]', content) else None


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
