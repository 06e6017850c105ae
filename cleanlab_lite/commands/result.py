"""What `scan`, `train` and `filter` give back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    import pyarrow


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
        """What Jupyter shows: the summary, and the worst images."""
        from cleanlab_lite.page.previews import render_notebook
        from cleanlab_lite.tasks import stored_report

        return render_notebook(self.out, self.summary, stored_report(self.out))
