"""Suspects as Label Studio tasks, with the labelling config that goes with them."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cleanlab_lite.data.decode import decode
from cleanlab_lite.data.thumbnails import as_jpeg, data_uri
from cleanlab_lite.report.export.items import CleanedSet
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.text import printable

_SIDE = 512
_FIELDS = ("id", "sha256", "label", "inlier_prob", "detail")
_CORPUS_CHOICES = ["keep", "drop"]


def write_tasks(suspects: CleanedSet, report: Report, path: Path) -> None:
    """Worst first. The pictures are inside the file, so Label Studio needs no storage set up."""
    tasks: list[dict[str, Any]] = []
    for item in suspects.items():
        row = item.row
        suggested, score = report.texts("suggested_label")[row], report.texts("suggested_prob")[row]
        data = {name: report.texts(name)[row] for name in _FIELDS}
        data["sample_id"] = data["id"]  # Label Studio's flat exports overwrite `id`.
        data["image"] = data_uri(as_jpeg(decode(item.data, _SIDE).image, _SIDE, quality=85))
        result = {"from_name": "choice", "to_name": "image", "type": "choices"}
        prediction = {
            "model_version": "ilfb",
            "score": score if suggested else 1 - data["inlier_prob"],
            "result": [result | {"value": {"choices": [printable(suggested or "drop")]}}],
        }
        tasks.append({"data": data, "predictions": [prediction]})
    tasks.sort(key=lambda task: task["data"]["inlier_prob"])
    with path.open("w", encoding="utf-8") as file:
        json.dump(tasks, file)

    view = ElementTree.Element("View")
    ElementTree.SubElement(
        view, "Image", name="image", value="$image", width="100%", maxWidth="512px"
    )
    ElementTree.SubElement(view, "Header", value="$detail")
    choices = ElementTree.SubElement(
        view, "Choices", name="choice", toName="image", choice="single"
    )
    for name in sorted({*report.texts("label")} - {None}) or _CORPUS_CHOICES:
        ElementTree.SubElement(choices, "Choice", value=printable(name))
    ElementTree.indent(view)
    ElementTree.ElementTree(view).write(path.with_suffix(".xml"), encoding="unicode")
