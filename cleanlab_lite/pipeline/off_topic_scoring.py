"""Find the rows of a labelled set that belong to none of its classes."""

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.box_scoring import empty_prob
from cleanlab_lite.pipeline.prepared import (
    BoxData,
    PreparedData,
)
from cleanlab_lite.selection.label_noise import off_topic
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.label_noise.reliability import assess
from cleanlab_lite.vision.knn import nearest


def find_off_topic(
    data: PreparedData, features: Floats, scores: LabelScores, original: Ints
) -> Floats | None:
    """Each row's probability, or None if the labels say too little of what is on topic."""
    if isinstance(data, BoxData):
        return empty_prob(data, scores.labels)[original]
    features, labels = memmap.normalize_rows(features), scores.labels
    core = np.flatnonzero(off_topic.class_cores(features, scores))
    if ranks.broadcast(assess(scores)[0] == "none" or len(core) <= off_topic.CORE_NEIGHBOURS):
        return None
    groups, training = data.index.readable.group_ids, np.flatnonzero(labels.training)
    _, cosines = nearest(features, core, off_topic.CORE_NEIGHBOURS, groups, data.runtime)
    neighbours, _ = nearest(features, training, off_topic.NEIGHBOURS, groups, data.runtime)
    found = np.isfinite(cosines)
    similarity = np.where(found, cosines, 0).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    prob = off_topic.OffTopicModel(labels, similarity, neighbours).probabilities(scores)
    return ranks.broadcast(prob[original])
