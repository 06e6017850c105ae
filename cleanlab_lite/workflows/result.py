"""What a command gives back to a Python caller."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Result:
    """`out` is the folder that was written, and `summary` the content of its summary.json."""

    out: Path
    summary: dict[str, Any] = field(repr=False)
    _table: pa.Table = field(repr=False)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each sample."""
        return self._table.to_pandas()
