"""The file that gives a YOLO set's classes and splits: a data.yaml, or Darknet's obj.data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.reader import numbers
from cleanlab_lite.formats.split_names import is_plain_split
from cleanlab_lite.formats.texts import require_characters
from cleanlab_lite.images.sources.files import open_file, read_file, read_text
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.splits import is_held_out

SUFFIXES = (".yaml", ".yml", ".data")
MAX_CLASSES = 100_000  # A judgement: ten times the most that a scan takes.

_KEY = r"""["']?(\w+)["']?[ \t]*[:=]"""
_MAX_BYTES = 1 << 20  # Of a file that may be a config, this much is searched for keys.


@dataclass(frozen=True)
class Config:
    """`values` has all as text, so that a class called `no` is not False."""

    path: Path
    values: dict[str, Any]

    @property
    def is_darknet(self) -> bool:
        return self.path.suffix.lower() == ".data"

    @property
    def splits(self) -> dict[str, list[str]]:
        """The folders or lists that each key such as `train` gives, with training first."""
        keys = (key for key in self.values if self._is_split(key))
        return {key: _texts(self.values[key]) for key in sorted(keys, key=is_held_out)}

    def _is_split(self, key: str) -> bool:
        """Darknet's `eval` is a metric. CVAT writes a key and a list for a subset of any name."""
        if self.is_darknet:
            return is_plain_split(key) and key != "eval"
        return is_plain_split(key) or (key != "names" and self.text(key) == f"{key}.txt")

    def text(self, key: str) -> str:
        return next(iter(_texts(self.values.get(key))), "")

    def names(self) -> dict[int, str] | None:
        """Each class by its number. With `nc` alone, a class is called by its number."""
        names = self.values.get("names")
        if not isinstance(names, list | dict):
            count = (numbers([self.text("nc") or self.text("classes")]) or [0])[0]
            return {n: str(n) for n in range(int(count))} if 0 < count <= MAX_CLASSES else None
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        plain = {str(n): name for n, name in pairs if isinstance(name, str)}
        if len(plain) < len(names) or not all(n.isdecimal() and len(n) < 10 for n in plain):
            return None
        return dict(sorted((int(n), name or n) for n, name in plain.items())) or None


def is_config(root: Path, place: Place) -> bool:
    """A model's YAML file has `nc` too, and a run's has `val`."""
    if not place[-1].lower().endswith(SUFFIXES):
        return False
    try:
        with open_file(root.joinpath(*place)) as file:
            text = file.read(_MAX_BYTES).decode("utf-8-sig", "replace").lstrip()
    except OSError:
        return False
    keys = set(re.findall(_KEY if text.startswith("{") else f"(?m)^{_KEY}", text))
    is_counted = not keys.isdisjoint(("nc", "classes")) and "train" in keys
    return "names" in keys or is_counted or ("nc" in keys and stem(place) == "data")


def find_configs(root: Path, places: Iterable[Place]) -> list[Place]:
    """`data.yaml`, or else the outermost YAML files that are configs, or else Darknet's."""

    def rank(place: Place) -> tuple[bool, bool, int]:
        return place[-1].lower().endswith(".data"), stem(place) != "data", len(place)

    found = [place for place in places if is_config(root, place)]
    best = min(map(rank, found), default=None)
    return [place for place in found if rank(place) == best]


def load_config(path: Path) -> Config:
    if path.suffix.lower() == ".data":
        pairs = re.findall(r"^\s*(\w+)\s*=(.*)$", read_text(path), re.MULTILINE)
        return Config(path, {key: value.strip() for key, value in pairs})
    try:
        config = Config(path, dict(yaml.load(read_file(path), _TextLoader)))
    except (RecursionError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{path} is not a YOLO data.yaml ({cause}). Correct it.") from None
    if (names := config.names()) is None:
        raise InputError(
            f"{path} gives no classes. It needs `names`, a list of them, or `nc`, their number."
        )
    paths = (path for paths in config.splits.values() for path in paths)
    require_characters((*names.values(), *config.splits, config.text("path"), *paths), path)
    return config


class _TextLoader(yaml.BaseLoader):  # type: ignore[misc]
    def compose_node(self, parent: object, index: object) -> object:
        if self.check_event(yaml.AliasEvent):  # A few of them can stand for gigabytes.
            raise ValueError("it has an alias, which must be written out")
        return super().compose_node(parent, index)


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    texts = (each for each in values if isinstance(each, str) and "\0" not in each)
    return [each for each in texts if each not in ("", "~", "null", "None")]
