"""The issues other than a wrong label: copies, poor images, and images that fit no class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.data.cohort import Cohort
from cleanlab_lite.data.samples import Samples, loosely
from cleanlab_lite.data.traits import Traits
from cleanlab_lite.errors import listing

# An image is poor below these shares of the set's lower quartile.
_BLANK_CONTRAST = 0.05
_DARK_HIGHLIGHT = 0.35
_BLURRY_SHARPNESS = 0.33
_TINY_SIDE = 0.3


@dataclass(frozen=True)
class Finding:
    """One issue of the sample at `row`, with its reason in words."""

    row: int
    issue: str
    detail: str


def copy_groups(cohort: Cohort) -> list[list[int]]:
    """The sample rows of each picture that occurs more than once, all in rising order."""
    shared = np.flatnonzero(np.bincount(cohort.copies)[cohort.copies] > 1)
    groups: dict[int, list[int]] = {}
    for place in shared[np.argsort(cohort.rows[shared])]:
        groups.setdefault(cohort.copies[place], []).append(int(cohort.rows[place]))
    return list(groups.values())


def copy_findings(samples: Samples, groups: list[list[int]]) -> Iterator[Finding]:
    for rows in groups:
        labels = sorted({label for row in rows if (label := samples.labels[row])})
        splits = sorted({loosely(samples.splits[row] or "train") for row in rows})
        more = f" and {len(rows) - 2} more" if len(rows) > 2 else ""
        for row in rows:
            other = rows[1] if row == rows[0] else rows[0]
            yield Finding(row, "duplicate", f"the same picture as {samples.ids[other]}{more}")
            if len(labels) > 1:
                yield Finding(row, "conflict", f"copies are labelled {listing(labels, 4)}")
            if len(splits) > 1:
                yield Finding(row, "leak", f"copies are in {listing(splits, 4)}")


def quality_findings(cohort: Cohort, traits: Traits) -> Iterator[Finding]:
    """Judge each image against the rest, so that a set of small images is not all tiny."""
    measures = ("contrast", "highlight", "sharpness", "area")
    contrast, highlight, sharpness, area = (traits[name][cohort.rows] for name in measures)
    blank = contrast < max(_BLANK_CONTRAST * np.percentile(contrast, 25), 1)
    dark = highlight < _DARK_HIGHLIGHT * np.percentile(highlight, 25)
    tiny = area < _TINY_SIDE**2 * np.percentile(area, 25)
    blurry = sharpness < _BLURRY_SHARPNESS * np.percentile(sharpness, 25)
    for issue, flagged, detail in (
        ("blank", blank, "nearly all one shade"),
        ("dark", dark, "far darker than the rest of the set"),
        ("blurry", blurry & ~(blank | dark | tiny), "far less sharp than the rest of the set"),
        ("tiny", tiny, "far smaller than the rest of the set"),
    ):
        yield from (Finding(int(row), issue, detail) for row in cohort.rows[flagged])
