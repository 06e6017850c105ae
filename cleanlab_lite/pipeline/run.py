"""What `scan`, `train` and `gan` are given, and what they give back."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source, as_path

if TYPE_CHECKING:
    import pandas
    import pyarrow


@dataclass(frozen=True)
class Run:
    """The settings that these commands share, the output folder, and where progress goes."""

    source: Source
    out: Path
    model: ModelConfig
    selection: SelectionConfig
    progress: Progress = SILENT
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def from_options(cls, source: Source, out: Path, options: dict[str, Any]) -> "Run":
        model = options["model"] | {"embeddings": as_path(options["model"]["embeddings"])}
        return cls(source, out, ModelConfig(**model), SelectionConfig(**options["selection"]))

    def options(self) -> dict[str, Any]:
        """The options as JSON values, for `from_options`."""
        features = self.model.embeddings and str(self.model.embeddings.absolute())
        model = asdict(self.model) | {"embeddings": features}
        return {"model": model, "selection": asdict(self.selection)}

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 2)


@dataclass(frozen=True)
class Result:
    """`out` is the folder that was written, and `summary` the content of its summary.json."""

    out: Path
    summary: dict[str, Any] = field(repr=False)
    _table: "pyarrow.Table" = field(repr=False)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each sample."""
        return self._table.to_pandas()
