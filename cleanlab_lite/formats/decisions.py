"""One line of a decisions file."""

from typing import NamedTuple

from cleanlab_lite.text import normalize_name

CLEAR = "clear"
"""In a file that is merged, this takes back any decision on the image."""

YES = "yes"


class Line(NamedTuple):
    """The fields are the file's columns. Its header shows the format's version.

    Version 1 has the first four, and version 2 the first six. docs/review.md explains each.
    """

    id: str = ""
    sha256: str = ""
    decision: str = ""
    label: str = ""
    given_label: str = ""
    new_class: str = ""
    source: str = ""
    label_only: str = ""
    has_duplicates: str = ""

    @property
    def action(self) -> str:
        return normalize_name(self.decision)

    @property
    def decides(self) -> bool:
        return bool(self.decision or self.label) and self.action != CLEAR

    @property
    def name(self) -> str:
        return self.id or self.sha256 or "a line with no id"


def is_yes(cell: str) -> bool:
    return normalize_name(cell) not in ("", "no", "false", "0")
