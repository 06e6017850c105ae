"""Every option, with its default and its checks. The CLI and the API build these objects."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from cleanlab_lite.annotations import Annotation
from cleanlab_lite.errors import InputError, listing

Method = Literal["rlvi", "ilfb"]
TaskName = Literal["classes", "tags", "votes", "boxes", "masks"]
Tune = Literal["head", "full"]
CorpusLoss = Literal["features", "discriminator"]
Precision = Literal["auto", "float32"]
OnSuspect = Literal["relabel", "drop", "weight", "keep"]
ExportFormat = Literal[
    "source", "folder", "parquet", "csv", "webdataset", "label-studio", "coco", "yolo", "voc"
]

AnyPath = str | PathLike[str]

DEFAULT_BACKBONE = "dinov2-small"
DEFAULT_TEXT_MODEL = "vit_base_patch32_clip_224.openai"
DEFAULT_SUSPECT_RATE = 0.05  # A judgement: one suspect in twenty is worth stopping a build for.
DEFAULT_AUDIT_SIZE = 200  # A judgement: a sample that one person reviews in one sitting.
MAX_IMAGE_SIZE = 2048
GAN_IMAGE_SIZES = (32, 64)
SCAN_OUT = Path("ilfb-scan")
TRAIN_OUT = Path("ilfb-train")
GAN_OUT = Path("ilfb-gan")
NO_CAPTIONS = NO_LABELS = "none"
"""As --caption-column and --label-column."""
ONLY_FOR_FILTER = ("caption_column",)
ONLY_FOR_SCAN = ("ignore_value", "predictions")
NOT_FOR_TRAIN = ("embeddings", "pred_probs", "folds", "ray", *ONLY_FOR_SCAN, *ONLY_FOR_FILTER)
NOT_FOR_FILTER = (
    *("task", "annotator_column", "multi_label", "class_names", "pred_probs"),
    *("tune", "epochs", "lr", "batch_size", "folds", "threshold", *ONLY_FOR_SCAN),
)
"""The options of `scan` that these commands lack."""

_ADDRESS = re.compile(r"(?:/|[A-Z]:/)?(s3|gs|hf):/+(.*)", re.DOTALL)  # Also once it is absolute.


@dataclass(frozen=True)
class Source:
    """Where the data is, and how to read it if it is a manifest."""

    data: Path
    image_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    image_root: Path | None = None
    label_option: str = "--label-column"
    """The option that messages name for `label_column`."""
    vote_columns: Sequence[str] | None = None
    """A column for each annotator. Several names given as `label_column` end up here."""
    annotator_column: str | None = None
    multi_label: bool | None = None
    """None leaves it to the labels' look."""
    task: TaskName | None = None
    """Chooses where the data can be read in two ways."""
    caption_column: str | None = None
    may_lack_labels: bool | None = None
    """Set where the classes have names, so that a table needs no column of labels."""

    def __post_init__(self) -> None:
        one_of("--task", self.task, TaskName)
        if self.task and self.multi_label not in (None, self.task == "tags"):
            option = "--multi-label" if self.multi_label else "--single-label"
            raise InputError(f"--task {self.task} and {option} disagree. Give only one.")
        if self.task:
            object.__setattr__(self, "multi_label", self.task == "tags")
        given: str | Sequence[str] | None = self.label_column
        if given is not None and not isinstance(given, str):
            names = list(dict.fromkeys(given))
            object.__setattr__(self, "label_column", names[0] if len(names) == 1 else None)
            object.__setattr__(self, "vote_columns", names if len(names) > 1 else None)
        if self.vote_columns and self.annotator_column:
            raise InputError(
                "--annotator-column is for a row for each vote. Give one --label-column."
            )
        if self.multi_label and (self.vote_columns or self.annotator_column):
            raise InputError(
                "Several annotators must give one class each. Leave out --multi-label and --task."
            )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Source":
        """Rebuild the source that `record` wrote into a report's settings."""
        columns = {name: value for name, value in record.items() if name.endswith("_column")}
        columns |= {name: record.get(name) for name in ("vote_columns", "task", "may_lack_labels")}
        columns |= {"multi_label": bool(record.get("multi_label"))}
        return cls(Path(record["data"]), image_root=as_path(record.get("image_root")), **columns)

    def read_as(self, annotation: type[Annotation]) -> "Source":
        """This source, with no doubt left about its type of label."""
        return replace(self, multi_label=annotation.multiple)

    def filled_from(self, other: "Source") -> "Source":
        """This source, with the options that it leaves unset taken from `other`."""
        unset = {name for name, value in vars(self).items() if value is None}
        if self.label_column or self.vote_columns:
            unset -= {"label_column", "vote_columns"}
        if self.multi_label is not None:
            unset -= {"task"}
        return replace(self, **{name: vars(other)[name] for name in unset})

    def record(self) -> dict[str, object]:
        """The fields as JSON values, with absolute paths."""
        root = self.image_root and _spelled(self.image_root)
        values = asdict(self) | {"data": _spelled(self.data), "image_root": root}
        del values["label_option"]
        return values

    @property
    def names_columns(self) -> bool:
        """Captions do not count, since a folder can have them too."""
        named = {name for name, value in vars(self).items() if value and "_column" in name}
        return bool(named - {"caption_column"})


@dataclass(frozen=True)
class ModelConfig:
    """The backbone, where it runs, and how it is trained. None leaves the choice to ilfb."""

    backbone: str = DEFAULT_BACKBONE
    pretrained: bool = True
    image_size: int | None = None
    tune: Tune | None = None
    epochs: int | None = None
    lr: float | None = None
    batch_size: int | None = None
    device: str = "auto"
    embeddings: Path | None = None
    """The user's own features, in place of the backbone."""
    pred_probs: Path | None = None
    """The user's own out-of-sample class probabilities, in place of the backbone."""
    precision: Precision = "auto"
    text_model: str = DEFAULT_TEXT_MODEL
    """The model that reads class names and captions, or "none"."""
    class_names: Path | None = None
    """A CSV of `label,name`, with words for the labels."""
    predictions: Path | None = None
    """A detector's output on a detection set."""
    ignore_value: int | None = None
    """The value of a mask that means unlabelled."""
    ray: str | None = None
    """The address of a Ray cluster, which reads and embeds the images."""

    def __post_init__(self) -> None:
        one_of("--tune", self.tune, Tune)
        one_of("--precision", self.precision, Precision)
        at_least("--image-size", self.image_size, 8)
        at_least("--epochs", self.epochs, 1)
        at_least("--ignore-value", self.ignore_value, -1)
        at_least("--batch-size", self.batch_size, 2)
        at_most("--image-size", self.image_size, MAX_IMAGE_SIZE)
        at_most("--batch-size", self.batch_size, 65_536)
        if self.lr is not None and not 0 < self.lr < float("inf"):
            raise InputError(f"--lr must be above 0, not {self.lr}.")
        chosen = self.backbone != DEFAULT_BACKBONE or self.image_size or not self.pretrained
        if self.text_model.strip().lower() == "none":
            object.__setattr__(self, "text_model", "none")
        if self.class_names and not (self.needs_images and self.text_model != "none"):
            raise InputError(
                "--class-names is read by the text model, beside a backbone. Leave it out, or "
                "leave out --text-model none, --embeddings and --pred-probs."
            )
        if self.embeddings and self.pred_probs:
            raise InputError("--embeddings and --pred-probs each replace the backbone. Give one.")
        if not self.needs_images and (chosen or self.tune == "full"):
            raise InputError(
                f"--{'embeddings' if self.embeddings else 'pred-probs'} takes the place of a "
                "backbone. Leave out --backbone, --image-size, --no-pretrained and --tune full."
            )

    @property
    def needs_images(self) -> bool:
        return not (self.embeddings or self.pred_probs)


@dataclass(frozen=True)
class SelectionConfig:
    """The selection method and its options. `keep` is set for ILFB only."""

    method: Method | None = None
    keep: float | None = None
    rounds: int | None = None
    folds: int | None = None
    threshold: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        one_of("--method", self.method, Method)
        at_least("--rounds", self.rounds, 0)
        at_least("--folds", self.folds, 1)
        at_most("--folds", self.folds, 200)
        at_least("--seed", self.seed, 0)
        at_most("--seed", self.seed, 2**63 - 1)
        check_threshold(self.threshold)
        if self.keep is None and self.method == "ilfb":
            raise InputError(
                "--method ilfb needs --keep, the share to keep, such as 0.8. "
                "Leave both out to have the noise rate inferred."
            )
        if self.keep is not None and self.method == "rlvi":
            raise InputError("--method rlvi infers what to keep. Leave out --keep or --method.")
        if self.keep is not None and not 0 < self.keep <= 1:
            raise InputError(
                f"--keep is a share above 0 and up to 1, such as 0.8, not {self.keep}."
            )
        if self.keep is not None and self.threshold is not None:
            raise InputError("--keep and --threshold each decide what is flagged. Give only one.")
        object.__setattr__(self, "method", "rlvi" if self.keep is None else "ilfb")

    def threshold_or(self, default: float) -> float | None:
        """The inlier probability below which a row is a suspect. None if a share is kept."""
        if self.keep is not None:
            return None
        return default if self.threshold is None else self.threshold


@dataclass(frozen=True)
class GateConfig:
    """The gate's limits, and the files that it reads and writes."""

    max_suspect_rate: float | None = None
    max_unreadable: int = 0
    max_leaks: int = 0
    threshold: float | None = None
    baseline: Path | None = None
    update_baseline: bool = False
    junit: Path | None = None
    max_issues: Sequence[str] | None = None
    """Each is KIND=N, where N is a count or a rate."""
    decisions: Sequence[Path] | None = None

    def __post_init__(self) -> None:
        at_least("--max-unreadable", self.max_unreadable, 0)
        at_least("--max-leaks", self.max_leaks, 0)
        check_threshold(self.threshold)
        if self.max_suspect_rate is not None and not 0 <= self.max_suspect_rate <= 1:
            raise InputError(
                f"--max-suspect-rate is a rate such as 0.02 or 2%, not {self.max_suspect_rate:g}."
            )
        if self.update_baseline and self.baseline is None:
            raise InputError("--update-baseline needs the file to write. Add --baseline FILE.")


@dataclass(frozen=True)
class CleaningConfig:
    """What `export` and `train` do with each finding. The `decisions` files override it."""

    on_suspect: OnSuspect | None = "relabel"
    """None leaves it to the task."""
    decisions: Sequence[Path] | None = None
    drop: Sequence[str] | None = None
    keep_issue: Sequence[str] | None = None
    """With `drop`: the issue kinds whose default action is overridden."""

    def __post_init__(self) -> None:
        one_of("--on-suspect", self.on_suspect, OnSuspect)
        if both := sorted(self.kinds_to_drop & self.kinds_to_keep):
            raise InputError(f"--drop and --keep-issue both name {listing(both)}. Give only one.")

    @cached_property
    def kinds_to_drop(self) -> set[str]:
        return _issue_kinds(self.drop)

    @cached_property
    def kinds_to_keep(self) -> set[str]:
        return _issue_kinds(self.keep_issue)


@dataclass(frozen=True)
class ExportCleaningConfig(CleaningConfig):
    on_suspect: OnSuspect | None = None
    label_unlabeled: bool = False


@dataclass(frozen=True)
class Amount:
    """A number of images, or a share of them."""

    value: float
    is_share: bool

    @classmethod
    def parse(cls, given: str | float) -> "Amount":
        text = re.sub(r"(?<=\d)[,_](?=\d{3})", "", str(given).strip())
        found = re.fullmatch(r"(\d*\.?\d+) ?(%?)", text, re.ASCII)
        value = float(found[1]) / (100 if found[2] else 1) if found else 0
        is_share = bool(found and (found[2] or ("." in text and value <= 1)))
        if not (0 < value <= 1 if is_share else value >= 1 and value % 1 == 0):
            raise InputError(
                f"--select takes a number of images or a share, such as 150 or 25%, not '{given}'."
            )
        return cls(value, is_share)

    def of(self, total: int) -> int:
        return max(round(self.value * total), 1) if self.is_share else int(self.value)


@dataclass(frozen=True)
class ExportConfig:
    """Where and how `export` writes. `data` and `image_root` are for data that has moved."""

    dest: Path
    format: ExportFormat | None = None
    data: Path | None = None
    image_root: Path | None = None
    threshold: float | None = None
    split: str | Sequence[float] | None = None
    """The shares of new splits, as percentages or as fractions."""
    select: str | float | None = None
    """How many images to write: a count, or a share as text such as "25%" or as a fraction."""

    def __post_init__(self) -> None:
        one_of("--format", self.format, ExportFormat)
        check_threshold(self.threshold)
        is_tasks = self.format == "label-studio" or self.dest.suffix.lower() == ".json"
        if self.shares and is_tasks:
            raise InputError("Label Studio's tasks hold no splits. Leave out --split.")
        if self.amount and is_tasks:
            raise InputError("Label Studio's tasks are the suspects. Leave out --select.")

    @cached_property
    def amount(self) -> Amount | None:
        return None if self.select is None else Amount.parse(self.select)

    @cached_property
    def shares(self) -> dict[str, float]:
        """By the name of each new split. They add up to 1."""
        if self.split is None:
            return {}
        text = self.split if isinstance(self.split, str) else ",".join(map(str, self.split))
        words = re.split(r"[\s,;:/]+", text.replace("%", "").strip())
        sizes = [float(word) for word in words if re.fullmatch(r"\d*\.?\d+", word, re.ASCII)]
        is_whole = any(abs(sum(sizes) / whole - 1) < 0.011 for whole in (1, 100))
        if not (1 < len(sizes) == len(words) <= 3 and is_whole and sizes[0] and any(sizes[1:])):
            raise InputError(
                "--split takes the shares of train, val and test, which add up to 100, such as "
                f"80,10,10 or 80,20, not '{text}'."
            )
        named = zip(("train", "val", "test"), sizes, strict=False)
        return {name: size / sum(sizes) for name, size in named if size}


@dataclass(frozen=True)
class EvalConfig:
    """The set that `train` measures accuracy on, and whether it trains a baseline too."""

    eval: Path | None = None
    eval_label_column: str | None = None
    compare: bool = False

    def __post_init__(self) -> None:
        if self.eval_label_column and not self.eval:
            raise InputError("--eval-label-column names a column of --eval. Give that too.")

    @property
    def source(self) -> Source | None:
        column, option = self.eval_label_column, "--eval-label-column"
        return Source(self.eval, label_column=column, label_option=option) if self.eval else None


@dataclass(frozen=True)
class AuditConfig:
    """`size` and `seed` are None to go on with the sample that was drawn before."""

    size: int | None = None
    seed: int | None = None
    decisions: Sequence[Path] | None = None

    def __post_init__(self) -> None:
        at_least("--size", self.size, 10)
        at_least("--seed", self.seed, 0)


@dataclass(frozen=True)
class CorpusConfig:
    """How `filter` gives an unlabeled image its loss."""

    scorer: CorpusLoss = "features"
    like: Path | None = None
    steps: int | None = None
    about: Sequence[str] | None = None
    """What the wanted images show, in words. An image needs to fit only one of them."""

    def __post_init__(self) -> None:
        about = [self.about] if isinstance(self.about, str) else [*(self.about or ())]
        if not all(re.search(r"[^\W\d_]", each) for each in about):
            raise InputError('--about takes words, such as "a photo of a flower".')
        object.__setattr__(self, "about", about or None)
        one_of("--scorer", self.scorer, CorpusLoss)
        at_least("--steps", self.steps, 1)
        if self.steps and self.scorer != "discriminator":
            raise InputError("--steps counts a GAN's updates. Add --scorer discriminator.")

    def record(self) -> dict[str, object]:
        return asdict(self) | {"like": self.like and str(self.like.absolute())}


def _issue_kinds(given: Sequence[str] | None) -> set[str]:
    words = ",".join([given] if isinstance(given, str) else given or ()).split(",")
    return {word.strip().lower().replace("-", "_") for word in words} - {""}


def as_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def address_of(path: Path | str) -> str | None:
    """`s3://bucket/key` for a path in object storage. A `Path` keeps only one of the slashes."""
    found = _ADDRESS.match(str(path).replace(os.sep, "/"))
    return found and f"{found[1]}://{found[2]}"


def _spelled(path: Path) -> str:
    return address_of(path) or str(path.absolute())


def as_paths(paths: AnyPath | Sequence[AnyPath] | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [*map(Path, paths or ())]


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}.")


def at_least(option: str, value: int | None, lowest: int) -> None:
    if value is not None and value < lowest:
        raise InputError(f"{option} must be at least {lowest}, not {value}.")


def at_most(option: str, value: int | None, highest: int) -> None:
    if value is not None and value > highest:
        raise InputError(f"{option} must be at most {highest:,}, not {value:,}.")


def one_of(option: str, value: str | None, choices: object) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"{option} is one of {', '.join(get_args(choices))}, not '{value}'.")
