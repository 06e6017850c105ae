"""What a row is labelled with: nothing, a class, tags, votes, a box or a mask.

Reports and decisions store an annotation as its `label`, which is text.
"""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import ClassVar

SEPARATORS = "|;, "
"""What people type between tags."""

Corners = tuple[float, float, float, float]


class Annotation:
    plural: ClassVar[str]
    """What messages and --task call a set's annotations."""
    multiple: ClassVar[bool] = False
    """Whether one label can name several classes."""

    is_proposed: ClassVar[bool] = False
    """Whether a scan proposes it, so that the data does not have it."""

    label: str | None

    @property
    def details(self) -> tuple[tuple[str, ...], ...]:
        """What it holds that neither `label` nor the row's hash shows."""
        return ()

    def is_met(self, label: str, predicted: str) -> bool:
        """Whether a prediction is right for this row, whose label is `label` after decisions."""
        return predicted == label

    @staticmethod
    def names_in(label: str | None) -> tuple[str, ...]:
        """The classes that a stored label names."""
        return (label,) if label else ()

    @staticmethod
    def label_of(names: Iterable[str]) -> str:
        """The inverse of `names_in`."""
        return next(iter(names))


class Unlabeled(Annotation):
    """The type of a set whose labels are not read. None of its rows has an annotation."""

    plural = "unlabeled images"


@dataclass(frozen=True)
class ClassLabel(Annotation):
    plural = "classes"

    label: str


@dataclass(frozen=True)
class Votes(ClassLabel):
    """`cast` has each annotator with their class, and `counts` how many votes each stands for.

    An annotator is "" where the data names none. `label` is the majority's, or None in a tie.
    """

    plural = "votes"

    label: str | None  # type: ignore[assignment]
    cast: tuple[tuple[str, str], ...]
    counts: tuple[float, ...]
    tied: tuple[str, ...] = ()

    @classmethod
    def of(cls, counts: Mapping[tuple[str, str], float]) -> "Votes | None":
        if not counts:
            return None
        totals: dict[str, float] = {}
        for (_, label), count in counts.items():
            totals[label] = totals.get(label, 0) + count
        most = max(totals.values())
        best = sorted(label for label, total in totals.items() if total == most)
        majority, tied = (best[0], ()) if len(best) == 1 else (None, tuple(best))
        return cls(majority, tuple(counts), tuple(counts.values()), tied)

    @property
    def details(self) -> tuple[tuple[str, ...], ...]:
        votes = zip(self.cast, self.counts, strict=True)
        return tuple(vote if count == 1 else (*vote, f"{count:g}") for vote, count in votes)


@dataclass(frozen=True)
class Tags(Annotation):
    """Any number of classes. The label is their sorted list, as JSON.

    The data does not say whether the image has the tags that are `unsure`.
    """

    plural = "tags"
    multiple = True

    names: frozenset[str]
    unsure: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        """Sorted, since a rescan compares it with another process's."""
        return f"Tags({sorted(self.names)}, {sorted(self.unsure)})"

    @classmethod
    def union(cls, lists: Iterable["Tags"]) -> "Tags":
        every = list(lists)
        names = frozenset(name for each in every for name in each.names)
        return cls(names, frozenset(name for each in every for name in each.unsure) - names)

    def unsure_under(self, label: str | None) -> list[str]:
        """The tags that stay unsure once the row has this label. A tag that it names is sure."""
        return sorted(self.unsure.difference(self.names_in(label)))

    def is_met(self, label: str, predicted: str) -> bool:
        return {*self.names_in(label)} == {*self.names_in(predicted)} - {*self.unsure_under(label)}

    @property
    def details(self) -> tuple[tuple[str, ...], ...]:
        return tuple((name,) for name in self.unsure)

    @cached_property
    def label(self) -> str:  # type: ignore[override]
        return self.label_of(self.names)

    @staticmethod
    @lru_cache(maxsize=1 << 16)
    def names_in(label: str | None) -> tuple[str, ...]:
        return tuple(json.loads(label or "[]"))

    @staticmethod
    def label_of(names: Iterable[str]) -> str:
        return json.dumps(sorted(set(names)), ensure_ascii=False)


@dataclass(frozen=True)
class Box(Annotation):
    """`entry` is its position in its file.

    With neither `corners` nor a `problem`, it is a shape that ilfb cannot place, such as a point.
    """

    plural = "boxes"

    entry: int
    label: str | None
    corners: Corners | None
    problem: str | None = None
    is_crowd: bool = False
    outline: tuple[bytes, ...] = ()
    """Its polygons, each as float32 x, y, x, y and so on."""
    extras: str = ""
    """Differs between two boxes if they have other keypoints, masks or rotations."""


@dataclass(frozen=True)
class ProposedBox(Box):
    """Where a detector sees an object that has no box. `corners` are pixels, in any format."""

    is_proposed = True


@dataclass(frozen=True)
class Segmentation(Annotation):
    """An image's mask, or with no `path` the lack of one. Only its pixels tell its classes."""

    plural = "masks"
    label = "mask"

    path: str | None
    segments: tuple[tuple[int, str], ...] | None = None
    """In a panoptic set: each segment's id and class."""
    class_list: str = ""
    """A hash of the set's list of classes."""

    @property
    def details(self) -> tuple[tuple[str, ...], ...]:
        return ((self.class_list, ascii(self.segments)),)

    @staticmethod
    def names_in(label: str | None) -> tuple[str, ...]:
        return ()


def class_labels(names: Iterable[str | None]) -> list[Annotation | None]:
    """The rows of one class share one object, since a set can have millions of rows."""
    shared = cache(ClassLabel)
    return [None if name is None else shared(name) for name in names]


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
