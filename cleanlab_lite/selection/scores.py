"""The final scores of a selection, as the report needs them."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import Round

Reliability = Literal["good", "weak", "none"]

INLIER_CUT = 0.7
"""For a corpus. A judgement, above even odds: losing a good image costs less than keeping junk."""

METHOD_VERSIONS = {"scan": 9, "gan": 4}
"""Increase a version when the same data and settings give other flags. Baselines record it."""


@dataclass(frozen=True)
class SampleScores:
    """Each array, and `suggested` if there are labels, has one item for each readable row."""

    loss: Floats
    inlier_prob: Floats
    suspect: Mask
    outlier: Mask
    noise_rate: float
    threshold: float | None
    """Rows are suspects below this inlier probability. None where a fixed share is kept."""
    rounds: list[Round]
    suggested: list[str] = field(default_factory=list)
    suggested_prob: Floats | None = None
    unscored_reasons: dict[int, str] = field(default_factory=dict)
    """Why a row could not be scored."""
    remarks: dict[int, str] = field(default_factory=dict)
    """Why a row that looks wrong is given the benefit of the doubt."""
    warnings: list[str] = field(default_factory=list)
    off_topic_prob: Floats | None = None
    reliability: Reliability | None = None
    """How far the label scores can be trusted. None if no label was scored."""
    noise_range: tuple[float, float] | None = None
    """Where the noise rate plausibly lies. None unless each row has one class."""
    views: dict[str, float] = field(default_factory=dict)
    """Each view that scored the labels, with its share of the stacked classifier's weight."""

    details: dict[str, Any] = field(default_factory=dict)
    """Further entries that a task adds to the summary."""
    columns: dict[str, dict[int, Any]] = field(default_factory=dict)
    """Values that a task puts in the report, by column and by sample row."""
    clusters: Ints | None = None
    """For an unlabeled corpus, each row's cluster number."""
    first_labels: bool = False
    """Whether the unlabeled rows' suggestions have a model of their own, whatever `reliability`."""
    caption_prob: Floats | None = None
    """For an unlabeled corpus, with NaN where no caption was checked."""

    def share_wrong(self, rows: Mask) -> float:
        """The expected share of wrong labels among those of `rows` that were scored."""
        scored = rows.copy()
        scored[list(self.unscored_reasons)] = False
        return float(1 - self.inlier_prob[scored if scored.any() else rows].mean())

    @classmethod
    def all_inliers(cls, count: int) -> "SampleScores":
        """Scores that accept every row, for when no selection is run."""
        none = np.zeros(count, dtype=bool)
        return cls(np.zeros(count), np.ones(count), none, none, 0.0, None, [])
