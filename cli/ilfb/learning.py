"""The commands that run a model. Each imports its code late, since torch takes seconds to load."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cleanlab_lite import settings
from cleanlab_lite.run import Run
from cleanlab_lite.settings import ModelConfig, SelectionConfig
from cleanlab_lite.text import plural
from ilfb import options, show
from ilfb.options import MODEL, SELECTION, only, option, without

_discriminator = partial(option, panel="Scoring with a GAN")
_EVALUATION = {
    "eval": option("Test on this set, not on DATA's own held-out splits.", "DATA"),
    "eval_label_column": options.reading("The column of labels in --eval.", "NAME"),
    "compare": option("Also train on the data as given, to show the gain.", None, "--compare"),
}
_CORPUS = {
    "scorer": _discriminator(
        "features, or discriminator to train a GAN in place of the backbone. That needs --keep.",
        "NAME",
    ),
    "about": option('What you want, such as "a photo of a flower". Repeatable.', "TEXT"),
    "like": option("About 20 images of the kinds that you want.", "DATA"),
    "steps": _discriminator("Updates of the GAN in each round.", "N"),
}


def scan(
    *,
    source: options.LabelledSource,
    out: options.Out = settings.SCAN_OUT,
    decisions: options.Decisions = None,
    model: Annotated[ModelConfig, MODEL],
    selection: Annotated[SelectionConfig, SELECTION],
    terminal: options.VerboseOutput,
) -> None:
    """Find wrong labels, off-topic images, duplicates and leaks in a labelled set.

    It may have classes, tags, several annotators' votes, boxes or masks.

    Example: ilfb scan photos/
    """
    from cleanlab_lite.commands.scan import run_scan

    result = run_scan(Run(source, out, model, selection, terminal), decisions)
    terminal.finish(result.summary, lambda: show.report(terminal, result))


def train(
    *,
    source: options.LabelledSource,
    out: options.Out = settings.TRAIN_OUT,
    report: Annotated[
        Path | None,
        Option(metavar="OUT", help="Clean by this scan. Without it, train scans first."),
    ] = None,
    cleaning: Annotated[settings.CleaningConfig, options.CLEANING],
    evaluation: Annotated[settings.EvalConfig, _EVALUATION],
    model: Annotated[ModelConfig, without(MODEL, *settings.NOT_FOR_TRAIN)],
    selection: Annotated[SelectionConfig, without(SELECTION, *settings.NOT_FOR_TRAIN)],
    terminal: options.VerboseOutput,
) -> None:
    """Train a classifier on the cleaned set, and save it as a timm model.

    Example: ilfb train photos/ --report ilfb-scan
    """
    from cleanlab_lite.commands.train import run_train

    result = run_train(Run(source, out, model, selection, terminal), report, cleaning, evaluation)
    terminal.finish(result.summary, lambda: show.training(terminal, result))


def predict(
    *,
    model: Annotated[Path, Argument(metavar="MODEL", help="The folder that train wrote.")],
    source: options.UnlabeledSource,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The .csv or .parquet file to write.")
    ] = Path("predictions.csv"),
    config: Annotated[ModelConfig, only(MODEL, "batch_size", "device")],
    terminal: options.Output,
) -> None:
    """Label images with a trained model.

    Example: ilfb predict ilfb-train new-photos/
    """
    from cleanlab_lite.commands.predict import run_predict

    summary = run_predict(model, source, out, config, terminal)
    terminal.finish(summary, lambda: show.predictions(terminal, summary))


def filter_corpus(
    *,
    source: options.Corpus,
    out: options.Out = settings.GAN_OUT,
    decisions: options.Decisions = None,
    corpus: Annotated[settings.CorpusConfig, _CORPUS],
    model: Annotated[ModelConfig, without(MODEL, *settings.NOT_FOR_FILTER)],
    selection: Annotated[SelectionConfig, without(SELECTION, *settings.NOT_FOR_FILTER)],
    terminal: options.VerboseOutput,
) -> None:
    """Find the junk and the wrong captions among unlabeled images, such as a scrape.

    Example: ilfb filter scraped/
    """
    from cleanlab_lite.commands.filter import run_filter

    result = run_filter(Run(source, out, model, selection, terminal), corpus, decisions)
    terminal.finish(result.summary, lambda: show.report(terminal, result))


def demo(
    *,
    out: options.Out = Path("ilfb-demo"),
    model: Annotated[ModelConfig, only(MODEL, "device", "precision")],
    selection: Annotated[SelectionConfig, only(SELECTION, "seed")],
    terminal: options.VerboseOutput,
) -> None:
    """Scan 400 bundled images, and count the planted errors that were found."""
    from cleanlab_lite.commands.scan import run_scan
    from ilfb_samples import MANIFEST, planted_ids

    model = replace(model, text_model="none")  # Its weights would take longer than the demo.
    result = run_scan(Run(settings.Source(MANIFEST), out, model, selection, terminal))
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
