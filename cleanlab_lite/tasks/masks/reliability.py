"""How far the scores of a set of masks can be trusted, by how many planted faults they find."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import listing
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE
from cleanlab_lite.selection.scores import Reliability
from cleanlab_lite.tasks.masks.model import MaskedRows, MaskFit
from cleanlab_lite.tasks.masks.regions import SIZEABLE

_MIN_POWER = 0.5  # A judgement: a scan that would miss most faults is weak.


@dataclass(frozen=True)
class Assessment:
    """The share of wrong masks plausibly lies from `low` to `high`."""

    reliability: Reliability
    cause: str
    warnings: list[str]
    low: float = 0
    high: float = 1


def assess(
    rows: MaskedRows, is_learnt: Mask, fit: MaskFit | None, names: list[str], threshold: float
) -> Assessment:
    if fit is None:
        cause = f"fewer than two classes fill a patch in {MIN_CLASS_SIZE} training images"
        warning = (
            f"The masks' regions could not be scored: {cause}. This does not mean that they are "
            "right. Add images, or for small objects try --image-size 672."
        )
        return Assessment("none", cause, [warning])
    sizeable, used = np.zeros(rows.classes, int), np.zeros(rows.classes, bool)
    for mask in rows.masks:
        cells = np.bincount(mask[mask >= 0], minlength=rows.classes)
        sizeable, used = sizeable + (cells >= SIZEABLE * mask.size), used | (cells > 0)
    unchecked = [
        names[n] for n in np.flatnonzero(used & ~(is_learnt & (sizeable >= MIN_CLASS_SIZE)))
    ]
    note = f"These classes are too rare or too small to be checked: {listing(unchecked)}."
    warnings = [note] if unchecked else []
    cause = ""
    if 2 * len(unchecked) >= used.sum():
        cause = f"{len(unchecked):,} of {used.sum():,} classes are too rare or too small"
    elif 2 * rows.is_scored.sum() < len(rows.rows):
        cause = f"only {rows.is_scored.sum():,} of {len(rows.rows):,} images have a mask to score"
    low, high = (0.0, 1.0) if cause else _range(rows, fit, threshold)
    if not cause and fit.power < _MIN_POWER:
        cause = f"the model finds only {fit.power:.0%} of the faults that were planted to test it"
    if not cause:
        return Assessment("good", cause, warnings, low, high)
    warning = (
        f"The masks' scores are weak: {cause}. Many suspects may be right, and errors may be "
        "missed. Review the most doubtful masks, or measure the true error rate with ilfb audit. "
        "Fewer classes, more images or --image-size 672 may help."
    )
    return Assessment("weak", cause, [warning, *warnings], low, high)


def _range(rows: MaskedRows, fit: MaskFit, threshold: float) -> tuple[float, float]:
    """From the suspects' number, within two standard errors, and the share that would be missed."""
    flagged = int(np.sum(expit(-fit.log_odds[rows.is_scored]) < threshold))
    found = float(np.mean(expit(-fit.planted_log_odds) < threshold)) if fit.power else 0
    error, count = 2 * math.sqrt(flagged + 1), int(rows.is_scored.sum())
    return max(flagged - error, 0) / count, min((flagged + error) / max(found * count, 1e-9), 1)
