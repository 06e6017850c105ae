"""What `scan`, `train` and `filter` are given."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cleanlab_lite import executor
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import CorpusConfig, ModelConfig, SelectionConfig, Source, as_path
from cleanlab_lite.storage import DECISIONS, exclusive, scanned_data

_FILES = ("embeddings", "pred_probs", "class_names", "predictions")


@dataclass(frozen=True)
class Run:
    """The settings that these commands share, the output folder, and where progress goes."""

    source: Source
    out: Path
    model: ModelConfig
    selection: SelectionConfig
    progress: Progress = SILENT
    corpus: CorpusConfig | None = None
    """Set for `filter`, which reads no labels."""
    caps_epochs: bool = False
    """Limits each round to the default epochs, since a long one memorises wrong labels."""
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.model.class_names:
            object.__setattr__(self, "source", replace(self.source, may_lack_labels=True))

    @classmethod
    def from_record(cls, out: Path, settings: dict[str, Any], options: dict[str, Any]) -> "Run":
        """Rebuild the run that wrote these into a report."""
        model = options["model"] | {name: as_path(options["model"].get(name)) for name in _FILES}
        selection, corpus = SelectionConfig(**options["selection"]), None
        if "scorer" in settings:
            like, about = as_path(settings["like"]), settings.get("about")
            corpus = CorpusConfig(settings["scorer"], like, settings["steps"], about)
        return cls(
            Source.from_record(settings), out, ModelConfig(**model), selection, corpus=corpus
        )

    def options(self) -> dict[str, Any]:
        """The options as JSON values, for `from_record`."""
        model = asdict(self.model)
        del model["ray"]  # A rescore must not depend on a cluster that may be gone.
        model |= {name: str(model[name].absolute()) for name in _FILES if model[name]}
        return {"model": model, "selection": asdict(self.selection)}

    def announce_replacement(self) -> None:
        """Say so before the slow work, if this scan may replace the report of other data."""
        earlier = scanned_data(self.out)
        is_other = earlier not in (None, self.source.record()["data"])
        if is_other and not (self.out / DECISIONS).exists():  # With decisions, it is refused.
            self.progress.warn(
                f"This run will replace the results for {earlier} in {self.out}. To keep both, "
                "press Ctrl-C and choose another folder with -o."
            )

    def exclusive(self) -> AbstractContextManager[None]:
        """Keep other runs out of the output folder. Only the driver writes there."""
        return exclusive(self.out) if executor.is_driver() else nullcontext()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 2)
