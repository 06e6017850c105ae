"""Set a look up for training whole networks. `scan` and `train` share this."""

from pathlib import Path

from torch import nn

from cleanlab_lite.arrays import Ints
from cleanlab_lite.data.stream import sha256
from cleanlab_lite.report.summary import versions
from cleanlab_lite.selection.labels import Labels
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.settings import Network
from cleanlab_lite.vision.checkpoints import Checkpoints
from cleanlab_lite.vision.classifier import fit_last_layer
from cleanlab_lite.vision.finetune import Tuning, choose_recipe
from cleanlab_lite.workflows.look import Look


def prepare_tuning(
    look: Look, network: Network, given: Labels, seed: int, out: Path, *identity: object
) -> Tuning:
    """`identity` is all else that the fits depend on."""
    assert look.embedder and look.pack is not None
    backbone, side, survey = look.embedder.backbone, look.sides[0], look.survey
    classes = len(given.names)

    def start(labels: Ints, targets: Targets) -> nn.Module:
        model = backbone.build(side, classes)
        if look.features is not None:
            # A random last layer would send large gradients into the pretrained ones.
            fit_last_layer(look.features, labels, classes, targets, look.runtime).copy_into(model)
        return model

    data = sha256("".join(survey.cohort.contents).encode() + survey.cohort.lots.tobytes())
    recipe = choose_recipe(network, backbone, int(given.training.sum()))
    run = (data, survey.labels, survey.splits, backbone.identity, side, recipe, seed, versions())
    checkpoints = Checkpoints(out, *run, *identity)
    progress = look.embedder.progress
    return Tuning(start, backbone, look.pack, recipe, look.runtime, seed, checkpoints, progress)
