"""What `scan`, `train` and `filter` give back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite.errors import InputError

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from cleanlab_lite.arrays import Floats
    from cleanlab_lite.vision.dataset import CleanedDataset


@dataclass(frozen=True)
class Result:
    """`out` is the folder that was written, and `summary` the content of its summary.json."""

    out: Path
    summary: dict[str, Any] = field(repr=False)
    _table: "pyarrow.Table" = field(repr=False)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each sample."""
        return self._table.to_pandas()

    def features(self) -> "Floats":
        """The backbone's features (n, d) as float32, in the order of `to_pandas()`.

        They are read from the scan's folder. A row that could not be read is all NaN.
        """
        from cleanlab_lite.report.features import read_features
        from cleanlab_lite.tasks import open_report

        if self.summary["command"] == "train":
            raise InputError("This is a model. Call features() on the result of a scan.")
        report = open_report(self.out)
        if not report.table.select(["id", "sha256"]).equals(self._table.select(["id", "sha256"])):
            raise InputError(
                f"{self.out} holds a later scan of other rows. Use that scan's result."
            )
        return read_features(self.out, report)

    def dataset(self, transform: Callable[[Any], Any] | None = None) -> "CleanedDataset":
        """A torch Dataset of image, class number and weight, over the rows that `train` would use.

        It follows the decisions as they are now. `transform` is given each image as upright RGB,
        from Pillow. The dataset's `classes` name the numbers, and its `ids` the rows.
        """
        from cleanlab_lite.commands.dataset import open_dataset

        if self.summary["command"] == "train":
            raise InputError("This is a model. Call dataset() on the result of a scan.")
        return open_dataset(self.out, transform)

    def _repr_html_(self) -> str:
        """What Jupyter shows: the summary, and the worst images."""
        from cleanlab_lite.page.previews import render_notebook
        from cleanlab_lite.tasks import stored_report

        return render_notebook(self.out, self.summary, stored_report(self.out))
