"""The registry of issue kinds. The report, the page, the gate and export all read it."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module

from cleanlab_lite.issues.base import Finding, IssueKind, ScanData

__all__ = ["KINDS", "Finding", "IssueKind", "Issues", "ScanData", "find_issues"]

_MODULES = (
    *("label", "outlier", "duplicate", "near_duplicate", "conflict", "leak"),
    *("blank", "dark", "blurry", "tiny", "narrow", "broken_box", "odd_box", "needs_vote"),
)
KINDS: list[IssueKind] = [import_module(f"{__name__}.{name}").KIND for name in _MODULES]
"""In the order in which reports list them."""

Issues = dict[str, dict[int, Finding]]
"""For each kind's name, the findings by sample row."""


def find_issues(data: ScanData) -> Issues:
    found = {kind.name: {each.row: each for each in _find(kind, data)} for kind in KINDS}
    for kind in KINDS:
        if kind.action in ("on_suspect", "drop_if_suspect"):  # A decision settles these.
            found[kind.name] = {r: f for r, f in found[kind.name].items() if r not in data.decided}
        for row in set().union(*(found[other] for other in kind.explained_by)):
            found[kind.name].pop(row, None)
    return found


def _find(kind: IssueKind, data: ScanData) -> Iterable[Finding]:
    if not (kind.about == "picture" and data.boxes and data.index.pictures):
        return kind.find(data)
    found = {each.row: each for each in kind.find(replace(data, index=data.index.pictures))}
    numbers = enumerate(data.boxes.picture.tolist())
    return [found[number]._replace(row=row) for row, number in numbers if number in found]
