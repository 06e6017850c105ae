"""Run the selection loop with a line of progress for each round."""

from collections.abc import Sequence

from cleanlab_lite.progress import Progress
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.selection.label_noise.calibration import LabelPosterior
from cleanlab_lite.selection.label_noise.labels import Labels, LowestOfEachClass
from cleanlab_lite.selection.loop import Learner, LoopResult, Round, Stage, Targets, run_loop
from cleanlab_lite.settings import SelectionConfig
from cleanlab_lite.vision.training.finetune import RetrainLearner

WARM_UP_ROUNDS = 3
"""RLVI starts with ILFB rounds that keep half, so that it does not learn systematic errors."""

_PROBE_FOLDS = 5  # The customary number.
_DEFAULT_ROUNDS = {"ilfb": 5, "rlvi": 3}  # Judgements: each round costs a fit.


def count_folds(data: PreparedData, selection: SelectionConfig) -> int:
    return selection.folds or (_PROBE_FOLDS if data.pixels is None else 1)


def count_rounds(selection: SelectionConfig) -> int:
    return _DEFAULT_ROUNDS[str(selection.method)] if selection.rounds is None else selection.rounds


def run_with_progress(
    learner: Learner, start: Targets, stages: Sequence[Stage], progress: Progress, whole: int = 0
) -> LoopResult:
    last = sum(stage.steps for stage in stages)

    def note(record: Round, targets: Targets) -> None:
        noise = "" if record.noise_rate is None else f", noise {record.noise_rate:.1%}"
        used = f"kept {record.kept:.0%}" if targets.soft_labels is None else "soft labels"
        progress.detail(
            f"Round {record.round} of {last}, {record.rule}: {used}, loss {record.loss:.3f}{noise}"
        )

    return run_loop(learner, start, stages, note, whole)


def run_label_rounds(learner: Learner, labels: Labels, run: Run) -> LoopResult:
    """Run ILFB if `selection.keep` is set, and otherwise RLVI after its ILFB warm-up."""
    if run.selection.keep is not None:
        stages = [Stage(LowestOfEachClass(run.selection.keep, labels), count_rounds(run.selection))]
    else:
        rlvi = LabelPosterior(labels, isinstance(learner, RetrainLearner))
        warm_up = Stage(LowestOfEachClass(0.5, labels), WARM_UP_ROUNDS)
        stages = [warm_up, Stage(rlvi, count_rounds(run.selection))]
    return run_with_progress(learner, labels.as_given(), stages, run.progress)
