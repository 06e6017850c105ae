"""The options that several commands share, and `expand`, which makes them from settings classes.

A dict maps the fields of such a class to its options.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from cleanlab_lite import settings
from ilfb.terminal import Terminal

Command = Callable[..., None]


def option(text: str, metavar: str | None = None, *names: str, panel: str | None = None) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def only(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names}


def without(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: each for name, each in options.items() if name not in names}


_manifest = partial(option, panel="Manifest columns")
_model = partial(option, panel="Model")
_network = partial(option, panel="Training a whole network")
_selection = partial(option, panel="Selecting the suspects")

_DATA = "A folder of images, a manifest, a zip or tar, shards, boxes, masks, or a bucket."
_LABELS = "A manifest's column of labels, or `none`. Repeat it for several annotators."
SOURCE = {
    "data": Argument(metavar="DATA", help=_DATA),
    "label_column": Annotated[list[str] | None, option(_LABELS, "NAME")],
    "task": _manifest("How to read data that can be read in two ways."),
    "image_column": _manifest("The column of images or their paths.", "NAME"),
    "split_column": _manifest("The column of splits, or `none`.", "NAME"),
    "group_column": _manifest(
        "Ties related rows, such as one patient's, so that none scores another.", "NAME"
    ),
    "annotator_column": _manifest("The column of annotators, if each row is one vote.", "NAME"),
    "multi_label": _manifest(
        "Whether each label is a list of tags, where that is in doubt.",
        None,
        "--multi-label/--single-label",
    ),
    "image_root": _manifest("Where paths start, if not at the manifest's folder.", "DIR"),
}
_IGNORED = {"label_column": _manifest("Accepted, though labels are ignored.", "NAME")}
MODEL = {
    "backbone": option(
        "The network: a timm name, hf-hub:owner/name, a model folder, or small-cnn.", "NAME"
    ),
    "device": option("auto, cpu, cuda, cuda:N or mps.", "NAME"),
    "image_size": _model("Resize every image to this size.", "PIXELS"),
    "text_model": _model(
        "The CLIP model that reads class names and captions: a hub id, a folder, or none.", "NAME"
    ),
    "class_names": _model(
        "A CSV of label,name, with words for labels such as 3, or the classes of unlabeled images.",
        "FILE",
    ),
    "embeddings": _model("Your own features: .npy, or parquet with id and embedding.", "FILE"),
    "pred_probs": _model(
        "Your own out-of-sample probabilities: id, and a column for each class.", "FILE"
    ),
    "predictions": _model(
        "Your detector's output: COCO results, or a folder of YOLO files with confidences.", "PATH"
    ),
    "ignore_value": _model("The mask value that means unlabelled, or -1 for none.", "N"),
    "precision": _model("auto takes the quickest engine. float32 is the reference."),
    "batch_size": _model("Images in a batch.", "N"),
    "ray": _model("Read and embed the images on this Ray cluster: auto, or HOST:PORT.", "ADDRESS"),
    "pretrained": _model("Start from the backbone's published weights."),
    "tune": _network("head (the default) fits only the last layer. full trains the whole network."),
    "epochs": _network("Epochs of each fit, with --tune full.", "N"),
    "lr": _network("The peak learning rate, with --tune full.", "RATE"),
}
SELECTION = {
    "threshold": _selection("Call a row a suspect if its inlier_prob is below this.", "P"),
    "keep": _selection(
        "Keep a fixed share of the rows, such as 0.8. Implies --method ilfb.", "SHARE"
    ),
    "method": _selection("rlvi (the default) infers the noise rate. ilfb keeps a fixed share."),
    "rounds": _selection("How many times to refit: 3 for rlvi, 5 for ilfb.", "N"),
    "folds": _selection("Cross-validation folds: 5 for a head, 1 with --tune full.", "N"),
    "seed": _selection("The same seed gives the same result.", "N"),
}
_DECISIONS = "A file of decisions, to merge into the scan's decisions.csv. Repeatable."
Decisions = Annotated[list[Path] | None, Option(help=_DECISIONS, metavar="FILE")]
CLEANING = {
    "decisions": Decisions,
    "on_suspect": option(
        "What to do with a suspect. relabel drops it if the suggestion is unsure."
    ),
    "drop": option("Drop rows with this issue, such as blurry. Repeatable.", "KIND"),
    "keep_issue": option("Keep rows with this issue, such as duplicate. Repeatable.", "KIND"),
}
OUTPUT = {
    "as_json": option("Print the summary as JSON, and nothing else.", None, "--json"),
    "quiet": option("Print only warnings and errors.", None, "--quiet", "-q"),
}

LabelledSource = Annotated[settings.Source, SOURCE]
_WITHOUT_LABELS = without(SOURCE, *settings.NOT_FOR_FILTER) | _IGNORED
UnlabeledSource = Annotated[settings.Source, _WITHOUT_LABELS]
_CAPTIONS = "Where the captions are, if they are not found: a column, key or extension, or `none`."
Corpus = Annotated[
    settings.Source, _WITHOUT_LABELS | {"caption_column": _manifest(_CAPTIONS, "NAME")}
]
Output = Annotated[Terminal, OUTPUT]
_VERBOSE = option("Also print each round of selection.", None, "--verbose", "-v")
VerboseOutput = Annotated[Terminal, OUTPUT | {"verbose": _VERBOSE}]
ScanFolder = Annotated[Path, Argument(metavar="OUT", help="The folder that scan or filter wrote.")]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder to write.")]


def expand(command: Command) -> Command:
    """Replace each parameter annotated as `Annotated[Settings, {field: option}]` by its options.

    An option's type and default are its field's, so they are written once. An option that is
    `Annotated` has a type of its own. The command gets the object.
    """
    signature, flat, groups = inspect.signature(command), [], {}
    for name, parameter in signature.parameters.items():
        kind, options = get_args(parameter.annotation)[:2]
        if isinstance(options, dict):
            groups[name], fields = (kind, options), inspect.signature(kind).parameters
            flat += [_as_option(fields[field], option) for field, option in options.items()]
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        made = {
            n: kind(**{f: values.pop(f) for f in fields}) for n, (kind, fields) in groups.items()
        }
        command(**values, **made)

    # --help then begins with the options that most people need, which have no panel.
    flat.sort(key=lambda parameter: bool(get_args(parameter.annotation)[1].rich_help_panel))
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    expanded.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return expanded


def _as_option(field: inspect.Parameter, option: Any) -> inspect.Parameter:
    kind = list[str] | None if field.annotation == Sequence[str] | None else field.annotation
    return field.replace(annotation=option if get_args(option) else Annotated[kind, option])
