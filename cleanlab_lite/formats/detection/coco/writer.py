"""Write a detection set as COCO."""

import json
import os
from collections import Counter, defaultdict
from itertools import count
from typing import Any

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.coco.document import (
    Record,
    as_record,
    bad_ids,
    category_names,
    id_of,
    load,
)
from cleanlab_lite.formats.detection.layout import AnnotatedImage
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Drawn, Edits
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.images.sources.members import Place

_FILE = "_annotations.coco.json"


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, folder = CleanedBoxes(cleaned, target), target.folder
    written, classes = boxes.convert("{}"), boxes.classes
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, start=1)]
    documents: dict[str, Any] = defaultdict(lambda: {"info": {}, "images": [], "annotations": []})
    box_ids = count(1)
    for image_id, each in enumerate(written, start=1):
        images, annotations = (documents[each.split][key] for key in ("images", "annotations"))
        size = dict(zip(("width", "height"), each.size, strict=True))
        images.append({"id": image_id, "file_name": each.path.name, **size})
        for number, (x0, y0, x1, y1), is_crowd in each.boxes:
            bbox = [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)]
            ids = {"id": next(box_ids), "image_id": image_id, "category_id": number + 1}
            area = bbox[2] * bbox[3]
            annotations.append(ids | {"bbox": bbox, "area": area, "iscrowd": int(is_crowd)})
    for split, document in documents.items():
        text = json.dumps(document | {"categories": categories})
        (folder / split / _FILE).write_text(text)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """A file in which nothing changes keeps its bytes. A new class has one id in all files."""
    boxes = CleanedBoxes(cleaned, target)
    root, lost = boxes.layout.root, defaultdict(set)
    for image in boxes.gone:
        lost[image.file].add(image.entry)
    images_of = defaultdict(list)
    for image in (image for image in boxes.layout.images if image.file):
        images_of[image.file or ()].append(image)
    documents = {place: load(root.joinpath(*place)) for place in images_of}
    usual = _category_ids([*documents.values()])
    taken = (as_record(each).get("id") for own in documents.values() for each in own["categories"])
    first = max((each for each in taken if isinstance(each, int)), default=0) + 1
    new = dict(zip((name for name in boxes.classes if name not in usual), count(first)))

    def edit(place: Place, edits: Edits) -> bytes:
        document = documents[place]
        moved = _repoint(document, images_of[place], place)
        drawn = boxes.drawn_in[place]
        if not (edits or drawn or lost[place] or new or moved or bad_ids(document["annotations"])):
            return read_file(root.joinpath(*place))
        ids, used = _category_ids([document]), set(category_names(document))
        needed = (*new, *filter(None, edits.values()), *(each.label for _, each in drawn))
        for name in needed:
            if name not in ids:
                spare = (each for each in count(first + len(new)) if str(each) not in used)
                wanted = (usual | new)[name]
                ids[name] = next(spare) if str(wanted) in used else wanted
                used.add(str(ids[name]))
                document["categories"].append({"id": ids[name], "name": name})
        for image, each in drawn:
            image_id = as_record(document["images"][image.entry]).get("id")
            _draw(document, each, {"image_id": image_id, "category_id": ids[each.label]}, boxes)
        document["images"] = [x for n, x in enumerate(document["images"]) if n not in lost[place]]
        document["annotations"] = kept = [
            each | {"category_id": ids[label]} if (label := edits.get(entry)) else each
            for entry, each in enumerate(document["annotations"])
            if entry not in edits or edits[entry]
        ]
        highest = max((n for x in kept if isinstance(n := as_record(x).get("id"), int)), default=0)
        for number, annotation in enumerate(bad_ids(kept), start=highest + 1):
            annotation["id"] = number
        return json.dumps(document).encode()

    boxes.rewrite(edit, shared_files=True)


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """A folder and a file for each split. Records keep all their keys, and get new ids."""
    boxes = CleanedBoxes(cleaned, target)
    files = dict.fromkeys(image.file for image in boxes.layout.images if image.file)
    sources = {place: load(boxes.layout.root.joinpath(*place)) for place in files}
    categories = _categories([*sources.values()], boxes.classes)
    edits = boxes.edits(of_gone_images=False)
    first, box_ids, documents = next(iter(sources.values())), count(1), dict[str, Record]()
    for image_id, (number, path, split) in enumerate(boxes.place_images("{}"), start=1):
        image = boxes.layout.images[number]
        empty: Record = {"images": [], "annotations": []}
        document = documents.setdefault(
            split, first | empty | {"categories": [*categories.values()]}
        )
        source = sources.get(image.file or (), first)
        record = {} if image.entry is None else as_record(source["images"][image.entry])
        size = dict(zip(("width", "height"), boxes.size_of(number), strict=True))
        document["images"].append(size | record | {"id": image_id, "file_name": path.name})
        labels = {x.entry: edits[image.file].get(x.entry, x.label) for x in image.boxes}
        for each in boxes.drawn.get(number, ()):
            labels[_draw(source, each, {}, boxes)] = each.label
        for entry, label in labels.items():
            if label:
                ids = {"id": next(box_ids), "image_id": image_id}
                ids["category_id"] = categories[label]["id"]
                document["annotations"].append(as_record(source["annotations"][entry]) | ids)
    for split, document in documents.items():
        boxes.write((split, _FILE), json.dumps(document).encode())
    boxes.copy_top_files()


def _draw(document: Record, drawn: Drawn, ids: Record, boxes: CleanedBoxes) -> int:
    """Move a box, or add one with these `ids` and no id of its own yet. Returns its entry."""
    annotations, (x0, y0, x1, y1) = document["annotations"], drawn.corners
    bbox = [round(each, 6) for each in (x0, y0, x1 - x0, y1 - y0)]
    entry = len(annotations) if drawn.entry is None else drawn.entry
    if drawn.entry is None:
        model = as_record(annotations[0]) if annotations else {}
        annotations.append(ids | {"iscrowd": 0} | _further_keys(model))
        if annotations[entry].get("segmentation"):
            annotations[entry]["segmentation"] = [[x0, y0, x1, y0, x1, y1, x0, y1]]
            boxes.warn_of_rectangles()
    has_own_area = drawn.entry is not None and annotations[entry].get("segmentation")
    annotations[entry] |= {"bbox": bbox} | ({} if has_own_area else {"area": bbox[2] * bbox[3]})
    return entry


def _further_keys(model: Record) -> Record:
    """A loader that finds a mask or keypoints in one annotation expects them in all."""
    further = Record()
    if "segmentation" in model:
        further["segmentation"] = model["segmentation"] or []
    if isinstance(keypoints := model.get("keypoints"), list):
        further |= {"keypoints": [0] * len(keypoints), "num_keypoints": 0}
    return further


def _categories(documents: list[Record], classes: list[str]) -> dict[str, Record]:
    """Each class's record. The ids stay, unless the files number their classes differently."""
    ids, records = _category_ids(documents), dict[str, Record]()
    for document in documents:
        names = category_names(document)
        for each in map(as_record, document["categories"]):
            if (name := names[id_of(each, "id")]) in ids and each.get("id") == ids[name]:
                records[name] = each
    numbers = {each["id"] for each in records.values() if isinstance(each["id"], int)}
    if len(numbers) < len(records):
        records = {name: each | {"id": n} for n, (name, each) in enumerate(records.items(), 1)}
    free = count(max((each["id"] for each in records.values()), default=0) + 1)
    return records | {name: {"id": next(free), "name": name} for name in classes if name not in ids}


def _repoint(document: Record, images: list[AnnotatedImage], file: Place) -> bool:
    """Make the absolute names that lead to the source's images relative. Says if there were any."""
    records = [(as_record(document["images"][x.entry]), x) for x in images if x.entry is not None]
    names = ((record, image, str(record.get("file_name"))) for record, image in records)
    stale = [(r, x) for r, x, name in names if os.path.isabs(name) and os.path.lexists(name)]  # noqa: PTH117
    for record, image in stale:
        start = len(file) - 1 if image.place[: len(file) - 1] == file[:-1] else 0
        record["file_name"] = "/".join(image.place[start:])
    return bool(stale)


def _category_ids(documents: list[Record]) -> dict[str, Any]:
    """Each class's id. Of several, it is the one that most of its boxes have, or else the last.

    Roboflow adds a first category that has no boxes, and that may be named like a class.
    """
    found = list[tuple[int, str, Any]]()
    for document in documents:
        uses = Counter(id_of(as_record(each), "category_id") for each in document["annotations"])
        names = category_names(document)
        for each in (each for each in map(as_record, document["categories"]) if "id" in each):
            found.append((uses[id_of(each, "id")], names[id_of(each, "id")], each["id"]))
    return {name: number for _, name, number in sorted(found, key=lambda each: each[0])}
