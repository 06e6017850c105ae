"""What a user can choose, with its default and its checks. Made once, at the edge."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from cleanlab_lite.errors import InputError

Method = Literal["rlvi", "ilfb"]
Tune = Literal["head", "full"]
Scorer = Literal["features", "discriminator"]
OnSuspect = Literal["relabel", "drop", "weight", "keep"]
ExportFormat = Literal["folder", "parquet", "csv", "label-studio"]

DEFAULT_BACKBONE = "dinov2-small"
DEFAULT_DEVICE = "auto"
DEFAULT_SEED = 0
SCAN_OUT = Path("ilfb-scan")
TRAIN_OUT = Path("ilfb-train")
GAN_OUT = Path("ilfb-gan")
TRAIN_ON_SUSPECT: OnSuspect = "relabel"
DEFAULT_SCORER: Scorer = "features"
DEFAULT_SUSPECT_RATE = 0.05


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", Path(self.data))
        object.__setattr__(self, "image_root", self.image_root and Path(self.image_root))

    def record(self) -> dict[str, object]:
        """As JSON that `pick` reads back, from any working folder."""
        root = self.image_root and str(self.image_root.absolute())
        fields = asdict(self) | {"data": str(self.data.absolute()), "image_root": root}
        del fields["label_option"]
        return fields

    @property
    def names_columns(self) -> bool:
        return any((self.image_column, self.label_column, self.split_column, self.group_column))


@dataclass(frozen=True)
class Network:
    """The backbone, where it runs, and how it is trained. None leaves the choice to ilfb."""

    backbone: str = DEFAULT_BACKBONE
    pretrained: bool = True
    image_size: int | None = None
    tune: Tune | None = None
    epochs: int | None = None
    lr: float | None = None
    batch_size: int | None = None
    device: str = DEFAULT_DEVICE

    def __post_init__(self) -> None:
        one_of("--tune", self.tune, Tune)
        at_least("--image-size", self.image_size, 8)
        at_least("--epochs", self.epochs, 1)
        at_least("--batch-size", self.batch_size, 2)
        if self.lr is not None and not 0 < self.lr < float("inf"):
            raise InputError(f"--lr must be above 0, not {self.lr}.")


@dataclass(frozen=True)
class Selection:
    """How losses become a verdict. `keep` is set for ILFB, and for it alone."""

    method: Method | None = None
    keep: float | None = None
    rounds: int | None = None
    folds: int | None = None
    threshold: float | None = None
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        one_of("--method", self.method, Method)
        at_least("--rounds", self.rounds, 0)
        at_least("--folds", self.folds, 1)
        at_least("--seed", self.seed, 0)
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


@dataclass(frozen=True)
class Limits:
    """What the gate allows."""

    max_suspect_rate: float | None = None
    max_unreadable: int = 0
    max_leaks: int = 0
    threshold: float | None = None

    def __post_init__(self) -> None:
        at_least("--max-unreadable", self.max_unreadable, 0)
        at_least("--max-leaks", self.max_leaks, 0)
        check_threshold(self.threshold)
        if self.max_suspect_rate is not None and not 0 <= self.max_suspect_rate <= 1:
            raise InputError(
                f"--max-suspect-rate is a rate such as 0.02 or 2%, not {self.max_suspect_rate:g}."
            )


@dataclass(frozen=True)
class Cleaning:
    """What is done about a report's suspects. The `decisions` file overrides it."""

    on_suspect: OnSuspect
    decisions: Path | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        one_of("--on-suspect", self.on_suspect, OnSuspect)
        check_threshold(self.threshold)
        object.__setattr__(self, "decisions", self.decisions and Path(self.decisions))


@dataclass(frozen=True)
class Evaluation:
    """What `train` measures its model on, and whether against one trained on the data as given."""

    eval: Path | None = None
    eval_label_column: str | None = None
    compare: bool = False

    def __post_init__(self) -> None:
        if self.eval_label_column and not self.eval:
            raise InputError("--eval-label-column names a column of --eval. Give that too.")

    @property
    def source(self) -> Source | None:
        if self.eval is None:
            return None
        return Source(
            self.eval, label_column=self.eval_label_column, label_option="--eval-label-column"
        )


@dataclass(frozen=True)
class Scoring:
    """How `gan` gives an unlabeled image its loss."""

    scorer: Scorer = DEFAULT_SCORER
    like: Path | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        one_of("--scorer", self.scorer, Scorer)
        at_least("--steps", self.steps, 1)
        if self.steps and self.scorer != "discriminator":
            raise InputError("--steps counts a GAN's updates. Add --scorer discriminator.")

    def record(self) -> dict[str, object]:
        return asdict(self) | {"like": self.like and str(self.like)}


Settings = TypeVar("Settings")


def pick(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """Make settings from those of a command's `options` that have the names of their fields."""
    return kind(**{name: options[name] for name in kind.__annotations__ if name in options})


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}.")


def at_least(option: str, value: int | None, lowest: int) -> None:
    if value is not None and value < lowest:
        raise InputError(f"{option} must be at least {lowest}, not {value}.")


def one_of(option: str, value: str | None, choices: object) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"{option} is one of {', '.join(get_args(choices))}, not '{value}'.")
