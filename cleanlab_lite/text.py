"""Users' text: comparing names, and escaping them for a terminal, a CI log or an XML file."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from pathlib import Path

# Control codes, codes that reverse the direction of text, what no encoding can hold, and the ##[
# that CI runners obey anywhere in a line.
_ACTIVE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]|#(?=#\\w*\\[)"
)


def printable(text: str) -> str:
    """Escape control codes. Do not start a line with the result: `::` begins a CI command."""
    return _ACTIVE.sub(lambda found: _spelled(ord(found[0])), text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _spelled(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """A name in a form that ignores letter case, outer spaces and Unicode normalisation."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def as_text(name: str | Path) -> str:
    r"""A file name that any output can hold: bytes that are not UTF-8 become \xNN."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def unique_ids(names: list[str]) -> list[str]:
    """Give the repeats of a name #2, #3 and so on, skipping names that are taken."""
    taken = set(names)
    seen: Counter[str] = Counter()
    ids = []
    for name in names:
        seen[name] += 1
        if seen[name] == 1:
            ids.append(name)
            continue
        while f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        ids.append(f"{name}#{seen[name]}")
    return ids
