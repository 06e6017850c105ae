"""The commands that run a model. Each imports its workflow late, since torch takes seconds."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cleanlab_lite import settings
from cleanlab_lite.report.text import plural
from ilfb import options, show
from ilfb.options import option
from ilfb.terminal import Terminal


def scan(
    data: options.Data,
    out: options.Out = settings.SCAN_OUT,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
    image_root: options.ImageRoot = None,
    backbone: options.Backbone = settings.DEFAULT_BACKBONE,
    image_size: options.ImageSize = None,
    pretrained: options.Pretrained = True,
    embeddings: options.Embeddings = None,
    tune: options.Tune = None,
    epochs: options.Epochs = None,
    lr: options.Lr = None,
    batch_size: options.BatchSize = None,
    device: options.Device = settings.DEFAULT_DEVICE,
    method: options.Method = None,
    keep: options.Keep = None,
    rounds: options.Rounds = None,
    folds: Annotated[
        int | None,
        option(
            "Selection",
            "Score each image by a model that left out its fold. 5 for head, 1 for full.",
            metavar="N",
        ),
    ] = None,
    threshold: options.Threshold = None,
    seed: options.Seed = settings.DEFAULT_SEED,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find wrong labels, copies and poor images in a labelled set."""
    from cleanlab_lite.workflows import commands

    terminal = Terminal(as_json, quiet)
    result = commands.scan(locals(), terminal)
    terminal.finish(result.summary, lambda: show.report(terminal, result))


def train(
    data: options.Data,
    out: options.Out = settings.TRAIN_OUT,
    report: Annotated[
        Path | None, Option(metavar="OUT", help="Clean by this scan, and select no further.")
    ] = None,
    decisions: options.Decisions = None,
    on_suspect: Annotated[
        settings.OnSuspect,
        Option(help="What to do with a suspect. relabel drops it if the suggestion is unsure."),
    ] = settings.TRAIN_ON_SUSPECT,
    eval: Annotated[
        Path | None,
        option("Accuracy", "Test on this set, not on DATA's own held-out splits.", metavar="DATA"),
    ] = None,
    eval_label_column: Annotated[
        str | None, option("Accuracy", "The column of labels in --eval.", metavar="NAME")
    ] = None,
    compare: Annotated[
        bool, option("Accuracy", "Train on the data as given too, and show the gain.", "--compare")
    ] = False,
    image_column: options.ImageColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
    image_root: options.ImageRoot = None,
    backbone: options.Backbone = settings.DEFAULT_BACKBONE,
    image_size: options.ImageSize = None,
    pretrained: options.Pretrained = True,
    tune: options.Tune = None,
    epochs: options.Epochs = None,
    lr: options.Lr = None,
    batch_size: options.BatchSize = None,
    device: options.Device = settings.DEFAULT_DEVICE,
    method: options.Method = None,
    keep: options.Keep = None,
    rounds: options.Rounds = None,
    threshold: options.Threshold = None,
    seed: options.Seed = settings.DEFAULT_SEED,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Train a classifier on the cleaned set, and save it as a timm model."""
    from cleanlab_lite.workflows import commands

    terminal = Terminal(as_json, quiet)
    result = commands.train(locals(), terminal)
    terminal.finish(result.summary, lambda: show.training(terminal, result))


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The folder that train wrote.")],
    data: options.Data,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The .csv or .parquet file to write.")
    ] = Path("predictions.csv"),
    image_column: options.ImageColumn = None,
    label_column: options.UnusedLabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
    image_root: options.ImageRoot = None,
    batch_size: options.BatchSize = None,
    device: options.Device = settings.DEFAULT_DEVICE,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Label images with a trained model."""
    source, network = (
        settings.pick(settings.Source, locals()),
        settings.pick(settings.Network, locals()),
    )
    from cleanlab_lite.workflows.predict import run_predict

    terminal = Terminal(as_json, quiet)
    summary = run_predict(model, source, out, network, terminal)
    terminal.finish(summary, lambda: show.predictions(terminal, summary))


def gan(
    data: options.Data,
    out: options.Out = settings.GAN_OUT,
    scorer: Annotated[
        settings.Scorer,
        Option(help="A density on backbone features, or the paper's DCGAN, which needs --keep."),
    ] = settings.DEFAULT_SCORER,
    like: Annotated[
        Path | None, Option(metavar="DATA", help="A few known-good images to start from.")
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Updates of the DCGAN in each round.")
    ] = None,
    image_column: options.ImageColumn = None,
    label_column: options.UnusedLabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: options.GroupColumn = None,
    image_root: options.ImageRoot = None,
    backbone: options.Backbone = settings.DEFAULT_BACKBONE,
    image_size: options.ImageSize = None,
    pretrained: options.Pretrained = True,
    embeddings: options.Embeddings = None,
    device: options.Device = settings.DEFAULT_DEVICE,
    method: options.Method = None,
    keep: options.Keep = None,
    rounds: options.Rounds = None,
    seed: options.Seed = settings.DEFAULT_SEED,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Say what to keep of an unlabeled corpus, for training a generative model."""
    from cleanlab_lite.workflows import commands

    terminal = Terminal(as_json, quiet)
    result = commands.gan(locals(), terminal)
    terminal.finish(result.summary, lambda: show.report(terminal, result))


def demo(
    out: options.Out = Path("ilfb-demo"),
    device: options.Device = settings.DEFAULT_DEVICE,
    seed: options.Seed = settings.DEFAULT_SEED,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Scan the bundled sample set, and count the planted errors that were found."""
    from cleanlab_lite.workflows import commands
    from ilfb_samples import MANIFEST, planted_ids

    terminal = Terminal(as_json, quiet)
    result = commands.scan({"data": MANIFEST, "out": out, "device": device, "seed": seed}, terminal)
    frame, planted = result.to_pandas(), planted_ids()
    flagged = set(frame.id[frame.suspect])
    found, false_alarms = len(flagged & planted), len(flagged - planted)

    def tell() -> None:
        show.report(terminal, result)
        terminal.say()
        alarms = plural(false_alarms, "false alarm")
        score = f"Found {found} of {len(planted)} planted errors, with {alarms}."
        terminal.say((score, "bold green"))

    counts = {"planted": len(planted), "found": found, "false_alarms": false_alarms}
    terminal.finish(result.summary | counts, tell)
