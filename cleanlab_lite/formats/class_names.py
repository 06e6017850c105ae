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

    If there are no `labels`, each name stands for itself, and the column `label` is not needed.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. --class-names takes a CSV of label,name.")
    table = read_csv(path)
    columns = {column_key(name): table[name].to_pylist() for name in table.column_names}
    if "name" not in columns or (labels and "label" not in columns):
        raise InputError(
            f"{path} has the columns {listing(table.column_names)}. Begin it with the line "
            "label,name, and then give each label with the words for its class."
        )
    if not labels:
        pairs = zip(columns["name"], columns.get("label", columns["name"]), strict=True)
        if len(own := {each: each for name, label in pairs if (each := name or label)}) < 2:
            raise InputError(f"{path} names fewer than two classes. Give a line for each class.")
        return own
    names: dict[str, str] = {}
    for label, name in zip(columns["label"], columns["name"], strict=True):
        if name and names.setdefault(label or name, name) != name:
            raise InputError(
                f"{path} calls '{label}' both '{names[label]}' and '{name}'. Keep one."
            )
    if names.keys().isdisjoint(labels):
        raise InputError(
            f"{path} names none of the data's labels, which are {listing(labels)}. Spell its "
            "labels exactly as the data does."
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
