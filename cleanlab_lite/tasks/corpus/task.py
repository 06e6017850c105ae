"""The task of filtering unlabeled images."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from cleanlab_lite.annotations import Unlabeled
from cleanlab_lite.report.issues import IMAGE_ISSUES, LABEL, OUTLIER, find_outliers
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import plural

_REJECTED = replace(
    OUTLIER,
    title="Rejected",
    find=partial(find_outliers, reason="unlike the images that were kept"),
)


class CorpusTask(ClassTask):
    name = "corpus"
    annotation = Unlabeled
    issue_kinds = (replace(LABEL, find=lambda _: ()), _REJECTED, *IMAGE_ISSUES)
    is_labelled = False
    has_confusions = False
    words: ClassVar = {"Next most doubtful": "Least typical"}

    def scorer(self) -> type:
        from cleanlab_lite.tasks.corpus.scoring import CorpusScorer

        return CorpusScorer

    def describe(self, summary: Mapping[str, Any]) -> str:
        return plural(summary["samples"], "image")
