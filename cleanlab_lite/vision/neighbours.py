"""Each row's nearest other rows, by cosine."""

import numpy as np
import torch

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.vision.runtime import Runtime

_BLOCK_VALUES = 1 << 23


def nearest(
    vectors: Floats, among: Ints, count: int, kin: Ints, runtime: Runtime
) -> tuple[Ints, Floats]:
    """For each unit vector, the `count` nearest of the rows `among`, and their cosines.

    Rows with the same `kin` number are never neighbours. Both results are (n, count), nearest
    first, with a cosine of minus infinity where there are too few.
    """
    count = min(count, len(among))
    queries, families = (torch.from_numpy(array).to(runtime.device) for array in (vectors, kin))
    candidates, their_families = queries[among], families[among]
    found = np.empty((len(vectors), count), dtype=np.int64)
    cosines = np.empty((len(vectors), count), dtype=np.float32)
    block = max(_BLOCK_VALUES // len(among), 64)
    for start in range(0, len(vectors), block):
        rows = slice(start, start + block)
        scores = queries[rows] @ candidates.T
        scores.masked_fill_(families[rows, None] == their_families, -torch.inf)
        best = scores.topk(count)
        found[rows], cosines[rows] = among[best.indices.cpu().numpy()], best.values.cpu().numpy()
    return found, cosines
