"""A cleaning plan, and the user's overrides of what it does with each kind of issue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cleanlab_lite.arrays import Floats
from cleanlab_lite.data.tags import names_in
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.issues import KINDS
from cleanlab_lite.settings import CleaningConfig


class Change(NamedTuple):
    """`new_label` is None if the row is dropped. `reason` is a kind, and perhaps `: detail`."""

    row: int
    new_label: str | None
    reason: str

    @property
    def action(self) -> str:
        return "dropped" if self.new_label is None else "relabelled"

    @property
    def kind(self) -> str:
        return self.reason.partition(":")[0]


@dataclass
class CleaningPlan:
    """Each row's label and weight. A weight of 0 drops it. `reasons` explain every change."""

    given: Sequence[str | None]
    labels: list[str | None]
    weights: Floats
    reasons: dict[int, str] = field(default_factory=dict)
    asked: set[int] = field(default_factory=set)
    """The rows whose change the user asked for, by a decision or by --drop."""
    without_picture: set[int] = field(default_factory=set)
    """In a detection set, the dropped rows whose picture goes too."""
    multi_label: bool = False
    warnings: list[str] = field(default_factory=list)

    def drop(self, row: int, reason: str, asked: bool = False) -> None:
        self.weights[row], self.reasons[row] = 0, reason
        self.asked.update([row] * asked)

    def relabel(self, row: int, label: str | None, reason: str, asked: bool = False) -> None:
        self.labels[row], self.weights[row], self.reasons[row] = label, 1, reason
        self.asked.update([row] * asked)

    def names(self, label: str | None) -> set[str]:
        return set(names_in(label, self.multi_label))

    def changes(self) -> Iterator[Change]:
        for row, reason in sorted(self.reasons.items()):
            if not self.weights[row]:
                yield Change(row, None, reason)
            elif self.labels[row] != self.given[row]:
                yield Change(row, self.labels[row], reason)


@dataclass(frozen=True)
class Overrides:
    """The names of the issue kinds that --drop and --keep-issue gave."""

    drop: frozenset[str]
    keep: frozenset[str]

    @classmethod
    def of(cls, config: CleaningConfig) -> "Overrides":
        drop, keep = _kinds("--drop", config.drop), _kinds("--keep-issue", config.keep_issue)
        if both := sorted(drop & keep):
            raise InputError(f"--drop and --keep-issue both name {listing(both)}. Give only one.")
        return cls(drop, keep)


def _kinds(option: str, given: Sequence[str] | None) -> frozenset[str]:
    words = ",".join([given] if isinstance(given, str) else given or ()).split(",")
    names = frozenset(word.strip().lower().replace("-", "_") for word in words) - {""}
    known = [kind.name for kind in KINDS]
    if unknown := sorted(names.difference(known)):
        raise InputError(f"{option} takes an issue kind, not '{unknown[0]}': {listing(known, 30)}.")
    return names
