"""Build a set's index: sort its readable rows by content, and find its duplicates."""

import numpy as np
from threadpoolctl import threadpool_limits

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, Pixels, first_equal
from cleanlab_lite.images.duplicates.alignment import PLAIN_BONUS, invariant_signatures, signatures
from cleanlab_lite.images.duplicates.groups import confirm, find_leaders
from cleanlab_lite.images.duplicates.matcher import Matcher, rough_scores
from cleanlab_lite.images.folds import ReadableRows, connected_groups, content_order, equal_pairs
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import normalize_rows, take
from cleanlab_lite.progress import Progress
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import held_out
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime

_FEATURE_NEIGHBOURS, _SIGNATURE_NEIGHBOURS = 8, 3
_MIN_ROUGH_SCORE = 0.90
"""Which pairs are compared. Judgements: more pairs find more edits, but take longer."""

_SMALL_AREA = 64**2
_CROWD, _CROWDED_COSINE, _CROWDED_SHARE = 32, 0.75, 0.04
"""Tiny digits can be as alike as duplicates. So if a small image's 32nd neighbour has a cosine over
0.75, a duplicate must lie within 4% of that distance. Judgements, which favour precision."""


def index_images(
    images: WholeImages, runtime: Runtime, run: Run, features: tuple[Ints, Floats] | None = None
) -> DatasetIndex:
    """Index the rows whose images decode. `features` are rising sample rows, and their vectors."""
    samples, seed, rows = images.samples, run.selection.seed, images.decoded().readable_rows()
    rows = rows[content_order(images.digests(rows), [samples.labels[row] for row in rows], seed)]
    distinct = np.unique(first_equal(images.digests(rows)))
    vectors = None
    if features:
        embedded, every = features
        vectors = take(every, np.searchsorted(embedded, rows[distinct]))
    leaders = executor.on_driver(
        lambda: find_duplicates(images, rows[distinct], vectors, runtime, run.progress)
    )
    same, edited, chained = (np.stack([distinct, distinct[each]]) for each in leaders)
    readable = ReadableRows.of(rows, images.digests(rows), samples.groups, seed, same, edited)
    similar = connected_groups(len(rows), equal_pairs(readable.near_duplicates.tolist()), chained)
    return DatasetIndex(samples, images, readable, similar=similar)


def index_rows(samples: Samples, contents: list[str], run: Run) -> DatasetIndex:
    """Index a set that has no images. Rows with the same hash in `contents` are duplicates."""
    seed = run.selection.seed
    rows = content_order(contents, samples.labels, seed)
    readable = ReadableRows.of(rows, [contents[row] for row in rows], samples.groups, seed)
    return DatasetIndex(samples, None, readable, similar=readable.near_duplicates)


def find_duplicates(
    images: WholeImages, rows: Ints, features: Floats | None, runtime: Runtime, progress: Progress
) -> tuple[Ints, Ints, Ints]:
    """For sample `rows` with distinct bytes: each one's leader among its duplicates, among its
    near-duplicates, and among all the images that a chain of matches leads to.

    Without `features`, cropped, padded and rotated duplicates are seldom proposed.
    """
    stats = images.stats()[rows]
    thumbs, small = stats["thumb"], stats["area"] <= _SMALL_AREA
    with progress.task("Looking for duplicates", unit="pairs") as advance:
        each = np.arange(len(rows))
        alike, cosines = nearest(signatures(thumbs), each, _CROWD, each, runtime)
        pairs = _propose(stats["trimmed"], alike[:, :_SIGNATURE_NEIGHBOURS], features, runtime)
        both_ways, places = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1, return_inverse=True)
        with threadpool_limits(1, "blas"):  # Pairs are shared out among threads instead.
            one_way = rough_scores(images, rows, thumbs, both_ways, advance)
        scores = one_way[places].reshape(2, -1).max(axis=0)
    crowd = np.where(small, cosines[:, -1], -1)[pairs].min(axis=0)
    stands_out = 1 + PLAIN_BONUS - scores < _CROWDED_SHARE * (1 - crowd)
    likely = np.where(crowd > _CROWDED_COSINE, stands_out, scores > _MIN_ROUGH_SCORE)
    with (
        progress.task("Comparing likely duplicates", unit="pairs") as advance,
        threadpool_limits(1, "blas"),
    ):
        matcher = Matcher(images, rows, thumbs, np.unique(pairs[:, likely]), advance)
        matches = confirm(pairs[:, likely], scores[likely], matcher)
        # Held-out images lead, so that all their duplicates in training are found as leaks.
        tested = np.isin(images.first[rows], images.first[held_out(images.samples.splits)])
        leaders = find_leaders(matches, tested, matcher)
        matcher.flush()
    chains = connected_groups(len(rows), np.array([*matches], int).reshape(-1, 2).T)
    return *leaders, first_equal(chains.tolist())


def _propose(greys: Pixels, alike: Ints, features: Floats | None, runtime: Runtime) -> Ints:
    """Distinct pairs (2, m): the `alike` rows, and neighbours by mirror image and by features."""
    each = np.arange(len(greys))
    mirrored, _ = nearest(invariant_signatures(greys), each, _SIGNATURE_NEIGHBOURS, each, runtime)
    found = np.hstack([alike, mirrored])
    if features is not None:
        features = normalize_rows(features, out=features)
        found = np.hstack([found, nearest(features, each, _FEATURE_NEIGHBOURS, each, runtime)[0]])
    pairs = np.sort([np.repeat(each, found.shape[1]), found.ravel()], axis=0)
    return np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)
