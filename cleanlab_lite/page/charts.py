"""The numbers behind the charts on the page's first screen."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import confusions

_MAX_CLASSES = 12
_BINS = 20


@dataclass(frozen=True)
class ConfusionMap:
    """`counts[i][j]` suspects are labelled `names[i]` and taken for `names[j]`."""

    names: list[str]
    counts: list[list[int]]
    highest: int


@dataclass(frozen=True)
class Bar:
    """The rows with an inlier probability from `low` to `high`. `height` is 0 to 1, by logs."""

    low: float
    high: float
    count: int
    suspects: int
    height: float


def confusion_map(report: Report) -> ConfusionMap:
    """For the classes of the most confused pairs."""
    pairs: Counter[tuple[str, str]] = confusions(report)
    ranked = dict.fromkeys(name for pair, _ in pairs.most_common() for name in pair)
    names = sorted(list(ranked)[:_MAX_CLASSES])
    counts = [[pairs[label, suggested] for suggested in names] for label in names]
    return ConfusionMap(names, counts, max(pairs.values(), default=0))


def histogram(report: Report) -> list[Bar]:
    inlier_prob = report.numbers("inlier_prob")
    counts, edges = np.histogram(inlier_prob[~np.isnan(inlier_prob)], _BINS, (0, 1))
    suspects, _ = np.histogram(inlier_prob[report.suspects()], edges)
    heights = np.log1p(counts) / np.log1p(max(counts.max(), 1))
    return list(map(Bar, edges[:-1], edges[1:], counts, suspects, heights))
