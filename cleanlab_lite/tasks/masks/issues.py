"""The issues of masks."""

from dataclasses import dataclass, replace
from typing import cast

from cleanlab_lite.report.issues import LABEL, Finding, Findings, IssueKind, ScanData
from cleanlab_lite.selection.scores import SampleScores


@dataclass(frozen=True, kw_only=True)
class MaskScores(SampleScores):
    """By readable row: why its mask is `broken`, and what the `doubts` of a suspect are."""

    broken: dict[int, str]
    doubts: dict[int, str]


def _wrong_regions(data: ScanData) -> Findings:
    for at, reason in cast(MaskScores, data.scores).doubts.items():
        if data.scores.suspect[at]:
            yield Finding(int(data.index.readable.rows[at]), data.scores.inlier_prob[at], reason)


def _broken(data: ScanData) -> Findings:
    for at, reason in cast(MaskScores, data.scores).broken.items():
        yield Finding(int(data.index.readable.rows[at]), 0, reason)


BROKEN_MASK = IssueKind(
    "broken_mask",
    "Broken masks",
    _broken,
    action="drop",
    gate_rule=("broken_mask", "with a broken mask"),
    of_image=True,
    note="Export drops these, with their images, unless you keep them.",
)
WRONG_REGION = replace(
    LABEL,
    title="Suspect masks",
    find=_wrong_regions,
    explained_by=(BROKEN_MASK.name,),
    note="The outlined region probably has the wrong class, or was left out. Export keeps these, "
    "unless you drop them.",
)
