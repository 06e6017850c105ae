"""What `scan`, `train` and `gan` are given, and what they give back."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source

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
