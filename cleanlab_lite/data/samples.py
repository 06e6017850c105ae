"""A data set as rows. Every reader returns this, and later steps keep its row numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.layout import Layout
from cleanlab_lite.data.tags import names_in

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing", "eval", "evaluation"),
}
SPLITS = frozenset(word for words in _SPLIT_WORDS.values() for word in words)

Location = Path | bytes | str | None
"""A file, the image's own bytes, a web address (never fetched), or nothing."""


class Vote(NamedTuple):
    row: int
    annotator: str
    label: str


@dataclass(frozen=True)
class Samples:
    """Each list has one item for each row."""

    ids: list[str]
    labels: list[str | None]
    splits: list[str | None]
    groups: list[str | None]
    locations: Callable[[], Iterator[Location]]
    """Yields every row's image in order. Embedded images can only be streamed."""
    other_columns: Callable[[], pa.Table | None] = lambda: None
    """Loads a manifest's columns, except those of the image, the label and the split."""
    ignored: Counter[str] = field(default_factory=Counter)
    """Files that are not samples, counted by kind."""
    warnings: list[str] = field(default_factory=list)
    layout: Layout | None = None
    description: str = "a list of images"
    """What the source was taken for, and which of its columns are used."""
    locate: Callable[[int], Location] | None = None
    """Gives one row's image, where that is quicker than streaming up to it."""
    pictures: "Samples | None" = None
    """For a detection set, whose rows are boxes: the same set with a row for each picture."""
    multi_label: bool = False
    """Whether each label is a list of tags, as `tags.join_tags` writes it."""
    votes: list[Vote] = field(default_factory=list)
    """If there are several annotators. Each label is then the majority's."""

    def __len__(self) -> int:
        return len(self.ids)

    def class_sizes(self) -> Counter[str]:
        """The number of rows of each class, or with each tag."""
        return Counter(name for each in self.labels for name in names_in(each, self.multi_label))

    def location(self, row: int) -> Location:
        return self.locate(row) if self.locate else next(islice(self.locations(), row, None))


def held_out(splits: Iterable[str | None]) -> Mask:
    """Mark validation and test rows. Any other split, or none, is training data."""
    return np.array([split_kind(s or "") in ("validation", "test") for s in splits], dtype=bool)


@lru_cache(maxsize=1024)
def split_kind(name: str) -> str | None:
    """`train`, `validation` or `test`, if `name` has such a word, by Hugging Face's rules.

    Words are parted by `-`, `.`, `_`, spaces and digits, as in `fashion_test` and `val2017`.
    """
    words = set(re.split(r"[-._ 0-9]", normalize_name(name)))
    return next((kind for kind, own in _SPLIT_WORDS.items() if not words.isdisjoint(own)), None)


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
