"""Suspects as Label Studio tasks, with the labelling config that goes with them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from cleanlab_lite.data.boxes.crops import DECODE_SIDE, Boxes
from cleanlab_lite.data.boxes.drawing import draw_box
from cleanlab_lite.data.decode import decode
from cleanlab_lite.data.thumbnails import as_jpeg, data_uri
from cleanlab_lite.errors import listing
from cleanlab_lite.report.export.items import CleanedSet
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.text import printable

MAX_FILE_BYTES = 200_000_000

_SIDE = 512
_FIELDS = ("id", "sha256", "label", "inlier_prob", "detail")
_CORPUS_CHOICES = ["keep", "drop"]


def write_tasks(suspects: CleanedSet, report: Report, path: Path) -> None:
    """Worst first. The pictures are inside the file, so Label Studio needs no storage set up."""
    tasks: list[dict[str, Any]] = []
    for row, image in _pictures(suspects):
        suggested, score = report.texts("suggested_label")[row], report.texts("suggested_prob")[row]
        data = {name: report.shared.texts(name)[row] for name in _FIELDS}
        data["sample_id"] = data["id"]  # Label Studio's flat exports overwrite `id`.
        data["image"] = data_uri(as_jpeg(image, _SIDE, quality=85))
        result = {"from_name": "choice", "to_name": "image", "type": "choices"}
        prediction = {
            "model_version": "ilfb",
            "score": score if suggested else 1 - data["inlier_prob"],
            "result": [
                result
                | {
                    "value": {
                        "choices": [
                            *map(printable, report.names_in(suggested) if suggested else ["drop"])
                        ]
                    }
                }
            ],
        }
        tasks.append({"data": data, "predictions": [prediction]})
    tasks.sort(key=lambda task: task["data"]["inlier_prob"])
    parts: list[list[str]] = [[]]
    size = 0
    for text in map(json.dumps, tasks):
        if parts[-1] and size + len(text) > MAX_FILE_BYTES:
            parts, size = [*parts, []], 0
        parts[-1].append(text)
        size += len(text) + 2
    names = [path, *(path.with_stem(f"{path.stem}-{n + 1}") for n in range(1, len(parts)))]
    for file, texts in zip(names, parts, strict=True):
        file.write_text(f"[{', '.join(texts)}]", encoding="utf-8")
    if len(names) > 1:
        suspects.warnings.append(
            f"Label Studio imports at most 250 MB at a time, so the tasks are in {len(names)} "
            f"files, worst first: {listing(name.name for name in names)}."
        )

    view = ElementTree.Element("View")
    ElementTree.SubElement(
        view, "Image", name="image", value="$image", width="100%", maxWidth="512px"
    )
    ElementTree.SubElement(view, "Header", value="$detail")
    choices = ElementTree.SubElement(
        view,
        "Choices",
        name="choice",
        toName="image",
        choice="multiple" if report.multi_label else "single",
    )
    for name in sorted(report.class_sizes) or _CORPUS_CHOICES:
        ElementTree.SubElement(choices, "Choice", value=printable(name))
    ElementTree.indent(view)
    ElementTree.ElementTree(view).write(path.with_suffix(".xml"), encoding="unicode")


def _pictures(suspects: CleanedSet) -> Iterator[tuple[int, Image.Image]]:
    boxes = suspects.images
    if not isinstance(boxes, Boxes):
        yield from ((item.row, decode(item.data, _SIDE).image) for item in suspects.items())
        return
    numbers = boxes.picture[suspects.rows]
    for number, picture in boxes.pictures.each_decoded(numbers, DECODE_SIDE):
        for row in suspects.rows[numbers == number].tolist():
            k = boxes.layout.rows[row][1] or 0
            yield row, draw_box(picture.image, boxes.outlines(number), k, _SIDE, close=True)
