"""Write a detection set anew, as COCO, YOLO or Pascal VOC."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from cleanlab_lite.data.readers.detection.voc import CORNERS
from cleanlab_lite.data.samples import as_text, is_held_out, split_kind
from cleanlab_lite.report.export.boxes import CleanedBoxes
from cleanlab_lite.report.export.items import Names, safe_name
from cleanlab_lite.report.text import printable


@dataclass(frozen=True)
class _Written:
    """A picture in its new place. `boxes` are class numbers with corners in upright pixels."""

    path: Path
    split: str
    size: tuple[int, int]
    boxes: list[tuple[int, list[float], bool]]


def convert(cleaned: CleanedBoxes, form: str, folder: Path) -> None:
    """Names are unique without their extensions, since files of boxes are named after them."""
    pattern = {"coco": "{}", "yolo": "{}/images", "voc": "JPEGImages"}[form]
    names, written, boxes = Names(), [], cleaned.boxes
    number_of = {name: number for number, name in enumerate(cleaned.classes)}
    for number, data in cleaned.picture_files():
        picture, header = cleaned.layout.pictures[number], boxes.headers[number]
        if header is None:
            continue
        split, name = safe_name(picture.split or "train"), Path(as_text(picture.place[-1]))
        path = names.new(folder / pattern.format(split), name.stem)
        path = path.with_name(path.name + name.suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        written.append(_Written(path, split, header.upright_size, []))
        for row, (box, label, stays) in zip(
            cleaned.rows_of(number), cleaned.boxes_of(number), strict=False
        ):
            if stays and label and (shares := boxes.shares[row]):
                corners = np.multiply(shares, header.upright_size * 2).round(3).tolist()
                written[-1].boxes.append((number_of[label], corners, box.is_crowd))
    {"coco": _coco, "yolo": _yolo, "voc": _voc}[form](written, cleaned.classes, folder)
    cleaned.warnings.append(
        "Only boxes and classes are converted. Masks, polygons and attributes stay in the source."
    )


def _coco(written: list[_Written], classes: list[str], folder: Path) -> None:
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, start=1)]
    documents: dict[str, Any] = defaultdict(lambda: {"info": {}, "images": [], "annotations": []})
    for image_id, each in enumerate(written, start=1):
        images, annotations = (documents[each.split][key] for key in ("images", "annotations"))
        size = dict(zip(("width", "height"), each.size, strict=True))
        images.append({"id": image_id, "file_name": each.path.name, **size})
        for number, (x0, y0, x1, y1), is_crowd in each.boxes:
            bbox = [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)]
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": number + 1}
            annotations.append(
                ids | {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": int(is_crowd)}
            )
    for split, document in documents.items():
        text = json.dumps(document | {"categories": categories})
        (folder / split / "_annotations.coco.json").write_text(text)


def _yolo(written: list[_Written], classes: list[str], folder: Path) -> None:
    config: dict[str, Any] = defaultdict(list)
    for each in written:
        lines = []
        for number, corners, _ in each.boxes:
            start, end = np.reshape(corners, (2, 2)) / each.size
            values = (*(start + end) / 2, *(end - start))
            lines.append(f"{number} {' '.join(f'{value:.6f}' for value in values)}\n")
        (folder / each.split / "labels").mkdir(exist_ok=True)
        (folder / each.split / "labels" / f"{each.path.stem}.txt").write_text("".join(lines))
    for split in sorted({each.split for each in written}):
        kind = split_kind(split) or ("test" if is_held_out(split) else "train")
        config[kind.replace("validation", "val")].append(f"{split}/images")
    config = {key: paths if paths[1:] else paths[0] for key, paths in config.items()}
    text = yaml.safe_dump(config | {"nc": len(classes), "names": classes}, sort_keys=False)
    (folder / "data.yaml").write_text(text)


def _voc(written: list[_Written], classes: list[str], folder: Path) -> None:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = printable(str(value))

    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for each in written:
        root = ElementTree.Element("annotation")
        add(root, folder="JPEGImages", filename=each.path.name)
        add(ElementTree.SubElement(root, "size"), width=each.size[0], height=each.size[1], depth=3)
        for number, corners, is_crowd in each.boxes:
            element = ElementTree.SubElement(root, "object")
            add(element, name=classes[number], difficult=int(is_crowd))
            # Whole pixels, since most readers of the format take nothing else.
            x0, y0, x1, y1 = map(round, corners)
            whole = (x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))
            add(ElementTree.SubElement(element, "bndbox"), **dict(zip(CORNERS, whole, strict=True)))
        ElementTree.indent(root)
        (folder / "Annotations" / f"{each.path.stem}.xml").write_bytes(ElementTree.tostring(root))
        with (folder / f"ImageSets/Main/{each.split}.txt").open("a", encoding="utf-8") as listed:
            listed.write(f"{each.path.stem}\n")
