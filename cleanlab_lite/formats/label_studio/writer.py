"""Suspects as Label Studio tasks, with the labelling config that goes with them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from PIL import Image

from cleanlab_lite.errors import listing
from cleanlab_lite.formats.cleaned_set import CleanedSet
from cleanlab_lite.images.decode import decode
from cleanlab_lite.images.images import REGION_DECODE_SIDE
from cleanlab_lite.images.thumbnails import as_jpeg, data_uri
from cleanlab_lite.text import printable

MAX_FILE_BYTES = 200_000_000

_SIDE = 512
_FIELDS = ("id", "sha256", "label", "inlier_prob", "detail")
_CORPUS_CHOICES = ["keep", "drop"]


def write_tasks(suspects: CleanedSet, report: pa.Table, path: Path) -> None:
    """Worst first. The images are inside the file, so Label Studio needs no storage set up."""
    samples, tasks = suspects.images.samples, list[dict[str, Any]]()
    for row, image in _images(suspects):
        line = report.slice(row, 1).to_pylist()[0]
        data = {name: line[name] for name in _FIELDS}
        data["sample_id"] = data["id"]  # Label Studio's flat exports overwrite `id`.
        data["image"] = data_uri(as_jpeg(image, _SIDE, quality=85))
        suggested = line["suggested_label"]
        chosen = [*map(printable, suspects.names_in(suggested))] if suggested else ["drop"]
        result = {"from_name": "choice", "to_name": "image", "type": "choices"}
        prediction = {
            "model_version": "ilfb",
            "score": line["suggested_prob"] if suggested else 1 - line["inlier_prob"],
            "result": [result | {"value": {"choices": chosen}}],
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
        choice="multiple" if suspects.has_tags else "single",
    )
    for name in sorted(samples.class_sizes()) or _CORPUS_CHOICES:
        ElementTree.SubElement(choices, "Choice", value=printable(name))
    ElementTree.indent(view)
    ElementTree.ElementTree(view).write(path.with_suffix(".xml"), encoding="unicode")


def _images(suspects: CleanedSet) -> Iterator[tuple[int, Image.Image]]:
    images, rows = suspects.images, suspects.rows
    side = _SIDE if images is images.whole else REGION_DECODE_SIDE
    numbers = images.image_numbers[rows]
    for item in replace(suspects, images=images.whole, rows=np.unique(numbers)).items():
        image = decode(item.data, side).image
        for row in rows[numbers == item.row].tolist():
            overlay = images.overlay(row)
            yield row, overlay.draw(image, _SIDE, close=True) if overlay else image
