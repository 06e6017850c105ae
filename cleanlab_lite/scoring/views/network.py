"""A whole network that is trained in each round of the selection loop."""

from dataclasses import asdict

from cleanlab_lite import executor
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.fine_tuning import make_fine_tuner
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.rounds import run_label_rounds
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.vision.training.finetune import RetrainLearner


class Network(ViewProvider):
    name = "network"

    def __init__(self, data: PreparedData, run: Run, cap_epochs: bool) -> None:
        super().__init__(data, run)
        self._cap_epochs = cap_epochs

    def applies(self) -> bool:
        return self.data.pixels is not None

    def fit(self, stack: Stack) -> View:
        labels, run = executor.agree(stack.labels), self.run
        tuner = make_fine_tuner(self.data, labels, run, asdict(run.selection))
        learner = RetrainLearner(tuner.capped() if self._cap_epochs else tuner, labels)
        loop = run_label_rounds(learner, labels, run)
        return View(self.name, loop.first.log_probs, [loop.last.log_probs], loop.rounds)
