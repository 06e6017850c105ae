"""The orders in which programs list a set's images and classes. A .npy file does not say which."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Any, Literal

import numpy as np

from cleanlab_lite.arrays import Ints
from cleanlab_lite.formats.folder import FolderLayout
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import split_kind

Usage = Literal["standard", "common", "rare"]
Key = Callable[[Place], Any]

_MAX_PERMUTED_SPLITS = 3  # With more splits, only their usual order is tried. Chosen by judgement.
_SPLIT_KINDS = ("train", "validation", "test", None)


@dataclass(frozen=True, eq=False)
class RowOrder:
    """Row i of an array in this order belongs to the sample `rows[i]`."""

    name: str
    rows: Ints
    usage: Usage


def row_orders(samples: Samples) -> list[RowOrder]:
    """The distinct orders, with the report's first. A table has one order, so others are `rare`."""
    is_folder = isinstance(samples.layout, FolderLayout)
    plain = [RowOrder("the report's order", np.arange(len(samples)), "standard")]
    plain += _path_orders(samples)
    distinct: dict[bytes, RowOrder] = {}
    for order in (*plain, *_split_orders(plain, samples.splits)):
        usage = order.usage if is_folder or not distinct else "rare"
        distinct.setdefault(order.rows.tobytes(), RowOrder(order.name, order.rows, usage))
    return list(distinct.values())


def class_orders(classes: Sequence[str]) -> list[list[str]]:
    """The distinct ways to sort `classes`. The first is by value for numbers, or else Python's."""
    keys: list[Callable[[str], Any]] = [str, str.lower, _natural, lambda n: _natural(n.lower())]
    keys = [int, *keys] if all(map(str.isdecimal, classes)) else keys
    return [*map(list, dict.fromkeys(tuple(sorted(sorted(classes), key=key)) for key in keys))]


def _path_orders(samples: Samples) -> Iterator[RowOrder]:
    layout, places = samples.layout, [tuple(name.split("/")) for name in samples.ids]
    if all(len(place) == 1 for place in places) and not isinstance(layout, FolderLayout):
        return
    depth = layout.label_depth + 1 if isinstance(layout, FolderLayout) else -1
    keys: list[tuple[str, Usage, Key]] = [
        ("ImageFolder's order", "standard", lambda p: (p[:depth], "/".join(p[:-1]), p[-1])),
        ("sorted order", "common", "/".join),
        ("sorted order, folder by folder", "common", tuple),
        ("sorted order, ignoring case", "common", lambda p: "/".join(p).lower()),
        ("sorted order, by folder and ignoring case", "common", lambda p: [*map(str.lower, p)]),
        ("natural order", "common", lambda p: _natural("/".join(p))),
        ("natural order, folder by folder", "common", lambda p: [*map(_natural, p)]),
        ("natural order, ignoring case", "common", lambda p: _natural("/".join(p).lower())),
    ]
    for name, usage, key in keys:
        yield RowOrder(name, _argsort([*map(key, places)]), usage)
    if isinstance(layout, FolderLayout) and layout.root.is_dir():
        yield from _listed_orders(layout)


def _listed_orders(layout: FolderLayout) -> Iterator[RowOrder]:
    """As os.listdir and glob give the files, which differs between file systems."""

    @cache
    def positions(folder: Place) -> dict[str, int]:
        return {path.name: at for at, path in enumerate(layout.root.joinpath(*folder).iterdir())}

    listed = [[positions(p[:at]).get(name, 0) for at, name in enumerate(p)] for p in layout.places]
    in_sorted_folders = [(p[:-1], own[-1]) for p, own in zip(layout.places, listed, strict=True)]
    name = "the file system's order"
    yield RowOrder(f"{name}, in sorted folders", _argsort(in_sorted_folders), "rare")
    yield RowOrder(name, _argsort(listed), "rare")


def _split_orders(orders: list[RowOrder], splits: list[str | None]) -> Iterator[RowOrder]:
    """Each of `orders` with one split after another, as when their arrays are concatenated."""
    names, numbers = np.unique([split or "" for split in splits], return_inverse=True)
    if len(names) < 2:
        return
    usual = sorted(range(len(names)), key=lambda at: _SPLIT_KINDS.index(split_kind(names[at])))
    for sequence in permutations(usual) if len(names) <= _MAX_PERMUTED_SPLITS else [tuple(usual)]:
        position = np.argsort(sequence)[numbers]
        for order in orders:
            rows = order.rows[np.argsort(position[order.rows], kind="stable")]
            name = f"{order.name}, with the splits as {', '.join(names[list(sequence)])}"
            yield RowOrder(name, rows, order.usage if list(sequence) == usual else "rare")


def _natural(name: str) -> list[str | int]:
    """A sort key by which 2 comes before 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def _argsort(keys: Sequence[Any]) -> Ints:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))
