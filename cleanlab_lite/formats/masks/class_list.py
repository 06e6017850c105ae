"""Read the file that says which class each value or colour of a mask stands for."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.files.csv_file import column_key, read_csv
from cleanlab_lite.formats.texts import require_characters
from cleanlab_lite.images.sources.files import read_text
from cleanlab_lite.images.sources.members import Place

CLASS_LIST = re.compile(
    r"_?(class(es)?|labels?|id2label)[ _-]?(names?|map|list|dict|colou?rs?|codes?)?(_\w+)?"
    r"\.(txt|csv|json|names)|codes\.txt",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"(?<![\w.])(\d{1,3})[ \t,;]+(\d{1,3})[ \t,;]+(\d{1,3})(?![\w.])")
_NUMBERED = re.compile(r"(?P<number>\d+)[ \t:,;=.]+(?P<name>\S.*)")
_NUMBER_LAST = re.compile(r"(?P<name>.*\S)(?:\t|\s*[:,;=])\s*(?P<number>\d+)")
_NUMBER_KEYS = (
    "pixelvalue",
    "value",
    "id",
    "index",
    "idx",
    "classid",
    "labelid",
    "label",
    "number",
)
_NAME_KEYS = ("name", "classname", "classnames", "labelname", "class", "category", "label")
_MAX_DEPTH = 3  # Folders above the list. Those further down belong to a single image or split.


class Entry(NamedTuple):
    name: str
    number: int | None = None
    colour: int | None = None


@dataclass(frozen=True)
class ClassList:
    """An entry that has no number is numbered by its place."""

    file: str
    entries: tuple[Entry, ...]


def pack(red: int, green: int, blue: int) -> int:
    """A colour as one number, as COCO panoptic has its ids."""
    return red | green << 8 | blue << 16


def find_class_list(root: Path, places: Iterable[Place], stems: set[str]) -> ClassList | None:
    """The outermost list. A file that names images by their `stems` is none."""
    named = (p for p in places if len(p) <= _MAX_DEPTH and CLASS_LIST.fullmatch(p[-1]))
    for place in sorted(named, key=lambda place: (len(place), "class" not in place[-1], place)):
        path = root.joinpath(*place)
        words = re.findall(r"[^\s,;/\"']+", read_text(path))
        of_images = any(word.rpartition(".")[0] in stems for word in words)
        if not of_images and (entries := _entries(path)):
            return ClassList(path.name, entries)
    return None


def read_class_list(path: Path) -> ClassList:
    if not path.is_file():
        raise InputError(f"There is no file {path}. --class-names takes a CSV of label,name.")
    if not (entries := _entries(path)):
        raise InputError(
            f"{path} is no list of classes. Begin it with the line label,name, and then give "
            "each value of the masks with the name of its class."
        )
    return ClassList(path.name, entries)


def _entries(path: Path) -> tuple[Entry, ...]:
    read = {".csv": _of_table, ".json": _of_json}.get(path.suffix.lower(), _of_lines)
    entries = tuple(read(path))
    require_characters((each.name for each in entries), path)
    for values in ([x.number for x in entries], [x.colour for x in entries]):
        names: dict[int | None, str] = {}
        for value, entry in zip(values, entries, strict=True):
            if value is not None and names.setdefault(value, entry.name) != entry.name:
                raise InputError(
                    f"{path} gives one value or colour to both {names[value]} and {entry.name}. "
                    "Give each class its own."
                )
    return entries


def _of_lines(path: Path) -> Iterator[Entry]:
    """A line has a name, and perhaps a number or a colour. CVAT's end in two colons."""
    lines = (line.strip() for line in read_text(path).splitlines())
    texts = [line for line in lines if line and not line.startswith("#")]
    colours = [_COLOUR.search(text) for text in texts]
    if all(colours):
        texts = [_COLOUR.sub("", text).strip(" \t,;:()[]") for text in texts]
    pattern = next((p for p in (_NUMBERED, _NUMBER_LAST) if all(map(p.fullmatch, texts))), None)
    for text, colour in zip(texts, colours, strict=True):
        found = pattern and pattern.fullmatch(text)
        yield Entry(
            found["name"] if found else text,
            int(found["number"]) if found else None,
            pack(*map(int, colour.groups())) if colour and all(colours) else None,
        )


def _of_table(path: Path) -> Iterator[Entry]:
    table = read_csv(path)
    columns = {column_key(name): table[name].to_pylist() for name in table.column_names}
    name = next((key for key in _NAME_KEYS if key in columns), None)
    number = next((key for key in _NUMBER_KEYS if key in columns and key != name), None)
    channels = next((x for x in ("rgb", ("red", "green", "blue")) if {*x} <= {*columns}), ())

    def whole(key: str, row: int) -> int:
        if not (found := re.fullmatch(r"(\d{1,9})(\.0*)?", (columns[key][row] or "").strip())):
            raise InputError(
                f"{path} has '{columns[key][row] or ''}' where a mask's value belongs. Give each "
                f"class a whole number. Its columns are {listing(table.column_names)}."
            )
        return int(found[1])

    for row, text in enumerate(columns[name] if name else ()):
        if text and text.strip():
            colour = pack(*(whole(key, row) for key in channels)) if channels else None
            yield Entry(text.strip(), whole(number, row) if number else None, colour)


def _of_json(path: Path) -> Iterator[Entry]:
    """A list of names, names by their numbers, or numbers by their names."""
    try:
        stored = json.loads(read_text(path))
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it, or remove it.") from None
    pairs = enumerate(stored) if isinstance(stored, list) else ()
    for key, value in stored.items() if isinstance(stored, dict) else pairs:
        if isinstance(value, str) and str(key).isdecimal():
            yield Entry(value, None if isinstance(stored, list) else int(key))
        elif isinstance(value, int) and isinstance(key, str):
            yield Entry(key, value)
