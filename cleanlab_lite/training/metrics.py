"""A model's accuracy, by class too, and the gain from cleaning."""

from collections import Counter, defaultdict
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import ndtri

from cleanlab_lite.annotations import Annotation
from cleanlab_lite.arrays import Mask
from cleanlab_lite.training.evaluation import EvalSet


def is_right(eval_set: EvalSet, predicted: list[str]) -> Mask:
    own = (eval_set.images.samples.annotations[row] or Annotation() for row in eval_set.rows)
    answers = zip(own, eval_set.labels, predicted, strict=True)
    return np.array([each.is_met(label, answer) for each, label, answer in answers])


def measure(
    eval_set: EvalSet, predicted: list[str], unleaked: Mask, model: type[Annotation]
) -> dict[str, Any]:
    """All but `accuracy` are of the `unleaked` rows. A tag's accuracy is its recall."""
    right = is_right(eval_set, predicted)
    names_in = eval_set.images.samples.annotation_type.names_in
    pairs = Counter(compress(zip(eval_set.labels, predicted, strict=True), unleaked))
    confusion, sizes, hits = defaultdict[str, dict[str, int]](dict), Counter[str](), Counter[str]()
    for (label, answer), count in sorted(pairs.items()):
        confusion[label][answer] = count
        for name in names_in(label):
            sizes[name] += count
            hits[name] += count * (name in model.names_in(answer))
    return {
        "evaluated": len(right),
        "accuracy": float(right.mean()),
        "evaluated_unleaked": int(unleaked.sum()),
        "accuracy_unleaked": float(right[unleaked].mean()) if unleaked.any() else None,
        "accuracy_by_class": {name: hits[name] / sizes[name] for name in sorted(sizes)},
        "confusion": dict(confusion),
    }


def compare(labels: list[str], right: Mask, baseline_right: Mask) -> dict[str, Any]:
    """The gain in accuracy with its 95% interval, and each class's gain, highest first.

    The interval is Agresti and Min's for paired proportions, which adds half an image to each of
    the four outcomes, and so is sound when the models hardly differ.
    """
    gains = right.astype(float) - baseline_right
    count, won, lost = len(gains) + 2, np.sum(gains > 0) + 0.5, np.sum(gains < 0) + 0.5
    centre = (won - lost) / count
    margin = ndtri(0.975) * np.sqrt(won + lost - count * centre**2) / count
    names, place = np.unique(labels, return_inverse=True)
    by_class = np.bincount(place, gains) / np.bincount(place)
    return {
        "baseline_accuracy": float(baseline_right.mean()),
        "gain": float(gains.mean()),
        "gain_interval": [max(float(centre - margin), -1), min(float(centre + margin), 1)],
        "class_gains": {
            str(names[at]): by_class[at] for at in np.argsort(-by_class, kind="stable")
        },
    }
