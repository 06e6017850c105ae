"""Choose the rows that best cover a set: greedy facility location.

Each step takes the row that most lowers the sum of all rows' distances to their nearest chosen row
(Nemhauser, Wolsey and Fisher, 1978). On seven sets this covered better than k-means.
"""

from collections.abc import Iterator

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask, blocks, l2_normalize

# These values are judgements.
_CELL_ROWS = 3000  # Rows whose distances are held at once. More cover a little better, but slowly.
_ROWS_PER_CHOICE = 30  # Of a larger set, a sample of this many for each chosen row is covered.
_SIMILAR = 0.7  # A distance between unit vectors, which is a cosine of about 0.75.
_QUALITY_WEIGHT = 0.5  # The distance that a row pays for each unit of quality that it lacks.
_FAR = 2  # No two unit vectors are further apart.


def quotas(strata: Ints, fixed: Mask, count: int, optional: int = -1) -> Ints:
    """Share `count` among the strata by their sizes, after their `fixed` rows and one for each.

    The stratum `optional` is not sure of one. This is Sainte-Laguë's rule. The result exceeds
    `count` only if the fixed rows do.
    """
    sizes, held = np.bincount(strata), np.bincount(strata, fixed)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    rank = np.arange(len(owner)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    order = np.lexsort(
        ((rank + 0.5) / sizes[owner], (rank > 0) | (owner == optional), rank >= held[owner])
    )
    return np.bincount(owner[order[: max(count, fixed.sum())]], minlength=len(sizes))


def cover(features: Floats, rows: Ints, quality: Floats, fixed: Mask, count: int) -> Ints:
    """`count` of the `rows`, which are in random order, with those that add most first.

    `features` (n, d), `quality` (n,) and `fixed` (n,) are of all rows. The fixed ones among `rows`
    come first. Of similar rows, one of higher quality is preferred.
    """
    given, free = rows[fixed[rows]], rows[~fixed[rows]]
    wanted = count - len(given)
    if wanted <= 0 or not len(free):
        return given
    sample, found = free[: max(_CELL_ROWS, _ROWS_PER_CHOICE * wanted)], []
    anchors = l2_normalize(features[given])
    for cell in _cells(features, sample):
        order, gains = _greedy(l2_normalize(features[cell]), quality[cell], anchors, wanted)
        found.append((cell[order], gains))
    chosen, gains = map(np.concatenate, zip(*found, strict=True))
    return np.r_[given, chosen[np.argsort(-gains, kind="stable")[:wanted]]]


def _cells(features: Floats, rows: Ints) -> Iterator[Ints]:
    """Halve the rows along their principal axis until each part is small enough."""
    if len(rows) <= _CELL_ROWS:
        yield rows
        return
    sample = l2_normalize(features[rows[:_CELL_ROWS]])
    sample -= sample.mean(axis=0)
    axis = sample[0]
    for _ in range(10):  # Power iteration.
        axis = l2_normalize((sample @ axis @ sample)[None])[0]
    places = [l2_normalize(features[rows[block]]) @ axis for block in blocks(len(rows), _CELL_ROWS)]
    for half in np.array_split(np.argsort(np.concatenate(places), kind="stable"), 2):
        yield from _cells(features, rows[np.sort(half)])


def _greedy(vectors: Floats, quality: Floats, anchors: Floats, count: int) -> tuple[Ints, Floats]:
    """The first `count` choices beside the `anchors`, and what each takes off the sum."""
    costs = _distances(vectors, vectors)  # What row i pays if row j stands for it.
    best_nearby = np.where(costs < _SIMILAR, quality, quality[:, None]).max(axis=1)
    costs += (_QUALITY_WEIGHT * (best_nearby - quality)).astype(np.float32)
    paid = np.full(len(vectors), _FAR, np.float32)
    for block in blocks(len(anchors), _CELL_ROWS):
        paid = np.minimum(paid, _distances(vectors, anchors[block]).min(axis=1))
    gains = np.maximum(paid[:, None] - costs, 0).sum(axis=0, dtype=float)
    order, taken = np.empty(min(count, len(vectors)), int), np.empty(min(count, len(vectors)))
    for step in range(len(order)):
        order[step] = choice = gains.argmax()
        taken[step], gains[choice] = gains[choice], -np.inf
        nearer = np.flatnonzero(costs[:, choice] < paid)
        old, new = paid[nearer, None], costs[nearer, choice, None]
        gains -= (old - costs[nearer].clip(new, old)).sum(axis=0, dtype=float)
        paid[nearer] = new[:, 0]
    return order, taken


def _distances(these: Floats, others: Floats) -> Floats:
    return np.sqrt(np.maximum(2 - 2 * these @ others.T, 0))
