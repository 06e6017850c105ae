"""A data set as rows. Every reader returns this, and later steps keep its row numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.layout import Layout
from cleanlab_lite.data.tags import names_in

_TRAIN_WORDS = frozenset({"train", "training", "trn"})
_VAL_WORDS = frozenset({"val", "valid", "validation"})
_TEST_WORDS = frozenset(
    {"test", "testing", "tst", "eval", "evaluation", "holdout", "heldout", "unseen", "query"}
)
SPLITS = _TRAIN_WORDS | _VAL_WORDS | _TEST_WORDS | {"dev"}
_JOINED_WORDS = re.compile(
    rf"(public|private|mini)?({'|'.join(sorted(SPLITS))})(val|valid)?(set|data|images|aug)?"
)
_UNLABELED = (("unlabeled",), ("unlabelled",), ("unsupervised",))

UNASSIGNED = "unassigned"
"""The split of the rows that have none, in a set that names its training rows."""
NO_SPLITS = "none"
"""As --split-column: no column holds splits, and the set's own name is not one."""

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
    """Loads a manifest's columns, except those of the image and the label, and `split`."""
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
    tables: list[Path] = field(default_factory=list)
    """The manifest files that the rows are from."""
    is_one_split: bool = False
    """Whether `splits` only repeats the set's own name, as for `data/test`."""

    def __len__(self) -> int:
        return len(self.ids)

    def class_sizes(self) -> Counter[str]:
        """The number of rows of each class, or with each tag."""
        return Counter(name for each in self.labels for name in names_in(each, self.multi_label))

    def location(self, row: int) -> Location:
        return self.locate(row) if self.locate else next(islice(self.locations(), row, None))


def held_out(splits: Iterable[str | None]) -> Mask:
    """Mark the rows that are never trained on, and that no model cleans."""
    return np.array([*map(is_held_out, splits)], dtype=bool)


@lru_cache(maxsize=1024)
def is_held_out(split: str | None) -> bool:
    """Every split is held out, except the training splits and a pool of unlabeled images."""
    if not split or not split.strip():
        return False
    return split_kind(split) != "train" and name_words(split) not in _UNLABELED


def split_key(split: str | None) -> str:
    """The name by which splits are compared. All training data is one split."""
    return normalize_name(split) if split and is_held_out(split) else "train"


@lru_cache(maxsize=1024)
def split_kind(name: str) -> str | None:
    """`train`, `validation` or `test`, if `name` has a word for one.

    A held-out word outweighs `train`, as in `train_holdout`. The exception is `trainval`.
    """
    words = name_words(name)
    after_train = {second for first, second in pairwise(words) if first in _TRAIN_WORDS}
    negated = {second for first, second in pairwise(words) if first in ("no", "non", "not")}
    if _TEST_WORDS.intersection(words) or negated & _TRAIN_WORDS:
        return "test"
    if "dev" in words or _VAL_WORDS.intersection(words) - after_train:
        return "validation"
    return "train" if _TRAIN_WORDS.intersection(words) else None


@lru_cache(maxsize=1024)
def name_words(name: str) -> tuple[str, ...]:
    """The words of `seg_test`, `val2017`, `PublicTest` or `trainval`, in lower case."""
    text = normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+", re.sub(r"(h[eo]ld)[-_ ]out", r"\1out", text)):
        joined = _JOINED_WORDS.fullmatch(word)
        words += filter(None, joined.groups()) if joined else [word]
    return tuple(words)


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
