"""What `scan`, `train` and `gan` are given, and what they give back."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite import ranks
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source, as_path
from cleanlab_lite.storage import DECISIONS, exclusive, scanned_data

if TYPE_CHECKING:
    import pandas
    import pyarrow

_FILES = ("embeddings", "pred_probs", "class_names")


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
        model = options["model"] | {name: as_path(options["model"].get(name)) for name in _FILES}
        return cls(source, out, ModelConfig(**model), SelectionConfig(**options["selection"]))

    def options(self) -> dict[str, Any]:
        """The options as JSON values, for `from_options`."""
        model = asdict(self.model)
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
        """Keep other runs out of the output folder. Only the first rank writes there."""
        return nullcontext() if ranks.rank() else exclusive(self.out)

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

    def _repr_html_(self) -> str:
        """What Jupyter shows: the summary, and the worst pictures."""
        from cleanlab_lite.report.page.notebook import render_notebook

        return render_notebook(self.out, self.summary)
