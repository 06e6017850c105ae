"""Group the images that are no duplicates, but as alike as neighbouring frames of a video."""

from dataclasses import replace

import numpy as np

from cleanlab_lite.annotations import Tags
from cleanlab_lite.arrays import Floats, Ints, first_equal
from cleanlab_lite.images.folds import connected_groups, equal_pairs
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import normalize_rows
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime

_MAX_DISTANCE = 0.15
"""One less the cosine. A video's next frame lies within 0.07, and the nearest of other photos
beyond 0.16, for 19 images in 20."""

_LINKED = 8  # Neighbours of each image. A judgement: a chain of frames needs only two.
_MIN_CROWD, _MAX_CROWD, _CROWD_SHARE = 4, 32, 0.5
"""Digits and scans are all near each other. So a link must also be under half the distance to the
32nd neighbour, or in a small class to the one that half of the class lies within. Judgements."""

_TYPICAL_SHARE = 0.1
"""A still scene has a crowd of its own. So a link also holds under this share of the distance
between two images of one class. A judgement."""

_TYPICAL_PAIRS = 2000


def with_similar(index: DatasetIndex, features: Floats, runtime: Runtime) -> DatasetIndex:
    """Widen `index.similar` by the `features` of its readable rows."""
    assert index.similar is not None
    vectors, each = normalize_rows(features), np.arange(len(features))
    has_classes = index.samples.annotation_type is not Tags
    classes = first_equal((label or "") if has_classes else "" for label in index.labels)
    found, cosines = nearest(vectors, each, _MAX_CROWD, index.readable.near_duplicates, runtime)
    distances = 1 - cosines
    rank = np.clip(np.bincount(classes)[classes] // 2, _MIN_CROWD, _MAX_CROWD)
    crowd = distances[each, np.minimum(rank, found.shape[1]) - 1]
    found, distances = found[:, :_LINKED], distances[:, :_LINKED]
    reach = _CROWD_SHARE * np.maximum(crowd[:, None], crowd[found])
    reach = np.maximum(reach, _TYPICAL_SHARE * _typical_distance(vectors, classes))
    rows, places = np.nonzero(distances < np.minimum(reach, _MAX_DISTANCE))
    links = equal_pairs(index.similar.tolist()), np.stack([rows, found[rows, places]])
    return replace(index, similar=connected_groups(len(each), *links))


def _typical_distance(vectors: Floats, classes: Ints) -> float:
    """The median over pairs of one class. The rows are in random order."""
    order = np.argsort(classes[:_TYPICAL_PAIRS], kind="stable")
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(classes[order]) == 0]
    return float(np.median(1 - np.vecdot(*vectors[pairs]))) if pairs.size else 0
