"""Tell a split from the name of a file or of its folders."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cleanlab_lite.images.sources import buckets, remote
from cleanlab_lite.images.sources.files import is_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.settings import address_of
from cleanlab_lite.splits import SPLITS, name_words, split_kind
from cleanlab_lite.storage import absolute_path
from cleanlab_lite.text import as_text

SHARD_NAME = re.compile(r"(.*)-\d+-of-(\d+)")
MAX_SPLITS = 6
"""More folders than this, side by side, are taken for classes. Chosen by judgement."""

_CONTENT_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpeg", "label", "labels", "annotations", "shards"}
)
_FILLER_WORDS = _CONTENT_WORDS | {"set", "split", "data", "dataset", "list", "files", "shard"}
_FILLER_WORDS |= {"public", "private", "mini", "final"}
_EVERYDAY_WORDS = frozenset({"valid", "dev", "unseen", "query"})
_SUFFIXES = re.compile(r"(\.tar)?\.[a-z]\w{1,6}$", re.IGNORECASE)


def is_plain_split(name: str) -> bool:
    """Whether `name` names a split and nothing else: `val2017` does, and `test_tube` does not."""
    others = set(name_words(name)) - SPLITS - _FILLER_WORDS
    return bool(split_kind(name)) and all(len(word) == 1 for word in others)


def is_surely_held_out(name: str) -> bool:
    """Whether `name` is a held-out split even with no training split beside it.

    `valid` is not, since it could be a class or a status.
    """
    is_everyday = SPLITS.intersection(name_words(name)) <= _EVERYDAY_WORDS
    return is_plain_split(name) and split_kind(name) != "train" and not is_everyday


def split_in(place: Place) -> str | None:
    """The split that a file's name gives, or else the innermost folder that is named after one."""
    for name in reversed(place):
        if kind := split_kind(name):
            shard = SHARD_NAME.match(name)
            if shard and split_kind(shard[1]):
                return as_text(shard[1])
            words = (word for word in re.split(r"[-._ 0-9]", name) if split_kind(word) == kind)
            return as_text(next(words, _unnumbered(name)))
    return None


def splits_in(places: Sequence[Place]) -> list[str | None]:
    """`split_in` for each place. A file or folder beside a training split is a split too."""
    known = {place: split_in(place) for place in dict.fromkeys(places)}
    training = (place for place, split in known.items() if split_kind(split or "") == "train")
    if first := next(training, None):
        depth = max(at for at, name in enumerate(first) if split_kind(name))
        for place, split in known.items():
            if split is None and len(place) > depth:
                known[place] = as_text(_unnumbered(place[depth]))
    return [known[place] for place in places]


def splits_in_folders(folders: Sequence[Place], labels: Sequence[str | None]) -> list[str | None]:
    """Each image's split, if one level of the images' `folders` divides them into splits."""
    classes = set(labels)
    for depth in range(max(map(len, folders), default=0)):
        names = [as_text(each[depth]) if len(each) > depth else None for each in folders]
        distinct = set(names)
        if len(distinct) < 2:
            continue
        known = {name for name in distinct - classes if name and split_kind(name)}
        training = {name for name in known if split_kind(name) == "train"}
        plain = set(filter(is_plain_split, training))
        trained = {label for name, label in zip(names, labels, strict=True) if name in plain}
        if training and len(distinct) <= MAX_SPLITS and (known - training or len(trained) > 1):
            return names
        if sure := set(filter(is_surely_held_out, known)):
            return [name if name in sure else None for name in names]
    return [None] * len(folders)


def split_of_path(path: Path) -> str | None:
    """The split that a whole set belongs to, by the name of its file or folder.

    The folder above counts too, for `val/images` and `test/labels.csv`, or if a training split
    lies beside that folder. Folders further up say nothing about the set.
    """
    path = absolute_path(path)
    if _is_own_split(path):
        return split_in((path.name,))
    for _ in range(2):
        words = set(name_words(path.name))
        is_content = is_file(path) or bool(words and words <= _CONTENT_WORDS)
        path = path.parent
        is_plain = is_plain_split(path.name) and "dev" not in name_words(path.name)
        if not _is_home(path) and ((is_content and is_plain) or _lies_beside_training(path)):
            return split_in((path.name,))
        if not is_content:
            break
    return None


def _is_own_split(path: Path) -> bool:
    """Whether `path` is named as one split, like `val2017` and unlike `test_tubes`."""
    name = _stem(path)
    words = name_words(name)
    kinds = set(map(split_kind, words)) - {None}
    if not kinds or _is_home(path):
        return False
    if "train" in kinds:
        return split_kind(name) == "train"
    last = [word for word in words if word not in _FILLER_WORDS][-1]
    return is_plain_split(name) or is_surely_held_out(last) or _lies_beside_training(path)


def _lies_beside_training(path: Path) -> bool:
    """Whether `path` is named like `seg_test`, and lies beside a `seg_train`."""

    def other_words(each: Path) -> list[str]:
        return [word for word in name_words(_stem(each)) if word not in SPLITS]

    if split_kind(path.name) in ("validation", "test"):
        with suppress(OSError):
            address = address_of(path.parent)
            beside = (
                map(path.with_name, remote.names_in(address)) if address else path.parent.iterdir()
            )
            training = (each for each in beside if split_kind(each.name) == "train")
            return other_words(path) in map(other_words, training)
    return False


def _is_home(path: Path) -> bool:
    return path.parent.name in ("home", "Users")


def _stem(path: Path) -> str:
    is_unlisted = address_of(path) and not buckets.is_folder(path)
    return _SUFFIXES.sub("", path.name) if is_unlisted or is_file(path) else path.name


def _unnumbered(name: str) -> str:
    """A file's name without its extension and its shard number."""
    return re.sub(r"[-_]\d+(-of-\d+.*)?$", "", _SUFFIXES.sub("", name)) or name
