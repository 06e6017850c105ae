"""Train whole networks: as a view for `scan`, and as the model of `train`."""

from dataclasses import asdict

from cleanlab_lite import executor
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.report.summary import versions
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.rounds import run_label_rounds
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.vision.classifier import fit_last_layer
from cleanlab_lite.vision.training.checkpoints import Checkpoints
from cleanlab_lite.vision.training.finetune import FineTuner, Module, RetrainLearner, choose_config


class Network(ViewProvider):
    name = "network"

    def applies(self) -> bool:
        return self.data.pixels is not None

    def fit(self, stack: Stack) -> View:
        labels, run = executor.agree(stack.labels), self.run
        tuner = make_fine_tuner(self.data, labels, run, asdict(run.selection))
        learner = RetrainLearner(tuner.capped() if run.caps_epochs else tuner, labels)
        loop = run_label_rounds(learner, labels, run)
        return View(self.name, loop.first.log_probs, [loop.last.log_probs], loop.rounds)


def make_fine_tuner(data: PreparedData, given: Labels, run: Run, *identity: object) -> FineTuner:
    """`identity` is whatever else the fits depend on. Only a run with the same one resumes."""
    assert data.pixels is not None
    backbone, size, index = data.backbone, data.image_size, data.index

    def start(labels: Labels, targets: Targets) -> Module:
        model = backbone.build(size, len(given.names))
        if data.features is not None:
            # A random last layer would send large gradients into the pretrained ones.
            fit_last_layer(data.features, labels, targets, data.runtime).copy_into(model)
        return model

    content = "".join(index.readable.contents).encode() + index.readable.group_hash.tobytes()
    config = choose_config(data.model, backbone, int(given.training.sum()))
    seed = run.selection.seed
    inputs = (sha256(content), given.names, given.fitted.tolist(), backbone.identity, size, config)
    saved = Checkpoints(run.out, *inputs, seed, data.runtime.dtype, versions(), *identity)
    return FineTuner(start, backbone, data.pixels, config, data.runtime, seed, saved, run.progress)
