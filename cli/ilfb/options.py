"""The options that several commands share, and `expand`, which makes them from settings classes.

A dict maps the fields of such a class to its options.
"""

import copy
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


reading = partial(option, panel="Reading the data")
_model = partial(option, panel="Model")
_own = partial(option, panel="Your own model")
_speed = partial(option, panel="Speed")
_network = partial(option, panel="Training a whole network")
_selection = partial(option, panel="Selecting the suspects")
cleaning = partial(option, panel="Cleaning")
_output = partial(option, panel="Output")

_DATA = "A folder of images, a manifest, a zip or tar, shards, boxes, masks, or a bucket."
_LABELS = "A manifest's column of labels, or `none`. Repeat it for several annotators."
SOURCE = {
    "data": Argument(metavar="DATA", help=_DATA),
    "label_column": Annotated[list[str] | None, reading(_LABELS, "NAME")],
    "task": reading("classes, tags, votes, boxes or masks, if the data could be either.", "NAME"),
    "image_column": reading("The column of images or their paths.", "NAME"),
    "split_column": reading("The column of splits, or `none`.", "NAME"),
    "group_column": reading(
        "A column that ties related images, such as one patient's, so that none scores another.",
        "NAME",
    ),
    "annotator_column": reading("The column of annotators, if each row is one vote.", "NAME"),
    "multi_label": reading(
        "Whether each label is a list of tags, where that is in doubt.",
        None,
        "--multi-label/--single-label",
    ),
    "image_root": reading("Where paths start, if not at the manifest's folder.", "DIR"),
}
_IGNORED = {"label_column": reading("Accepted, though labels are ignored.", "NAME")}
MODEL = {
    "class_names": reading(
        "A CSV of label,name, with words for labels such as 3, or the classes of unlabeled images.",
        "FILE",
    ),
    "ignore_value": reading("The mask value that means unlabeled, or -1 for none.", "N"),
    "backbone": _model(
        "The network: a timm name, hf-hub:owner/name, a model folder, or small-cnn.", "NAME"
    ),
    "image_size": _model("Resize every image to this size. 224 sees more, but slowly.", "PIXELS"),
    "text_model": _model(
        "The CLIP model that reads class names and captions: a hub id, a folder, or none.", "NAME"
    ),
    "pretrained": _model("Start from the backbone's published weights."),
    "embeddings": _own("Your own features: .npy, or parquet with id and embedding.", "FILE"),
    "pred_probs": _own(
        "Your own out-of-sample probabilities: id, and a column for each class.", "FILE"
    ),
    "predictions": _own(
        "Find missing and loose boxes from your detector's output: COCO results, or a folder of "
        "YOLO files with confidences.",
        "PATH",
    ),
    "device": _speed("auto, cpu, cuda, cuda:N or mps.", "NAME"),
    "precision": _speed("auto takes the quickest engine. float32 is the reference.", "NAME"),
    "batch_size": _speed("Images in a batch.", "N"),
    "ray": _speed("Read and embed the images on this Ray cluster: auto, or HOST:PORT.", "ADDRESS"),
    "tune": _network(
        "head (the default) fits only the last layer. full trains the whole network.", "NAME"
    ),
    "epochs": _network("Epochs of each fit, with --tune full.", "N"),
    "lr": _network("The peak learning rate, with --tune full.", "RATE"),
}
SELECTION = {
    "threshold": _selection("Call an image a suspect if its inlier_prob is below this.", "P"),
    "keep": _selection(
        "Keep a fixed share of the images, such as 0.8. Implies --method ilfb.", "SHARE"
    ),
    "method": _selection(
        "rlvi (the default) infers the noise rate. ilfb keeps a fixed share.", "NAME"
    ),
    "rounds": _selection("How many times to refit: 3 for rlvi, 5 for ilfb.", "N"),
    "folds": _selection("Cross-validation folds: 5 for a head, 1 with --tune full.", "N"),
    "seed": _selection("The same seed gives the same result.", "N"),
}
_DECISIONS = "A file of decisions, to merge into the scan's decisions.csv. Repeatable."
Decisions = Annotated[list[Path] | None, _selection(_DECISIONS, "FILE")]
CLEANING = {
    "on_suspect": cleaning(
        "relabel, drop, weight or keep a suspect. relabel drops it if the suggestion is unsure.",
        "ACTION",
    ),
    "drop": cleaning("Drop images with this issue, such as blurry. Repeatable.", "KIND"),
    "keep_issue": cleaning("Keep images with this issue, such as duplicate. Repeatable.", "KIND"),
    "decisions": Decisions,
}
OUTPUT = {
    "as_json": _output("Print the summary as JSON, and nothing else.", None, "--json"),
    "quiet": _output("Print only warnings and errors.", None, "--quiet", "-q"),
}

LabelledSource = Annotated[settings.Source, SOURCE]
_WITHOUT_LABELS = without(SOURCE, *settings.NOT_FOR_FILTER) | _IGNORED
UnlabeledSource = Annotated[settings.Source, _WITHOUT_LABELS]
_CAPTIONS = "Where the captions are, if they are not found: a column, key or extension, or `none`."
Corpus = Annotated[
    settings.Source, _WITHOUT_LABELS | {"caption_column": reading(_CAPTIONS, "NAME")}
]
Output = Annotated[Terminal, OUTPUT]
_VERBOSE = _output("Also print each round of selection.", None, "--verbose", "-v")
VerboseOutput = Annotated[Terminal, OUTPUT | {"verbose": _VERBOSE}]
ScanFolder = Annotated[Path, Argument(metavar="OUT", help="The folder that scan or filter wrote.")]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder to write.")]


def expand(command: Command, first: Sequence[str]) -> Command:
    """Replace each parameter annotated as `Annotated[Settings, {field: option}]` by its options.

    An option's type and default are its field's, so they are written once. An option that is
    `Annotated` has a type of its own. The command gets the object. --help begins with the
    options that `first` names, and has the others in their panels.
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

    by_name = {parameter.name: parameter for parameter in flat}
    flat = [*(_without_panel(by_name.pop(name)) for name in first), *by_name.values()]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    expanded.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return expanded


def _without_panel(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    option = copy.copy(option)  # Other commands share it.
    option.rich_help_panel = None
    return parameter.replace(annotation=Annotated[kind, option])


def _as_option(field: inspect.Parameter, option: Any) -> inspect.Parameter:
    kind = list[str] | None if field.annotation == Sequence[str] | None else field.annotation
    return field.replace(annotation=option if get_args(option) else Annotated[kind, option])
