"""A sample's values: the keys of its .json member, and the text of members such as .cls."""

import json
import math
from collections.abc import Collection
from typing import Any

import pyarrow as pa

from cleanlab_lite.formats.table.columns.tags import Cell, read_cells
from cleanlab_lite.formats.table.columns.values import as_names
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.texts import encodable
from cleanlab_lite.formats.webdataset.grouping import Sample, extension
from cleanlab_lite.images.sources.members import Member, Place

Record = dict[str, str | tuple[str, ...]]
"""A member's text is under its field with a leading dot, as in `.cls`. A list is a tuple."""

CLASS_FIELDS = ("cls", "cls2")
_MAX_BYTES = 16 << 20  # A larger member is not read for values. Chosen by judgement.


def parse(member: Member) -> dict[str, Any] | None:
    """None if the member is no JSON object."""
    try:
        value = json.loads(member.read()) if member.size <= _MAX_BYTES else None
    except (RecursionError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def is_label_name(name: str) -> bool:
    is_member = name.startswith(".")
    return extension(name) in CLASS_FIELDS if is_member else column_key(name) in LABEL_KEYS


def holds_label(member: Member, column: str | None) -> bool:
    kind = extension(member.name)
    if kind == "json":
        return any(key == column or is_label_name(key) for key in parse(member) or ())
    return kind in CLASS_FIELDS or kind == (column or "").lower().lstrip(".")


def json_members(sample: Sample) -> list[Place]:
    """The plain `.json` comes last, so that its keys outweigh those of a `.meta.json`."""
    fields = sample.fields
    named = (field for field in fields if extension(field) == "json")
    return [fields[field] for field in sorted(named, key=len, reverse=True)]


def text_members(sample: Sample, wanted: Collection[str]) -> dict[str, Place]:
    """The class members and the `wanted` ones, by their names in a record.

    The only member of its kind, such as `.label.cls`, also counts as the plain `.cls`.
    """
    fields, found = sample.fields, {}
    kinds = [extension(field) for field in fields]
    for (field, place), kind in zip(fields.items(), kinds, strict=True):
        is_wanted = kind != "json" and (kind in CLASS_FIELDS or kind in wanted)
        if is_wanted and kinds.count(kind) == 1:
            found[f".{kind}"] = place
        if field in wanted or (is_wanted and kinds.count(kind) > 1):
            found[f".{field}"] = place
    return found


def read_record(
    sample: Sample, members: dict[Place, Member], wanted: Collection[str]
) -> tuple[Record, list[Place]]:
    """The sample's values, and those of its members that should have some and cannot be read."""
    record, unread = Record(), []
    for place in json_members(sample):
        if (content := parse(members[place])) is None:
            unread.append(place)
        for key, value in (content or {}).items():
            if isinstance(value, list) and None not in (names := [*map(as_name, value)]):
                record[encodable(key)] = tuple(filter(None, names))
            elif name := as_name(value):
                record[encodable(key)] = name
    for key, place in text_members(sample, wanted).items():
        if members[place].size > _MAX_BYTES:
            unread.append(place)
        elif text := members[place].read().decode("utf-8-sig", "backslashreplace").strip():
            record[encodable(key)] = text
    return record, unread


def texts(records: list[Record], key: str | None) -> list[str | None]:
    """Each sample's plain value under `key`, as a manifest's column would give it."""
    values = (record.get(key) if key else None for record in records)
    plain = [value if isinstance(value, str) else None for value in values]
    return as_names(pa.table({"value": plain}), "value", "the shards")


def cells(records: list[Record], key: str | None) -> list[Cell]:
    """The same, but lists if any sample has a list."""
    values = [record.get(key) if key else None for record in records]
    if not any(isinstance(value, tuple) for value in values):
        return [*texts(records, key)]
    lists = [(value,) if isinstance(value, str) else value for value in values]
    return read_cells(pa.table({"value": lists}), "value", "the shards")


def as_name(value: object) -> str | None:
    """As in a manifest, `3.0` is `3`, and NaN is no value."""
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return encodable(str(value)) if isinstance(value, str | int) else None
