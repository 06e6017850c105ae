"""The words for each class: from its label, or from the file of --class-names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.files.csv_file import column_key, read_csv

_LEADING_ID = re.compile(r"^[a-z]?\d+[._-](?=\D)")
_WORD_BREAK = re.compile(r"[\s_]+|(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]{2,}")


def read_class_names(path: Path, labels: Sequence[str]) -> dict[str, str]:
    """Read a CSV of `label,name`, which must name each of `labels` that holds no word.

    If the column `label` has none of `labels`, as when there are none, each name is a label.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. --class-names takes a CSV of label,name.")
    table = read_csv(path)
    columns = {column_key(name): table[name].to_pylist() for name in table.column_names}
    if "name" not in columns:
        raise InputError(
            f"{path} has the columns {listing(table.column_names)}. Begin it with the line "
            "label,name, and then give each label with the words for its class."
        )
    has_labels = not set(labels).isdisjoint(columns.get("label", ()))
    names: dict[str, str] = {}
    for label, name in zip(
        columns["label" if has_labels else "name"], columns["name"], strict=True
    ):
        if name and names.setdefault(label or name, name) != name:
            raise InputError(
                f"{path} calls '{label}' both '{names[label]}' and '{name}'. Keep one."
            )
    if not labels and len(names) < 2:
        raise InputError(f"{path} names fewer than two classes. Give a line for each class.")
    if labels and names.keys().isdisjoint(labels):
        raise InputError(
            f"{path} names none of the data's labels, which are {listing(labels)}. Spell its "
            "labels exactly as the data does. If those are no labels, give --label-column none."
        )
    if wordless := [each for each in labels if each not in names and not _WORD.search(each)]:
        raise InputError(f"{path} has no name for these labels: {listing(wordless)}. Add them.")
    return names


def class_words(labels: Sequence[str], names: Mapping[str, str]) -> list[str] | None:
    """Words for each label. None if most labels differ only in numbers, like `0` or `class_1`."""
    words = [
        names.get(label) or _WORD_BREAK.sub(" ", _LEADING_ID.sub("", label)).strip()
        for label in labels
    ]
    distinct = {tuple(_WORD.findall(each.casefold())) for each in words} - {()}
    return words if 2 * len(distinct) > len(labels) else None
