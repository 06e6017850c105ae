"""What a user can choose, with its default and its checks. Made once, at the edge."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from cleanlab_lite.errors import InputError

Method = Literal["rlvi", "ilfb"]
Tune = Literal["head", "full"]
Scorer = Literal["features", "discriminator"]
OnSuspect = Literal["relabel", "drop", "weight", "keep"]

DEFAULT_BACKBONE = "dinov2-small"
DEFAULT_DEVICE = "auto"
DEFAULT_SEED = 0


@dataclass(frozen=True)
class Source:
    """Where the data is, and how to read it if it is a manifest."""

    path: Path
    image_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    image_root: Path | None = None
    label_option: str = "--label-column"
    """The option that messages name for `label_column`."""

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
            raise InputError(f"--keep is a share above 0 and up to 1, such as 0.8, not {self.keep}.")
        if self.keep is not None and self.threshold is not None:
            raise InputError("--keep and --threshold each decide what is flagged. Give only one.")
        object.__setattr__(self, "method", "rlvi" if self.keep is None else "ilfb")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}.")


def at_least(option: str, value: int | None, lowest: int) -> None:
    if value is not None and value < lowest:
        raise InputError(f"{option} must be at least {lowest}, not {value}.")


def one_of(option: str, value: str | None, choices: object) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"{option} is one of {', '.join(get_args(choices))}, not '{value}'.")
