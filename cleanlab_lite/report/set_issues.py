"""Faults of a whole set, which no single row has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

MISNAMED_CLASS, SHORTCUT, SHIFT = "misnamed_class", "shortcut", "shift"
TITLES = {MISNAMED_CLASS: "Misnamed class", SHORTCUT: "Shortcut", SHIFT: "Shift"}
EXAMPLES = 6
"""Rows in each group of examples."""

MAX_SHOWN = 20
"""The page has examples of this many faults."""


@dataclass(frozen=True)
class SetIssue:
    """`name` is one of `TITLES`, and `detail` says in sentences what was seen and what to do."""

    name: str
    classes: list[str]
    detail: str
    split: str | None = None
    """The held-out split that a shift is of."""
    examples: Mapping[str, list[int]] = field(default_factory=dict)
    """Rows of the report that show it, under their captions."""

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def subjects(self) -> list[str]:
        """What a baseline knows it by. The classes of a shift vary too much between scans."""
        return [self.split] if self.split else self.classes


def as_records(issues: Sequence[SetIssue]) -> list[dict[str, Any]]:
    """As summary.json has them."""
    return [{"name": x.name, "classes": x.classes, "detail": x.detail} for x in issues]


def as_header(issues: Sequence[SetIssue]) -> dict[str, Any]:
    more = [{"split": each.split, "examples": each.examples} for each in issues]
    return {"set_issues": as_records(issues), "set_issue_evidence": more}


def from_header(header: Mapping[str, Any]) -> list[SetIssue]:
    """A report of an earlier release has none."""
    pairs = zip(header.get("set_issues", ()), header.get("set_issue_evidence", ()), strict=True)
    issues = [SetIssue(**record, **more) for record, more in pairs]
    if any(each.name not in TITLES for each in issues):
        raise ValueError("one of its set_issues is unknown")
    return issues
