"""Ask the text model which images show a subject that is given in words."""

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.images.memmap import normalize_rows
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.selection.unlabeled.words import smoothed
from cleanlab_lite.vision.knn import nearest

_NEIGHBOURS = 10  # 15 did no better.


def with_neighbours(data: PreparedData, fits: Floats) -> Floats:
    """The readable rows' `fits`, made steadier by the images that the backbone finds alike."""
    assert data.features is not None
    vectors, every = normalize_rows(data.features), np.arange(len(fits))
    groups = data.index.readable.duplicates
    return smoothed(fits, nearest(vectors, every, _NEIGHBOURS, groups, data.runtime)[0])
