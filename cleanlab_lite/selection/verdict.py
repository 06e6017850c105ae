"""What a selection concludes about each row."""

from dataclasses import dataclass, field

import numpy as np

from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.selection.loop import Round

METHOD_VERSION = 1
"""Raise it when the same data and settings come to give other flags. Baselines record it."""


@dataclass(frozen=True)
class Verdict:
    """The arrays and `suggested` have one item for each row that was judged."""

    loss: Floats
    inlier_prob: Floats
    suspect: Mask
    outlier: Mask
    noise_rate: float
    threshold: float | None
    """Rows are suspects below this inlier probability. None where a fixed share is kept."""
    rounds: list[Round]
    suggested: list[str] | None = None
    suggested_prob: Floats | None = None
    remarks: dict[int, str] = field(default_factory=dict)
    """Why a row could not be judged."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def trusting(cls, count: int) -> "Verdict":
        """The verdict of no selection at all."""
        none = np.zeros(count, dtype=bool)
        return cls(np.zeros(count), np.ones(count), none, none, 0.0, None, [])
