"""What a command gives back to a Python caller."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import REPORT, WEIGHTS, ensure_writable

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


def claim_output(out: Path, for_model: bool = False) -> None:
    """A report and a model each have a summary.json, so they cannot share a folder."""
    other, kind = (REPORT, "a report") if for_model else (WEIGHTS, "a model")
    if (out / other).exists():
        raise InputError(f"{out} holds {kind}. Choose another folder with -o.")
    ensure_writable(out)
