"""Decisions files: the CSV that the review page saves, and Label Studio's exports."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.data.tables import column_key, read_csv
from cleanlab_lite.data.tags import join_tags, parse_list
from cleanlab_lite.errors import InputError, listing


class Line(NamedTuple):
    """One line of a file. The fields are its header, which is also the format's version.

    Version 1 has the first four. `given_label` is the label that the reviewer saw, and
    `new_class` says that `label` is meant to be a class that the data does not have.
    """

    id: str = ""
    sha256: str = ""
    decision: str = ""
    label: str = ""
    given_label: str = ""
    new_class: str = ""


def read_lines(path: Path) -> list[Line]:
    if not path.is_file():
        raise InputError(f"There is no decisions file {path}. Save one from report.html.")
    if path.suffix.lower() == ".json":
        return _from_label_studio(_read_tasks(path))
    table = read_csv(path)
    records = table.rename_columns([*map(column_key, table.column_names)]).to_pylist()
    columns = set(map(column_key, table.column_names))
    if {"choice", "sha256"} <= columns and "decision" not in columns:
        return _from_label_studio(records)
    if "decision" not in columns or not columns & {"id", "sha256"}:
        raise InputError(
            f"{path} is not a decisions file. It has the columns {listing(table.column_names)}, "
            f"and needs {listing(Line._fields[:4])} on its first line."
        )
    keys = [*map(column_key, Line._fields)]
    return [Line(*(record.get(key, "") for key in keys)) for record in records]


def _read_tasks(path: Path) -> list[dict[str, Any]]:
    """Flatten Label Studio's JSON export into the records of its JSON-MIN and CSV exports."""
    try:
        records = []
        for task in json.loads(path.read_bytes()):
            record = {column_key(key): value for key, value in task.get("data", task).items()}
            done = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
            for annotation in sorted(done, key=lambda each: each.get("updated_at") or ""):
                choices = [c for r in annotation["result"] for c in r["value"].get("choices", ())]
                if parse_list(str(record.get("label"))) is not None:
                    record["choice"] = join_tags(choices)
                elif choices:
                    record["choice"] = choices[0]
            records.append(record | {"sha256": record["sha256"]})
        return records
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not Label Studio's export of tasks that ilfb wrote. Export the project as "
            "JSON or CSV, or give a decisions.csv."
        ) from error


def _from_label_studio(records: Iterable[dict[str, Any]]) -> list[Line]:
    """A task's last choice counts. Label Studio replaces `id` by a number, so that is not used."""
    texts = [{key: str(value) for key, value in r.items() if value is not None} for r in records]
    classes, lines = {record.get("label") for record in texts}, {}
    for record in (record for record in texts if record.get("choice")):
        name = record.get("sampleid", "")
        digest = record.get("sha256", "")
        choice = re.sub(r"^\{.choices.:\s*(\[.*\])\}$", r"\1", record["choice"])
        is_action = normalize_name(choice) in ("keep", "drop") and choice not in classes
        action, label = (choice, "") if is_action else ("relabel", choice)
        lines[name, digest] = Line(name, digest, action, label, record.get("label", ""))
    return list(lines.values())
