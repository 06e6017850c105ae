"""How much better one model does than another on the same images."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from cleanlab_lite.arrays import Mask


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
