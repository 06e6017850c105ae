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


_manifest, _model, _selection = (
    partial(option, panel=p) for p in ("Manifests", "Model", "Selection")
)

_DATA = "An image folder, a zip or tar, a manifest, shards, or an s3://, gs:// or hf:// address."
SOURCE = {
    "data": Annotated[Path, Argument(metavar="DATA", help=_DATA)],
    "image_column": _manifest(str | None, "The column of images or their paths.", "NAME"),
    "label_column": _manifest(
        list[str] | None, "The column of labels. Repeat it for several annotators.", "NAME"
    ),
    "annotator_column": _manifest(
        str | None, "Who gave the label, if each row is one vote.", "NAME"
    ),
    "multi_label": _manifest(
        bool | None,
        "Whether each label is a list of tags, where that is in doubt.",
        None,
        "--multi-label/--single-label",
    ),
    "split_column": _manifest(str | None, "The column of splits, if it is not `split`.", "NAME"),
    "group_column": _manifest(
        str | None, "Rows that share this value, such as a patient, share a fold.", "NAME"
    ),
    "image_root": _manifest(
        Path | None, "Where paths start, if not at the manifest's folder.", "DIR"
    ),
}
_IGNORED = {"label_column": _manifest(str | None, "Accepted, though labels are ignored.", "NAME")}
MODEL = {
    "backbone": _model(
        str, "dinov2-small, small-cnn, a timm name, hf-hub:owner/name, or a model folder.", "NAME"
    ),
    "image_size": _model(int | None, "Embed every image once, at this size.", "PIXELS"),
    "pretrained": _model(bool, "Start from the backbone's published weights."),
    "embeddings": _model(
        Path | None, "Your own features: .npy, or parquet with id and embedding.", "FILE"
    ),
    "pred_probs": _model(
        Path | None, "Your own held-out probabilities: id and a column a class.", "FILE"
    ),
    "tune": _model(
        settings.Tune | None,
        "Fit a head on frozen features (the default), or train the whole network.",
    ),
    "epochs": _model(int | None, "Epochs of each fit, with --tune full.", "N"),
    "lr": _model(float | None, "The peak learning rate, with --tune full.", "RATE"),
    "batch_size": _model(int | None, "Images in a batch.", "N"),
    "device": _model(str, "auto, cpu, cuda, cuda:N or mps.", "NAME"),
    "precision": _model(
        settings.Precision, "auto takes the quickest engine. float32 is the reference."
    ),
}
SELECTION = {
    "method": _selection(
        settings.Method | None,
        "rlvi (the default) infers the noise rate. ilfb keeps a fixed share.",
    ),
    "keep": _selection(float | None, "The share to keep. Implies --method ilfb.", "SHARE"),
    "rounds": _selection(int | None, "Rounds of the method.", "N"),
    "folds": _selection(int | None, "Cross-validation folds: 5 for head, 1 for full.", "N"),
    "threshold": _selection(float | None, "Flag where inlier_prob is below this.", "P"),
    "seed": _selection(int, "The same seed gives the same result.", "N"),
}
ON_SUSPECT = "What to do with a suspect. relabel drops it if the suggestion is unsure."
_DECISIONS = "A reviewer's decisions, or Label Studio's export. Repeatable."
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
UnlabeledSource = Annotated[
    settings.Source, without(SOURCE, "annotator_column", "multi_label") | _IGNORED
]
Output = Annotated[Terminal, OUTPUT]
ScanFolder = Annotated[Path, Argument(metavar="OUT", help="The folder that scan or gan wrote.")]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder to write.")]
