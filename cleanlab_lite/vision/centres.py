"""Tell the images that are unlike every class, by their cosine to the nearest class centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy import sparse

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks, l2_normalize
from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import CENTRES, check_format

FORMAT_VERSION = 1
MAX_ROWS = 200  # Of each class. A judgement: more hardly move a centre.
_UNKNOWN_SHARE = 0.025  # Of new images of the known classes. A judgement.
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Centres:
    """Unit `vectors` (K, d). An image with no cosine of `cut` or more to any is unknown."""

    vectors: Floats
    cut: float

    @classmethod
    def fit(cls, features: Floats, classes: Sequence[Sequence[int]], groups: Ints) -> "Centres":
        """Each row has some `classes`. It is measured against centres that lack its whole group."""
        unit, groups = l2_normalize(features), np.unique(groups, return_inverse=True)[1]
        rows = np.repeat(np.arange(len(classes)), [*map(len, classes)])
        numbers = np.unique(np.concatenate(classes), return_inverse=True)[1]
        cells, cell = np.unique(np.c_[numbers, groups[rows]], axis=0, return_inverse=True)
        sums, of_cell = (_sums(unit, rows, keys) for keys in (numbers, cell.ravel()))
        vectors, best = l2_normalize(sums), np.zeros(len(unit))
        without = np.vecdot(unit[rows], l2_normalize(sums[numbers] - of_cell[cell.ravel()]))
        for block in blocks(len(unit), _BLOCK_VALUES // len(vectors)):
            cosines = unit[block] @ vectors.T
            own = slice(*rows.searchsorted([block.start, block.stop]))
            cosines[rows[own] - block.start, numbers[own]] = without[own]
            best[block] = cosines.max(axis=1)
        # A class with one group has no centre without it.
        measured = np.unique(rows[np.bincount(cells[:, 0])[numbers] > 1])
        cut = np.quantile(best[measured], _UNKNOWN_SHARE, method="weibull") if len(measured) else -1
        return cls(vectors.astype(np.float32), float(cut))

    def is_unknown(self, features: Floats) -> Mask:
        return (l2_normalize(features) @ self.vectors.T).max(axis=1) < self.cut

    def save(self, folder: Path) -> None:
        tensors = {"centres": np.ascontiguousarray(self.vectors), "cut": np.array([self.cut])}
        (folder / CENTRES).write_bytes(save(tensors, {"format_version": str(FORMAT_VERSION)}))


def load_centres(folder: Path) -> Centres | None:
    """None for a model that was saved without them."""
    if not (path := folder / CENTRES).exists():
        return None
    try:
        with safe_open(str(path), "np") as file:
            check_format(path, int(file.metadata()["format_version"]), FORMAT_VERSION)
            return Centres(file.get_tensor("centres"), float(file.get_tensor("cut")[0]))
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Train again, or delete it.") from error


def _sums(unit: Floats, rows: Ints, keys: Ints) -> Floats:
    shape = keys.max() + 1, len(unit)
    return sparse.csr_array((np.ones(len(rows), unit.dtype), (keys, rows)), shape) @ unit
