"""The commands as Python functions. An argument means what the option of its name means."""

from os import PathLike

from cleanlab_lite import settings
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Method, OnSuspect, Scorer, Tune
from cleanlab_lite.workflows import commands
from cleanlab_lite.workflows.result import Result

AnyPath = str | PathLike[str]


def scan(
    data: AnyPath,
    out: AnyPath = settings.SCAN_OUT,
    *,
    image_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = settings.DEFAULT_BACKBONE,
    image_size: int | None = None,
    pretrained: bool = True,
    embeddings: AnyPath | None = None,
    tune: Tune | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    method: Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    folds: int | None = None,
    threshold: float | None = None,
    device: str = settings.DEFAULT_DEVICE,
    seed: int = settings.DEFAULT_SEED,
) -> Result:
    """Find the suspect samples of a labelled set. The result's frame is the report."""
    return commands.scan(locals(), SILENT)


def train(
    data: AnyPath,
    out: AnyPath = settings.TRAIN_OUT,
    *,
    report: AnyPath | None = None,
    decisions: AnyPath | None = None,
    on_suspect: OnSuspect = settings.TRAIN_ON_SUSPECT,
    eval: AnyPath | None = None,
    eval_label_column: str | None = None,
    compare: bool = False,
    image_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = settings.DEFAULT_BACKBONE,
    image_size: int | None = None,
    pretrained: bool = True,
    tune: Tune | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    method: Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    threshold: float | None = None,
    device: str = settings.DEFAULT_DEVICE,
    seed: int = settings.DEFAULT_SEED,
) -> Result:
    """Refit on the cleaned set. The result's frame has each sample's `trained_as` and `weight`."""
    return commands.train(locals(), SILENT)


def filter_corpus(
    data: AnyPath,
    out: AnyPath = settings.GAN_OUT,
    *,
    scorer: Scorer = settings.DEFAULT_SCORER,
    like: AnyPath | None = None,
    steps: int | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    image_root: AnyPath | None = None,
    backbone: str = settings.DEFAULT_BACKBONE,
    image_size: int | None = None,
    pretrained: bool = True,
    embeddings: AnyPath | None = None,
    method: Method | None = None,
    keep: float | None = None,
    rounds: int | None = None,
    device: str = settings.DEFAULT_DEVICE,
    seed: int = settings.DEFAULT_SEED,
) -> Result:
    """Say what to keep of an unlabeled corpus, as `ilfb gan` does. The frame is the report."""
    return commands.gan(locals(), SILENT)
