"""What an issue kind consists of, and the data that it searches."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import numpy as np

if TYPE_CHECKING:  # The gate reads the registry, and should not wait for these to load.
    from cleanlab_lite.data.boxes.crops import Boxes
    from cleanlab_lite.data.index import DatasetIndex
    from cleanlab_lite.selection.scores import SampleScores


class Finding(NamedTuple):
    """One sample that has an issue. `score` runs from 0, the worst, to 1."""

    row: int
    score: float
    reason: str


Findings = Iterator[Finding]


@dataclass(frozen=True)
class ScanData:
    """All that a scan knows. `scores` follows the order of `index.readable`."""

    index: "DatasetIndex"
    scores: "SampleScores"
    decided: Container[int] = ()
    """The sample rows that a reviewer has decided on."""

    @property
    def boxes(self) -> "Boxes | None":
        return cast("Boxes", self.index.images) if self.index.pictures else None


@dataclass(frozen=True)
class BelowQuartile:
    """Finds the images whose `stat` is under `share` of the set's lower quartile, or under `floor`.

    The cut is relative so that, for example, a set of small images is not all tiny.
    """

    stat: str
    share: float
    reason: str
    floor: float = 0

    def __call__(self, data: ScanData) -> Findings:
        if data.index.images:
            rows = data.index.readable.rows
            values = data.index.images.stats()[self.stat][rows]
            cut = max(self.share * np.percentile(values, 25), self.floor)
            for at in np.flatnonzero(values < cut):
                yield Finding(int(rows[at]), values[at] / cut, self.reason)


@dataclass(frozen=True)
class IssueKind:
    """`name` is stored in reports, and `title` heads its gallery on the review page."""

    name: str
    title: str
    find: Callable[[ScanData], Iterable[Finding]]
    action: Literal["keep", "drop", "drop_if_suspect", "keep_one", "on_suspect"] = "keep"
    """What cleaning does. `keep_one` keeps one copy, and `on_suspect` follows that option."""
    grouped_by: Literal["copy_group", "duplicate_group"] | None = None
    """For an issue of several rows together: the report column that they share."""
    explained_by: tuple[str, ...] = ()
    """A row that has one of these issues does not get this one."""
    gate_rule: tuple[str, str] | None = None
    """If the gate limits this issue: the rule's name, and the words after "N images"."""
    about: Literal["row", "picture", "box", "votes"] = "row"
    """All boxes of a picture have its issues. Not every set has boxes, or votes."""
    gated_if_new: bool = False
    """Whether a gate that has a baseline fails on new cases of it, unless given a limit."""
    note: str = ""
    """What the issue means, for the top of its gallery."""
