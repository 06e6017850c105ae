"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cleanlab_lite.settings import Method as MethodName
from cleanlab_lite.settings import Tune as TuneName


def option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def _column(text: str) -> Any:
    return option("Manifests", text, metavar="NAME")


Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="An image folder, a manifest (parquet, CSV or JSON Lines), or a folder of shards.",
    ),
]
ScanFolder = Annotated[Path, Argument(metavar="OUT", help="The folder that scan or gan wrote.")]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder to write.")]

ImageColumn = Annotated[str | None, _column("The column of images or their paths.")]
LabelColumn = Annotated[str | None, _column("The column of labels.")]
UnusedLabelColumn = Annotated[str | None, _column("Accepted, though labels are ignored.")]
SplitColumn = Annotated[str | None, _column("The column of splits, if it is not `split`.")]
GroupColumn = Annotated[
    str | None, _column("Rows that share this value, such as a patient, share a fold.")
]
ImageRoot = Annotated[
    Path | None,
    option("Manifests", "Where paths start, if not at the manifest's folder.", metavar="DIR"),
]

Backbone = Annotated[
    str,
    option(
        "Model",
        "dinov2-small, small-cnn, a timm name, hf-hub:owner/name, or a model folder.",
        metavar="NAME",
    ),
]
ImageSize = Annotated[
    int | None, option("Model", "Look at every image once, at this size.", metavar="PIXELS")
]
Pretrained = Annotated[bool, option("Model", "Start from the backbone's published weights.")]
Embeddings = Annotated[
    Path | None,
    option(
        "Model", "Your own features, a row for each sample, as the backbone.", metavar="FILE.npy"
    ),
]
Tune = Annotated[
    TuneName | None,
    option("Model", "Fit a head on frozen features (the default), or train the whole network."),
]
Epochs = Annotated[
    int | None, option("Model", "Epochs of each fit, with --tune full.", metavar="N")
]
Lr = Annotated[
    float | None, option("Model", "The peak learning rate, with --tune full.", metavar="RATE")
]
BatchSize = Annotated[int | None, option("Model", "Images in a batch.", metavar="N")]
Device = Annotated[str, option("Model", "auto, cpu, cuda, cuda:N or mps.", metavar="NAME")]

Method = Annotated[
    MethodName | None,
    option("Selection", "rlvi (the default) infers the noise rate. ilfb keeps a fixed share."),
]
Keep = Annotated[
    float | None, option("Selection", "The share to keep. Implies --method ilfb.", metavar="SHARE")
]
Rounds = Annotated[int | None, option("Selection", "Rounds of the method.", metavar="N")]
Threshold = Annotated[
    float | None, option("Selection", "Flag where inlier_prob is below this.", metavar="P")
]
Seed = Annotated[int, option("Selection", "The same seed gives the same result.", metavar="N")]
Decisions = Annotated[
    Path | None, Option(metavar="FILE", help="A reviewer's decisions, which override the scan.")
]

Json = Annotated[bool, Option("--json", help="Print the summary as JSON, and nothing else.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")]
