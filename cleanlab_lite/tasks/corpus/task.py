"""The task of filtering unlabeled images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from textwrap import shorten
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Unlabeled
from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.images.images import Images
from cleanlab_lite.report.issues import (
    IMAGE_ISSUES,
    LABEL,
    OUTLIER,
    Finding,
    Findings,
    IssueKind,
    ScanData,
    find_outliers,
)
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.selection.scores import INLIER_CUT
from cleanlab_lite.task import Table
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import plural

_REJECTED = replace(
    OUTLIER,
    title="Rejected",
    find=partial(find_outliers, reason="unlike the images that were kept"),
)


def _wrong_captions(data: ScanData) -> Findings:
    if (prob := data.scores.caption_prob) is not None:
        for at in np.flatnonzero(prob < INLIER_CUT):
            row = int(data.index.readable.rows[at])
            yield Finding(row, prob[at], "the caption does not seem to describe it")


_CAPTION = IssueKind(
    "caption",
    "Wrong captions",
    _wrong_captions,
    action="drop",
    of_image=True,
    sort_by="caption_prob",
    judges="caption",
    gated_if_new=True,
    arises_by_edit=True,
    note="Export drops these, unless you keep them. Or correct a caption, and filter again.",
)


def warn_of_held_out_captions(plan: CleaningPlan) -> None:
    staying = plan.report.with_issue(_CAPTION.name) & plan.held_out & (plan.weights > 0)
    if count := int(np.sum(staying & ~mark(plan.decisions, len(staying)))):
        plan.warnings.append(
            f"Held-out rows change only by a decision, so {count:,} stay whose caption seems "
            "wrong. Drop them in ilfb review."
        )


class CorpusTask(ClassTask):
    name = "corpus"
    annotation = Unlabeled
    issue_kinds = (replace(LABEL, find=lambda _: ()), _REJECTED, _CAPTION, *IMAGE_ISSUES)
    column_types: ClassVar = {"caption": pa.string(), "caption_prob": pa.float64()}
    cleaning_rules = (*ClassTask.cleaning_rules, warn_of_held_out_captions)
    is_labelled = False
    has_confusions = False
    words: ClassVar = {"Next most doubtful": "Least typical"}

    def scorer(self) -> type:
        from cleanlab_lite.tasks.corpus.scoring import CorpusScorer

        return CorpusScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        return {"caption": samples.captions.texts}

    def describe(self, summary: Mapping[str, Any]) -> str:
        return plural(summary["samples"], "image")

    def terminal_tables(self, summary: Mapping[str, Any], report: Report) -> Iterator[Table]:
        prob, ids, captions = map(report.texts, ("caption_prob", "id", "caption"))
        worst = sorted(np.flatnonzero(report.with_issue(_CAPTION.name)), key=prob.__getitem__)[:5]
        rows = [(f"{prob[row]:.4f}", ids[row], shorten(captions[row], 60)) for row in worst]
        yield Table("Wrong captions, worst first", ("caption_prob", "id", "caption"), rows)
