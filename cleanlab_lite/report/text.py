"""Escape users' text for a terminal, a CI log or an XML file."""

import re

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


def _spelled(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
