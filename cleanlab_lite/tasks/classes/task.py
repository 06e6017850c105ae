"""The task of one class for each image. The other tasks extend it."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, ClassVar

from cleanlab_lite.annotations import Annotation, ClassLabel
from cleanlab_lite.cleaning import classes, duplicates, rules
from cleanlab_lite.cleaning.unlabeled import label_unlabeled
from cleanlab_lite.decisions.decision import Decision, class_decision
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.images import Images, Overlay, WholeImages
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.issues import IMAGE_ISSUES, LABEL, OUTLIER, IssueKind
from cleanlab_lite.samples import Samples
from cleanlab_lite.task import CleaningRule, Task
from cleanlab_lite.text import plural


class ClassTask(Task):
    name = "classes"
    annotation: ClassVar[type[Annotation]] = ClassLabel
    issue_kinds: ClassVar[Sequence[IssueKind]] = (LABEL, OUTLIER, *IMAGE_ISSUES)
    cleaning_rules: ClassVar[Sequence[CleaningRule]] = (
        rules.treat_suspects,
        label_unlabeled,
        rules.drop_issues,
        rules.follow_decisions,
        duplicates.drop_duplicates,
        classes.rescue_emptied_classes,
        duplicates.warn_of_leaks,
        rules.warn_of_what_stays,
        classes.warn_of_losses,
        classes.warn_of_missing_folders,
    )

    def open_images(
        self, samples: Samples, progress: Progress, use: PixelUse | None = None
    ) -> Images:
        return WholeImages(samples, progress, use)

    def identify(self, samples: Samples, row: int, data: bytes) -> tuple[str, Overlay | None]:
        return sha256(data), None

    def scorer(self) -> type:
        from cleanlab_lite.tasks.classes.scoring import FirstLabelScorer

        return FirstLabelScorer

    def decide(
        self, line: Line, today: str | None, classes: Set[str], where: str
    ) -> Decision | None:
        return class_decision(line, today, classes, where)

    def describe(self, summary: Mapping[str, Any]) -> str:
        return f"{plural(summary['samples'], 'image')} in {len(summary['classes']):,} classes"
