"""Labels that are lists of tags. Everywhere but in a fit, such a label is its sorted JSON text."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

SEPARATORS = "|;, "


def join_tags(tags: Iterable[str]) -> str:
    return json.dumps(sorted(set(tags)), ensure_ascii=False)


@lru_cache(maxsize=1 << 16)
def tags_of(label: str | None) -> tuple[str, ...]:
    return tuple(json.loads(label or "[]"))


def names_in(label: str | None, multi_label: bool) -> tuple[str, ...]:
    """A label's tags, or its one class."""
    return tags_of(label) if multi_label else (label,) if label else ()


def split_tags(text: str, separator: str) -> list[str]:
    return [tag for part in text.split(separator) if (tag := part.strip())]


def parse_list(text: str) -> list[str] | None:
    """A list as JSON, Python or NumPy writes it. None if the text is anything else."""
    if not re.fullmatch(r"\s*\[.*\]\s*", text, re.DOTALL):
        return None
    for parse in (
        json.loads,
        lambda each: ast.literal_eval(re.sub(r"'\s+'", "', '", each.strip())),
    ):
        with suppress(MemoryError, RecursionError, SyntaxError, ValueError):
            values = parse(text)
            if isinstance(values, list) and all(isinstance(each, str | int) for each in values):
                return [tag for each in values if (tag := str(each).strip())]
    return None
