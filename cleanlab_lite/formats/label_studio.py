"""Write suspects as Label Studio tasks, and read its JSON, JSON-MIN or CSV as decisions."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import pyarrow as pa
from PIL import Image

from cleanlab_lite.annotations import Tags, parse_list
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.cleaned_set import CleanedSet
from cleanlab_lite.formats.decisions import YES, Line
from cleanlab_lite.formats.table.files.csv_file import column_key, csv_records, read_csv
from cleanlab_lite.images.decode import decode
from cleanlab_lite.images.images import REGION_DECODE_SIDE, OverlayOf
from cleanlab_lite.images.thumbnails import as_jpeg, data_uri
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.text import normalize_name, printable

MAX_FILE_BYTES = 200_000_000  # Safely below the 250 MB that Label Studio imports at a time.

_SIDE = 512  # Of a task's image, in pixels. Chosen by judgement.
_ACTIONS = {"keep": "confirm", "drop": "drop"}
_FIELDS = ("id", "sha256", "label", "inlier_prob", "detail")


def is_export(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return True
    columns = {column_key(name) for header in csv_records(path)[1][:1] for name in header.cells}
    return {"choice", "sha256"} <= columns and "decision" not in columns


def read_export(path: Path) -> tuple[list[Line], list[str]]:
    """A line for each task that was answered, and any warnings. The commonest answer wins.

    Label Studio replaces `id` by a number, so a task is known by `sample_id` and its hash.
    """
    answers, classes = defaultdict(list), set()
    for record in _json_records(path) if path.suffix.lower() == ".json" else _csv_records(path):
        texts = {key: str(value) for key, value in record.items() if value is not None}
        task = (without_secrets(texts.get("sampleid", "")), texts.get("sha256", ""))
        classes.add(given := texts.get("label", ""))
        if choice := texts.get("choice"):
            answers[*task, given].append(re.sub(r"^\{.choices.:\s*(\[.*\])\}$", r"\1", choice))
    lines = []
    for (name, digest, given), choices in answers.items():
        line, tags = Line(name, digest, given_label=given), parse_list(given)
        choice = _plurality(choices) if tags is None else _majority_tags(choices, tags)
        if choice == (given if tags is None else Tags.label_of(tags)):
            line = line._replace(decision="confirm")
        elif choice and normalize_name(choice) in _ACTIONS and choice not in classes:
            line = line._replace(decision=_ACTIONS[normalize_name(choice)])
        elif choice:
            line = line._replace(decision="relabel", label=choice, label_only=YES)
        lines.append(line)
    ties = [line.name for line in lines if not line.decision]
    warning = f"The votes in {path.name} are tied on these, which stay undecided: {listing(ties)}."
    return lines, [warning] if ties else []


def _plurality(choices: list[str]) -> str | None:
    (first, most), *others = Counter(choices).most_common(2)
    return None if others and others[0][1] == most else first


def _majority_tags(choices: list[str], given: list[str]) -> str | None:
    """The tags that most annotators chose, or `drop`. None if they are split on any of those."""
    lists = [[each] if (tags := parse_list(each)) is None else tags for each in choices]
    votes = Counter(tag for each in lists for tag in set(each))
    drops = sum(any(normalize_name(t) == "drop" and t not in given for t in each) for each in lists)
    if 2 * drops > len(lists):
        return "drop"
    if any(2 * count == len(lists) for count in votes.values()):
        return None
    return Tags.label_of(tag for tag, count in votes.items() if 2 * count > len(lists))


def _csv_records(path: Path) -> list[dict[str, Any]]:
    table = read_csv(path)
    return table.rename_columns([*map(column_key, table.column_names)]).to_pylist()


def _json_records(path: Path) -> Iterator[dict[str, Any]]:
    """A record for each annotation, as JSON-MIN and CSV have."""
    try:
        for task in json.loads(path.read_bytes()):
            record = {column_key(key): value for key, value in task.get("data", task).items()}
            if "sha256" not in record:
                raise KeyError("sha256")
            yield record
            done = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
            for annotation in done:
                choices = [c for r in annotation["result"] for c in r["value"].get("choices", ())]
                if parse_list(str(record.get("label"))) is not None:
                    yield record | {"choice": Tags.label_of(choices)}
                elif choices:
                    yield record | {"choice": choices[0]}
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not Label Studio's export of tasks that ilfb wrote. Export the project as "
            "JSON or CSV, or give a decisions.csv."
        ) from error


def write_tasks(suspects: CleanedSet, report: pa.Table, path: Path, overlay_of: OverlayOf) -> None:
    """Worst first. The images are inside the file, so Label Studio needs no storage set up."""
    samples, tasks = suspects.samples, list[dict[str, Any]]()
    classes = sorted(samples.class_sizes())
    has_captions = report["caption"].null_count < len(report)
    for row, image in _images(suspects, overlay_of):
        line = report.slice(row, 1).to_pylist()[0]
        data = {name: line[name] for name in _FIELDS}
        data["sample_id"] = data["id"]  # Label Studio's flat exports overwrite `id`.
        if has_captions:
            data["caption"] = line["caption"] or ""
        data["image"] = data_uri(as_jpeg(image, _SIDE, quality=85))
        suggested = line["suggested_label"] if classes else None
        chosen = [*map(printable, suspects.names_in(suggested))] if suggested else ["drop"]
        result = {"from_name": "choice", "to_name": "image", "type": "choices"}
        prediction = {
            "model_version": "ilfb",
            "score": line["suggested_prob"] if suggested else 1 - line["inlier_prob"],
            "result": [result | {"value": {"choices": chosen}}],
        }
        tasks.append({"data": data, "predictions": [prediction]})
    tasks.sort(key=lambda task: task["data"]["inlier_prob"])
    if len(files := _write_in_parts(tasks, path)) > 1:
        suspects.warnings.append(
            f"Label Studio imports at most 250 MB at a time, so the tasks are in {len(files)} "
            f"files, worst first: {listing(file.name for file in files)}."
        )
    _write_config(path.with_suffix(".xml"), classes, suspects.has_tags, has_captions)


def _write_in_parts(tasks: list[dict[str, Any]], path: Path) -> list[Path]:
    """Write `path`, and as many numbered files beside it as the tasks need. Returns them all."""
    parts: list[list[str]] = [[]]
    size = 0
    for text in map(json.dumps, tasks):
        if parts[-1] and size + len(text) > MAX_FILE_BYTES:
            parts.append([])
            size = 0
        parts[-1].append(text)
        size += len(text) + 2
    files = [path, *(path.with_stem(f"{path.stem}-{n + 1}") for n in range(1, len(parts)))]
    for file, texts in zip(files, parts, strict=True):
        file.write_text(f"[{', '.join(texts)}]", encoding="utf-8")
    return files


def _write_config(path: Path, classes: list[str], has_tags: bool, has_captions: bool) -> None:
    """The project's labelling interface."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", width="100%", maxWidth="512px")
    SubElement(view, "Header", value="$detail")
    if has_captions:
        SubElement(view, "Text", name="caption", value="$caption")
    kind = "multiple" if has_tags else "single"
    choices = SubElement(view, "Choices", name="choice", toName="image", choice=kind)
    for name in classes or list(_ACTIONS):
        SubElement(choices, "Choice", value=printable(name))
    indent(view)
    ElementTree(view).write(path, encoding="unicode")


def _images(suspects: CleanedSet, overlay_of: OverlayOf) -> Iterator[tuple[int, Image.Image]]:
    images, rows = suspects.images, suspects.rows
    side = _SIDE if images is images.whole else REGION_DECODE_SIDE
    numbers = images.image_numbers[rows]
    for item in replace(suspects, images=images.whole, rows=np.unique(numbers)).items():
        image = decode(item.data, side).image
        for row in rows[numbers == item.row].tolist():
            overlay = overlay_of(images, row)
            yield row, overlay.draw(image, _SIDE) if overlay else image
