"""Run the selection loop with a line of progress for each round."""

from collections.abc import Sequence

from cleanlab_lite.progress import Progress
from cleanlab_lite.selection.loop import Learner, Outcome, Round, Stage, Targets, run_loop
from cleanlab_lite.settings import Selection

OPENING_ROUNDS = 3
"""RLVI opens with ILFB rounds that keep half, which break the hold of systematic errors."""

_USUAL_ROUNDS = {"ilfb": 5, "rlvi": 3}


def count_rounds(selection: Selection) -> int:
    return _USUAL_ROUNDS[str(selection.method)] if selection.rounds is None else selection.rounds


def run_aloud(
    learner: Learner, start: Targets, stages: Sequence[Stage], progress: Progress, whole: int = 0
) -> Outcome:
    last = sum(stage.steps for stage in stages)

    def note(record: Round) -> None:
        noise = "" if record.noise_rate is None else f", noise {record.noise_rate:.1%}"
        # A rule that finds noise and leaves no row out has moved the labels instead.
        used = (
            "soft labels" if record.kept == 1 and record.noise_rate else f"kept {record.kept:.0%}"
        )
        progress.note(
            f"Round {record.round} of {last}, {record.rule}: {used}, loss {record.loss:.3f}{noise}"
        )

    return run_loop(learner, start, stages, note, whole)
