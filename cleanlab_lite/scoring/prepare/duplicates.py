"""Find a set's copies: propose pairs, align their thumbnails, and compare the likely ones."""

import numpy as np
from threadpoolctl import threadpool_limits

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.images.duplicates.alignment import PLAIN_BONUS
from cleanlab_lite.images.duplicates.groups import confirm, find_leaders
from cleanlab_lite.images.duplicates.matcher import Matcher, rough_scores
from cleanlab_lite.images.duplicates.proposals import invariant_signatures, signatures
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.memmap import normalize_rows
from cleanlab_lite.progress import Progress
from cleanlab_lite.splits import held_out
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime

_FEATURE_NEIGHBOURS = 8
_SIGNATURE_NEIGHBOURS = 3
_MIN_ROUGH_SCORE = 0.90
_CROWD = 32
_CROWDED_COSINE = 0.75
_CROWDED_SHARE = 0.04
_SMALL_AREA = 64**2


def find_duplicates(
    images: WholeImages, rows: Ints, features: Floats | None, runtime: Runtime, progress: Progress
) -> tuple[Ints, Ints]:
    """For sample `rows` with distinct bytes: each one's leader among its copies, and edited ones.

    Without `features`, cropped, padded and rotated copies are seldom proposed.
    """
    stats = images.stats()[rows]
    thumbs, small = stats["thumb"], stats["area"] <= _SMALL_AREA
    with progress.task("Looking for duplicates"):
        each = np.arange(len(rows))
        alike, cosines = nearest(signatures(thumbs), each, _CROWD, each, runtime)
        pairs = _propose(stats["trimmed"], alike[:, :_SIGNATURE_NEIGHBOURS], features, runtime)
        both_ways, places = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1, return_inverse=True)
        with threadpool_limits(1, "blas"):  # Pairs are shared out among threads instead.
            scores = (
                rough_scores(images, rows, thumbs, both_ways)[places].reshape(2, -1).max(axis=0)
            )
    # Among thousands of tiny digits, some agree as closely as a copy does. A small picture with a
    # crowd of lookalikes must therefore be far nearer to its copy than to them.
    crowd = np.where(small, cosines[:, -1], -1)[pairs].min(axis=0)
    stands_out = 1 + PLAIN_BONUS - scores < _CROWDED_SHARE * (1 - crowd)
    likely = np.where(crowd > _CROWDED_COSINE, stands_out, scores > _MIN_ROUGH_SCORE)
    with (
        progress.task("Comparing likely duplicates", unit="pairs") as advance,
        threadpool_limits(1, "blas"),
    ):
        matcher = Matcher(images, rows, thumbs, np.unique(pairs[:, likely]), advance)
        matches = confirm(pairs[:, likely], scores[likely], matcher)
        # Held-out pictures lead, so that all of their training copies are found as leaks.
        tested = np.isin(images.first[rows], images.first[held_out(images.samples.splits)])
        leaders = find_leaders(matches, tested, matcher)
        matcher.flush()
    return leaders


def _propose(greys: Pixels, alike: Ints, features: Floats | None, runtime: Runtime) -> Ints:
    """Distinct pairs (2, m): the `alike` rows, and neighbours by mirror image and by features."""
    each, searches = np.arange(len(greys)), [(invariant_signatures(greys), _SIGNATURE_NEIGHBOURS)]
    if features is not None:
        searches.append((normalize_rows(features, out=features), _FEATURE_NEIGHBOURS))
    found = np.hstack([alike, *(nearest(v, each, k, each, runtime)[0] for v, k in searches)])
    pairs = np.sort([np.repeat(each, found.shape[1]), found.ravel()], axis=0)
    return np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)
