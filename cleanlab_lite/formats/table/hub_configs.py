"""Choose among the configs of a Hugging Face repository, which must not be read as one set."""

from collections import Counter
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.splits import split_kind
from cleanlab_lite.text import as_text, printable

_MAX_VALUES_PER_BYTE = 10  # A judgement. Without aliases, each value takes a byte or more.


def default_config(root: Path, shards: list[Place]) -> dict[Place, str | None]:
    """The shards of the default config, each with the split that the card declares for it."""
    configs = _declared(root, shards)
    if len(configs) == 1 or "default" in configs:
        return configs.get("default") or next(iter(configs.values()))
    folders = {(p[0], split_in(p)) for p in shards if len(p) > 1 and not split_kind(p[0])}
    repeats = Counter(split for _, split in folders if split)
    if configs or max(repeats.values(), default=0) > 1:
        names = listing(sorted(configs or {as_text(folder) for folder, _ in folders}))
        raise InputError(
            f"{root} holds several configs, and none is the default: {names}. Give the folder of "
            "one, or a pattern that matches its files."
        )
    return dict.fromkeys(shards)


def _declared(root: Path, shards: list[Place]) -> dict[str, dict[Place, str | None]]:
    """The configs in the dataset card that match any of `shards`. A broken card declares none."""
    try:
        front_matter = read_file(root / "README.md").lstrip().partition(b"\n---")[0]
        found = {
            "default" if config.get("default") else printable(str(config["config_name"])): {
                place: split
                for split, pattern in _patterns(config)
                for place in shards
                if fnmatch("/".join(place), pattern.replace("**/", "*"))
            }
            for config in _load(front_matter, root / "README.md")["configs"]
        }
    except InputError:
        raise
    except (AttributeError, LookupError, OSError, TypeError, ValueError, yaml.YAMLError):
        return {}
    return {name: places for name, places in found.items() if places}


def _load(text: bytes, card: Path) -> Any:
    """Cards do have aliases. But a few lines of those can stand for billions of values."""

    @cache
    def size(node: yaml.Node | None) -> int:
        if isinstance(node, yaml.MappingNode):
            return 1 + sum(size(key) + size(value) for key, value in node.value)
        return 1 + sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else 1

    with suppress(RecursionError):
        if size(yaml.compose(text, yaml.SafeLoader)) <= _MAX_VALUES_PER_BYTE * (len(text) + 1):
            return yaml.safe_load(text)
    raise InputError(
        f"The YAML at the top of {card} is nested too deeply, or its aliases expand too far. "
        "Write it out plainly, or remove it."
    )


def _patterns(config: dict[str, Any]) -> list[tuple[str | None, str]]:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    entries = listed(config.get("data_files") or f"{config.get('data_dir', '*')}/*")
    entries = [each if isinstance(each, dict) else {"path": each} for each in entries]
    return [
        (printable(str(each.get("split") or "")) or None, path)
        for each in entries
        for path in listed(each["path"])
    ]
