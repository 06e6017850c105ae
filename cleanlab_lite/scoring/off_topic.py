"""Find the rows of a labelled set that belong to none of its classes."""

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.images import memmap
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.vision.knn import nearest


def find_off_topic(data: PreparedData, labels: Labels) -> Floats | None:
    """Each row's probability, or None if there is too little to tell what is on topic."""
    training, features = np.flatnonzero(labels.training), data.features
    if features is None or data.classes:
        return None
    if np.count_nonzero(~labels.unscored[training]) <= off_topic.NEIGHBOURS:
        return None
    vectors, groups = memmap.normalize_rows(features), data.index.readable.group_ids
    neighbours, _ = nearest(vectors, training, off_topic.NEIGHBOURS, groups, data.runtime)
    model = off_topic.OffTopicModel(
        vectors, labels.given, labels.training, neighbours, groups, labels.confirmed
    )
    prob = model.probabilities(off_topic.WITH_LABELS)
    return np.where(labels.trusted & (labels.given != NO_LABEL), 0, prob)
