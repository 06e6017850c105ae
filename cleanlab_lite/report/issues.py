"""What an issue kind consists of, and the kinds that every task has."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from cleanlab_lite.errors import listing
from cleanlab_lite.splits import split_key

if TYPE_CHECKING:  # The gate uses issue kinds, and should not wait for these to load.
    from cleanlab_lite.images.index import DatasetIndex
    from cleanlab_lite.selection.scores import SampleScores

BLURRY_SHARE = 0.42  # This and the other shares for poor images were chosen by judgement.
SHARED_GROUP = "its group is held out too"
"""Stored in `detail`, where it tells a leak by --group-column from a leak by a duplicate."""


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
    explains_status: bool = False
    """Whether it is why a row is unlabeled or unreadable, so that the page lists the row once."""
    proposes: bool = False
    """Whether its rows are the scan's own, and not in the data."""
    gate_rule: tuple[str, str] | None = None
    """If the gate limits this issue: the rule's name, and the words after "N images"."""
    of_image: bool = False
    """Whether it concerns the file and not the label. All rows of one image then have it."""
    sort_by: str | None = None
    """A report column that orders its gallery, in place of `inlier_prob`."""
    judges: str | None = None
    """A report column that a scan may leave unjudged. `sort_by` is then null in every row."""
    gated_if_new: bool = False
    """Whether a gate that has a baseline fails on new cases of it, unless given a limit."""
    arises_by_edit: bool = False
    """Whether it can be new in an image that a baseline knows, as when a caption is edited."""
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


def find_labels(data: ScanData) -> Findings:
    """Labels that are probably wrong, on images that belong to some class."""
    scores, labels = data.scores, data.index.labels
    for at in np.flatnonzero(scores.suspect & ~scores.outlier):
        suggested = scores.suggested[at]
        doubt = "which is in doubt" if suggested == labels[at] else f"may be {suggested}"
        row = int(data.index.readable.rows[at])
        yield Finding(row, scores.inlier_prob[at], f"labelled {labels[at]}, {doubt}")


def find_outliers(data: ScanData, reason: str = "off-topic: fits no class") -> Findings:
    for at in np.flatnonzero(data.scores.outlier):
        yield Finding(int(data.index.readable.rows[at]), data.scores.inlier_prob[at], reason)


def _duplicates(data: ScanData) -> Findings:
    for rows in data.index.readable.duplicate_sets:
        more = f" and {len(rows) - 2} more" if len(rows) > 2 else ""
        for row in rows:
            other = data.index.samples.ids[rows[1] if row == rows[0] else rows[0]]
            yield Finding(row, 1 / len(rows), f"the same image as {other}{more}")


def _near_duplicates(data: ScanData) -> Findings:
    """Which of them is the original cannot be told, so all are marked."""
    readable, ids = data.index.readable, data.index.samples.ids
    version = dict(zip(readable.rows.tolist(), readable.duplicates.tolist(), strict=True))
    for rows in readable.near_duplicate_sets:
        edited = [row for row in rows if version[row] != version[rows[0]]]
        if edited:
            for row in rows:
                other = ids[edited[0] if version[row] == version[rows[0]] else rows[0]]
                yield Finding(row, 1 / len(rows), f"the same image as {other}, but edited")


def _conflicts(data: ScanData) -> Findings:
    if data.index.whole:  # If rows are regions, an image has no label of its own.
        return
    for rows in data.index.readable.duplicate_sets:
        labels = sorted({label for row in rows if (label := data.index.samples.labels[row])})
        if len(labels) > 1:
            reason = f"its duplicates are labelled {listing(labels, 4)}"
            yield from (Finding(row, 1 / len(labels), reason) for row in rows)


def _leaks(data: ScanData) -> Findings:
    """Every duplicate of a leaked image is marked. Of a leaked group, the training rows are."""
    samples, reasons = data.index.samples, dict[int, Finding]()
    for rows in data.index.readable.near_duplicate_sets:
        splits = sorted({split_key(samples.splits[row]) for row in rows})
        if len(splits) > 1:
            reason = f"the same image is in {listing(splits, 4)}"
            reasons |= {row: Finding(row, 1 / len(splits), reason) for row in rows}
    for row, group in data.index.rows_of_held_out_groups().items():
        earlier = [reasons[row].reason] if row in reasons else []
        reasons[row] = Finding(row, 0.5, "; ".join([*earlier, f"{SHARED_GROUP}: {group}"]))
    yield from reasons.values()


def _poor(
    name: str, reason: str, stat: str, share: float, floor: int = 0, **rest: Any
) -> IssueKind:
    """The images whose `stat` is under `share` of the set's lower quartile, or under `floor`.

    The cut is relative so that, for example, a set of small images is not all tiny.
    """

    def find(data: ScanData) -> Findings:
        if data.index.images:
            rows = data.index.readable.rows
            values = data.index.images.stats()[stat][rows]
            cut = max(share * np.percentile(values, 25), floor)
            for at in np.flatnonzero(values < cut):
                yield Finding(int(rows[at]), values[at] / cut, reason)

    return IssueKind(name, name.title(), find, of_image=True, **rest)


LABEL = IssueKind(
    "label",
    "Suspect labels",
    find_labels,
    action="on_suspect",
    note="Their labels are probably wrong.",
)
OUTLIER = IssueKind(
    "outlier",
    "Off-topic images",
    find_outliers,
    action="drop_if_suspect",
    gated_if_new=True,
    note="They seem not to belong in this set.",
)
IMAGE_ISSUES = (
    IssueKind(
        "duplicate",
        "Duplicates",
        _duplicates,
        action="keep_one",
        grouped_by="copy_group",
        gated_if_new=True,
        of_image=True,
        note="The same image, perhaps resized or saved again.",
    ),
    IssueKind(
        "near_duplicate",
        "Near-duplicates",
        _near_duplicates,
        grouped_by="duplicate_group",
        of_image=True,
        note="Mirrored, cropped or otherwise edited. Within one split, all of them stay unless you"
        " drop some.",
    ),
    IssueKind(
        "conflict",
        "Conflicts",
        _conflicts,
        action="keep_one",
        grouped_by="copy_group",
        note="Duplicates that have different labels.",
    ),
    IssueKind(
        "leak",
        "Leaks",
        _leaks,
        action="keep_one",
        grouped_by="duplicate_group",
        of_image=True,
        note="The same image, edited or not, or the same group is in several splits. That inflates"
        " accuracy. Both sides of each leak are listed.",
    ),
    _poor("blank", "nearly all one shade", "contrast", 0.05, floor=1, gated_if_new=True),
    _poor("dark", "far darker than the rest of the set", "highlight", 0.35, gated_if_new=True),
    _poor(
        "blurry",
        "far less sharp than the rest of the set",
        "sharpness",
        BLURRY_SHARE,
        explained_by=("blank", "dark", "tiny"),
    ),
    _poor("tiny", "far smaller than the rest of the set", "area", 0.3**2),
    _poor("narrow", "far narrower than the rest of the set", "squareness", 0.45),
)
