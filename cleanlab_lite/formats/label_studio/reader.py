"""Label Studio's exports as decisions: JSON, JSON-MIN and CSV."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cleanlab_lite.annotations import Tags, parse_list
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.decisions import YES, Line
from cleanlab_lite.formats.table.files.csv_file import column_key, csv_records, read_csv
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.text import normalize_name

_ACTIONS = {"keep": "confirm", "drop": "drop"}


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
    if "drop" not in given and 2 * votes["drop"] > len(lists):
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
            yield record | {"sha256": record["sha256"]}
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
