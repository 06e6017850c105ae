"""Find the order of a .npy file's rows and columns, from the labels and the pixels.

In the right order, rows that are neighbours in the array belong to images that have the same label
and look alike. Two orders are compared by a paired test over the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from cleanlab_lite.arrays import Floats, Ints, blocks, l2_normalize
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.arrays.orders import RowOrder, class_orders, row_orders
from cleanlab_lite.formats.folder import FolderLayout
from cleanlab_lite.images import memmap
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.stats import THUMB_SIDE, ImageStats
from cleanlab_lite.samples import Samples
from cleanlab_lite.selection.label_noise.labels import class_numbers
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime

_NEIGHBOURS = 5
"""As many as the smallest class that is scored has images."""

_CLEAR_SIGMAS = 4.0
"""Neighbours are often mutual, which widens the test's spread by up to the root of 2. So this is
about three true standard deviations."""

_CHANCE_SIGMAS = 3.0
"""Chance exceeds this about once in a hundred times."""

_BLOCK_ROWS = 8192
_WAY_OUT = "Give a parquet file with a column id, which is matched by the ids of the report."


@dataclass(frozen=True)
class ArrayMatch:
    """Each sample's row in the array, each column's class, and what differs from the default."""

    rows: Ints
    classes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class ArrayMatcher:
    """`array` has a row for each sample. If it holds class scores, `classes` are not empty."""

    path: Path
    array: Floats
    classes: list[str]
    samples: Samples
    images: WholeImages | None
    runtime: Runtime

    def match(self) -> ArrayMatch:
        orders = row_orders(self.samples)
        order = self._best_order(orders) if len(orders) > 1 or self._is_folder else orders[0]
        classes = self._best_columns(order) if self.classes else []
        warnings = []
        if order is not orders[0]:
            warnings.append(f"The rows of {self.path} are read in {order.name}, which fits best.")
        if self._is_folder and not self.classes and not self._pixels_confirm(order):
            warnings.append(
                f"The images do not confirm that {self.path} has the files of each folder in "
                f"{order.name}. If it has not, the scores land on other images. {_WAY_OUT}"
            )
        if self.classes and classes != class_orders(self.classes)[0]:
            warnings.append(
                f"The columns of {self.path} are read as {listing(classes)}, which fits best."
            )
        return ArrayMatch(np.argsort(order.rows), classes, warnings)

    def _best_order(self, orders: list[RowOrder]) -> RowOrder:
        """The first order that no other clearly beats, by the labels and then by the pixels."""
        totals = {order: self._label_fit(order).sum() for order in orders}
        best = max(orders, key=totals.__getitem__)
        if self._is_folder and len(self._names) > 1:
            self._require_sorted_folders(best)
        best_fit = self._label_fit(best)
        orders = [o for o in orders if _sigmas(best_fit - self._label_fit(o)) < _CLEAR_SIGMAS]
        if len(orders) > 1 and self.images:
            best_fit = max(map(self._pixel_fit, orders), key=np.sum)
            orders = [o for o in orders if _sigmas(best_fit - self._pixel_fit(o)) < _CLEAR_SIGMAS]
        first, *others = sorted(orders, key=lambda order: order.usage == "rare")
        for other in others:
            if self._is_rival(other, first, totals[other] >= totals[first]):
                raise InputError(
                    f"The rows of {self.path} may be in {first.name} or in {other.name}. The two "
                    f"differ in {np.sum(first.rows != other.rows):,} rows, and neither the labels "
                    f"nor the images tell which is meant. {_WAY_OUT}"
                )
        if self._is_folder and first.usage == "rare" and not self._pixels_confirm(first):
            raise InputError(
                f"The rows of {self.path} are in no sorted order. They may be in {first.name}, "
                f"but the images do not confirm that. {_WAY_OUT}"
            )
        return first

    def _pixels_confirm(self, order: RowOrder) -> bool:
        return self.images is not None and _sigmas(self._pixel_fit(order)) >= _CLEAR_SIGMAS

    def _is_rival(self, other: RowOrder, first: RowOrder, fits_as_well: bool) -> bool:
        """Whether `other` leaves `first` in doubt, when neither is clearly the better.

        A standard order is believed over any other, unless the labels or the pixels lean to that.
        """
        if other.usage == "rare":
            return False
        if other.usage == first.usage == "standard":
            return True
        if first.usage != "standard":
            return fits_as_well
        fits = [self._label_fit, self._pixel_fit] if self.images else [self._label_fit]
        return any(_sigmas(fit(other) - fit(first)) >= _CHANCE_SIGMAS for fit in fits)

    def _require_sorted_folders(self, order: RowOrder) -> None:
        """If the folders are in another order, that of the files in them is unknown too."""
        gain = self._agreement(self._by_blocks(order.rows)) - self._agreement(order.rows)
        if _sigmas(gain) >= _CLEAR_SIGMAS:
            raise InputError(
                f"The rows of {self.path} do not fit the images: they seem to hold the class "
                f"folders in an order that is not sorted. {_WAY_OUT}"
            )

    def _by_blocks(self, rows: Ints) -> Ints:
        """`rows`, with each split's folders put in the order that the array's neighbours suggest.

        At each position, take the folder whose size gives the best block: by the share of its
        rows' neighbours that lie in it, times how far that share exceeds chance.
        """
        splits = np.array([split or "" for split in self.samples.splits])[rows]
        ordered = []
        for low, high in pairwise(_run_bounds(splits)):
            left = np.split(rows[low:high], _run_bounds(self._folders[rows[low:high]])[1:-1])
            start = low
            while left:
                sizes = np.array([*map(len, left)])
                links = self._neighbours[start : start + sizes.max()]
                own = np.arange(len(links))[:, None] + np.zeros_like(links)
                counted = (links >= low) & (links < high)
                last = np.where(links >= start, np.maximum(links - start, own), len(links))
                made, kept = (
                    np.bincount(each[counted].clip(max=len(links)), minlength=len(links)).cumsum()
                    for each in (own, last)
                )
                share = kept[sizes - 1] / (made[sizes - 1] + 1)
                ordered.append(left.pop(np.argmax(share**2 / sizes)))
                start += len(ordered[-1])
        return np.concatenate(ordered)

    def _best_columns(self, order: RowOrder) -> list[str]:
        """A sorted order of the classes, unless another clearly fits the labels better."""
        labels, usual = self._labels[order.rows], class_orders(self.classes)
        hits = [self._hits(labels, classes) for classes in usual]
        best = max(hits, key=np.sum)
        at = next(at for at, own in enumerate(hits) if _sigmas(best - own) < _CLEAR_SIGMAS)
        free = self._assigned_columns(labels, usual[at])
        if _sigmas(self._hits(labels, free) - hits[at]) < _CLEAR_SIGMAS:
            return usual[at]
        if len(_run_bounds(self._folders[order.rows])) - 1 > self._folders.max() + 1:
            return free
        # Where each class's rows lie together, moved rows look just like moved columns.
        moved = [name for name, other in zip(usual[at], free, strict=True) if name != other]
        raise InputError(
            f"In {self.path}, the rows of {listing(moved)} favour each other's columns. Its rows "
            "or columns are in an unknown order, or these classes are swapped. Give a parquet or "
            "CSV file with a column id, and a column named for each class."
        )

    def _assigned_columns(self, labels: Ints, classes: list[str]) -> list[str]:
        """Give each class the column that most of its rows favour, or else its own."""
        count, known = len(classes), labels != NO_LABEL
        own = np.argsort(self._numbers(classes))[labels[known]]
        pairs, votes = np.unique(own * count + self._favoured[known], return_counts=True)
        chosen = 2 * votes > np.bincount(own, minlength=count)[pairs // count] + 1
        wanted = csr_array((votes[chosen], np.divmod(pairs[chosen], count)), (count, count))
        _, columns = min_weight_full_bipartite_matching(
            wanted + eye_array(count) / 2, maximize=True
        )
        return [classes[at] for at in np.argsort(columns)]

    def _label_fit(self, order: RowOrder) -> Floats:
        fit = self._agreement(order.rows)
        if self.classes:
            hits = (self._hits(self._labels[order.rows], c) for c in class_orders(self.classes))
            fit += max(hits, key=np.sum)
        return fit

    def _agreement(self, rows: Ints) -> Floats:
        """For each row of the array, the share of its neighbours that have its label."""
        labels = self._labels[rows]
        return np.mean(labels[self._neighbours] == labels[:, None], axis=1) * (labels != NO_LABEL)

    def _hits(self, labels: Ints, classes: list[str]) -> Floats:
        return (self._numbers(classes)[self._favoured] == labels).astype(float)

    def _pixel_fit(self, order: RowOrder) -> Floats:
        """For each row of the array, its image's mean similarity to those of its neighbours."""
        looks = self._looks[order.rows]
        return np.mean([np.vecdot(looks, looks[each]) for each in self._neighbours.T], axis=0)

    def _numbers(self, classes: Sequence[str]) -> Ints:
        return np.searchsorted(self._names, classes)

    @property
    def _is_folder(self) -> bool:
        return isinstance(self.samples.layout, FolderLayout)

    @cached_property
    def _names(self) -> list[str]:
        return sorted(set(filter(None, self.samples.labels)))

    @cached_property
    def _labels(self) -> Ints:
        return class_numbers(self.samples.labels, self._names)

    @cached_property
    def _folders(self) -> Ints:
        """A number for each pair of a split and a label."""
        splits = np.unique([split or "" for split in self.samples.splits], return_inverse=True)[1]
        return np.unique(splits * (len(self._names) + 1) + self._labels, return_inverse=True)[1]

    @cached_property
    def _favoured(self) -> Ints:
        return np.asarray(self.array.argmax(axis=1))

    @cached_property
    def _neighbours(self) -> Ints:
        each = np.arange(len(self.array))
        vectors = memmap.center_and_normalize(memmap.take(self.array, each), each)
        count = min(_NEIGHBOURS, max(len(each) - 1, 1))
        return nearest(vectors, each, count, each, self.runtime)[0]

    @cached_property
    def _looks(self) -> Floats:
        """Each image's appearance as a unit vector, less the mean of its split and label."""
        assert self.images
        looks = _appearance(self.images.decoded().stats())
        sums = np.zeros((self._folders.max() + 1, looks.shape[1]), np.float32)
        np.add.at(sums, self._folders, looks)
        return l2_normalize(looks - (sums / np.bincount(self._folders)[:, None])[self._folders])


def _appearance(stats: ImageStats) -> Floats:
    """Standard scores of each image's colours on a 4 x 4 grid, and of its texture and shape.

    The grid's 48 values vary together, so each counts a third.
    """
    parts = []
    for block in blocks(len(stats), _BLOCK_ROWS):
        own, thumbs = stats[block], stats[block]["thumb"].astype(np.float32)
        grid = thumbs.reshape(len(own), 4, THUMB_SIDE // 4, 4, -1, 3).mean(axis=(2, 4))
        hues, saturation = np.diff(grid).mean(axis=(1, 2)), thumbs.std(axis=3).mean(axis=(1, 2))
        edges = [np.abs(np.diff(thumbs, axis=axis)).mean(axis=(1, 2, 3)) for axis in (1, 2)]
        measured = [own[name] for name in ("contrast", "sharpness", "squareness", "highlight")]
        rest = (hues, saturation, *edges, *measured)
        parts.append(np.column_stack([grid.reshape(len(own), -1), *rest]))
    values = np.concatenate(parts)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-3)
    values[:, :48] /= 3
    return values


def _sigmas(differences: Floats) -> float:
    """How far paired `differences` lie above 0, in standard deviations of their sum."""
    return float(differences.sum() / np.sqrt(differences @ differences + 1e-12))


def _run_bounds(values: np.ndarray) -> Ints:
    """Where each run of equal values starts, and then the end of the last."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
