"""The options that several commands share. A dict maps the fields of a settings class to options.

`expand` turns a parameter of such a type into those options.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cleanlab_lite import settings
from ilfb.terminal import Terminal


def option(
    kind: Any, text: str, metavar: str | None = None, *names: str, panel: str | None = None
) -> Any:
    return Annotated[kind, Option(*names, help=text, metavar=metavar, rich_help_panel=panel)]


def only(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names}


def without(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: each for name, each in options.items() if name not in names}


_manifest = partial(option, panel="Manifest columns")
_model = partial(option, panel="Model")
_network = partial(option, panel="Training a whole network")
_selection = partial(option, panel="Selecting the suspects")

_DATA = "A folder of images, a manifest, a zip or tar, shards, a detection set, or a bucket."
SOURCE = {
    "data": Annotated[Path, Argument(metavar="DATA", help=_DATA)],
    "label_column": option(
        list[str] | None, "A manifest's column of labels. Repeat it for several annotators.", "NAME"
    ),
    "image_column": _manifest(str | None, "The column of images or their paths.", "NAME"),
    "split_column": _manifest(str | None, "The column of splits, or `none`.", "NAME"),
    "group_column": _manifest(
        str | None, "Ties related rows, such as one patient's, so that none scores another.", "NAME"
    ),
    "annotator_column": _manifest(
        str | None, "The column of annotators, if each row is one vote.", "NAME"
    ),
    "multi_label": _manifest(
        bool | None,
        "Whether each label is a list of tags, where that is in doubt.",
        None,
        "--multi-label/--single-label",
    ),
    "image_root": _manifest(
        Path | None, "Where paths start, if not at the manifest's folder.", "DIR"
    ),
}
_IGNORED = {"label_column": _manifest(str | None, "Accepted, though labels are ignored.", "NAME")}
MODEL = {
    "backbone": option(
        str, "The network: a timm name, hf-hub:owner/name, a model folder, or small-cnn.", "NAME"
    ),
    "device": option(str, "auto, cpu, cuda, cuda:N or mps.", "NAME"),
    "image_size": _model(int | None, "Resize every image to this size.", "PIXELS"),
    "text_model": _model(
        str, "The CLIP model that reads the class names: a hub id, a folder, or none.", "NAME"
    ),
    "class_names": _model(
        Path | None, "A CSV of label,name, with words for labels such as 3.", "FILE"
    ),
    "embeddings": _model(
        Path | None, "Your own features: .npy, or parquet with id and embedding.", "FILE"
    ),
    "pred_probs": _model(
        Path | None,
        "Your own out-of-sample probabilities: id, and a column for each class.",
        "FILE",
    ),
    "precision": _model(
        settings.Precision, "auto takes the quickest engine. float32 is the reference."
    ),
    "batch_size": _model(int | None, "Images in a batch.", "N"),
    "pretrained": _model(bool, "Start from the backbone's published weights."),
    "tune": _network(
        settings.Tune | None,
        "head (the default) fits only the last layer. full trains the whole network.",
    ),
    "epochs": _network(int | None, "Epochs of each fit, with --tune full.", "N"),
    "lr": _network(float | None, "The peak learning rate, with --tune full.", "RATE"),
}
SELECTION = {
    "threshold": _selection(
        float | None, "Call a row a suspect if its inlier_prob is below this.", "P"
    ),
    "keep": _selection(
        float | None,
        "Keep a fixed share of the rows, such as 0.8. Implies --method ilfb.",
        "SHARE",
    ),
    "method": _selection(
        settings.Method | None,
        "rlvi (the default) infers the noise rate. ilfb keeps a fixed share.",
    ),
    "rounds": _selection(int | None, "How many times to refit: 3 for rlvi, 5 for ilfb.", "N"),
    "folds": _selection(
        int | None, "Cross-validation folds: 5 for a head, 1 with --tune full.", "N"
    ),
    "seed": _selection(int, "The same seed gives the same result.", "N"),
}
ON_SUSPECT = "What to do with a suspect. relabel drops it if the suggestion is unsure."
_DECISIONS = "A file of decisions, to merge into the scan's decisions.csv. Repeatable."
Decisions = Annotated[list[Path] | None, Option(help=_DECISIONS, metavar="FILE")]
CLEANING = {
    "decisions": Decisions,
    "on_suspect": option(settings.OnSuspect, ON_SUSPECT),
    "drop": option(
        list[str] | None, "Drop rows with this issue, such as blurry. Repeatable.", "KIND"
    ),
    "keep_issue": option(
        list[str] | None, "Keep rows with this issue, such as duplicate. Repeatable.", "KIND"
    ),
}
OUTPUT = {
    "as_json": option(bool, "Print the summary as JSON, and nothing else.", None, "--json"),
    "quiet": option(bool, "Print only warnings and errors.", None, "--quiet", "-q"),
}

LabelledSource = Annotated[settings.Source, SOURCE]
UnlabeledSource = Annotated[settings.Source, without(SOURCE, *settings.NOT_FOR_FILTER) | _IGNORED]
Output = Annotated[Terminal, OUTPUT]
_VERBOSE = option(bool, "Also print each round of selection.", None, "--verbose", "-v")
VerboseOutput = Annotated[Terminal, OUTPUT | {"verbose": _VERBOSE}]
ScanFolder = Annotated[Path, Argument(metavar="OUT", help="The folder that scan or filter wrote.")]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder to write.")]
