"""What the name of a split means: whether it is for training, or held out."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.text import normalize_name

_TRAIN_WORDS = frozenset({"train", "training", "trn"})
_VAL_WORDS = frozenset({"val", "valid", "validation"})
_TEST_WORDS = frozenset(
    {"test", "testing", "tst", "eval", "evaluation", "holdout", "heldout", "unseen", "query"}
)
SPLITS = _TRAIN_WORDS | _VAL_WORDS | _TEST_WORDS | {"dev"}
_JOINED_WORDS = re.compile(
    rf"(public|private|mini)?({'|'.join(sorted(SPLITS))})(val|valid)?(set|data|images|aug)?"
)
_LABELED = (("labeled",), ("labelled",))
_UNLABELED = (("unlabeled",), ("unlabelled",), ("unsupervised",))
UNASSIGNED = "unassigned"
"""The split of the rows that have none, in a set that names its training rows."""
NO_SPLITS = "none"
"""As --split-column: no column holds splits, and the set's own name is not one."""


def held_out(splits: Iterable[str | None]) -> Mask:
    """Mark the rows that are never trained on, and that no model cleans."""
    return np.array([*map(is_held_out, splits)], dtype=bool)


def leaked(groups: Floats | Ints, is_held_out: Mask) -> Mask:
    """Mark the held-out rows whose group of duplicates has a training row. NaN is no group."""
    return np.isin(groups, groups[~is_held_out]) & is_held_out


@lru_cache(maxsize=1024)
def is_held_out(split: str | None) -> bool:
    """Every split is held out, except the training splits and a pool of unlabeled images."""
    if not split or not split.strip():
        return False
    return split_kind(split) != "train" and not is_pool(split)


def is_pool(name: str) -> bool:
    """Whether a split is named as one of unlabeled images."""
    return name_words(name) in _UNLABELED


def is_no_class(name: str) -> bool:
    """The same for a folder among those of classes, where `unsupervised` may well be one."""
    return name_words(name) in _UNLABELED[:2]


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
    return "train" if _TRAIN_WORDS.intersection(words) or words in _LABELED else None


@lru_cache(maxsize=1024)
def name_words(name: str) -> tuple[str, ...]:
    """The words of `seg_test`, `val2017`, `PublicTest` or `trainval`, in lower case."""
    text = normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    words: list[str] = []
    for word in re.findall(r"[^\W\d_]+", re.sub(r"(h[eo]ld)[-_ ]out", r"\1out", text)):
        joined = _JOINED_WORDS.fullmatch(word)
        words += filter(None, joined.groups()) if joined else [word]
    return tuple(words)
