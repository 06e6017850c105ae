"""What an issue kind consists of, and the search for each kind's findings."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:  # The gate uses issue kinds, and should not wait for these to load.
    from cleanlab_lite.images.index import DatasetIndex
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


@dataclass(frozen=True)
class IssueKind:
    """`name` is stored in reports, and `title` heads its gallery on the review page."""

    name: str
    title: str
    find: Callable[[ScanData], Iterable[Finding]]
    action: Literal["keep", "drop", "drop_if_suspect", "keep_one", "on_suspect"] = "keep"
    """What cleaning does. `keep_one` keeps one duplicate, and `on_suspect` follows that option."""
    grouped_by: Literal["copy_group", "duplicate_group"] | None = None
    """For an issue of several rows together: the report column that they share."""
    explained_by: tuple[str, ...] = ()
    """A row that has one of these issues does not get this one."""
    gate_rule: tuple[str, str] | None = None
    """If the gate limits this issue: the rule's name, and the words after "N images"."""
    of_image: bool = False
    """Whether it concerns the file and not the label. All rows of one image then have it."""
    sort_by: str | None = None
    """A report column that orders its gallery, in place of `inlier_prob`."""
    gated_if_new: bool = False
    """Whether a gate that has a baseline fails on new cases of it, unless given a limit."""
    note: str = ""
    """What the issue means, for the top of its gallery."""


Issues = dict[str, dict[int, Finding]]
"""For each kind's name, the findings by sample row."""


def find_issues(kinds: Sequence[IssueKind], data: ScanData) -> Issues:
    found = {kind.name: {each.row: each for each in _find(kind, data)} for kind in kinds}
    for kind in kinds:
        if kind.action in ("on_suspect", "drop_if_suspect"):  # A decision settles these.
            found[kind.name] = {r: f for r, f in found[kind.name].items() if r not in data.decided}
        for row in set().union(*(found[other] for other in kind.explained_by)):
            found[kind.name].pop(row, None)
    return found


def _find(kind: IssueKind, data: ScanData) -> Iterable[Finding]:
    whole, images = data.index.whole, data.index.images
    if not (kind.of_image and whole and images):
        return kind.find(data)
    found = {each.row: each for each in kind.find(replace(data, index=whole))}
    numbers = enumerate(images.image_numbers.tolist())
    return [found[number]._replace(row=row) for row, number in numbers if number in found]
