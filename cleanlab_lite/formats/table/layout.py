"""The files of a manifest, and the columns that were read from each."""

from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.samples import Layout


@dataclass(frozen=True)
class TablePart:
    """One manifest file, and each row's image path, relative to the image root."""

    path: Path
    image_column: str | None
    label_column: str | None
    paths: list[str | None]
    one_hot: list[str]
    """The columns that stand in for `label_column`."""


@dataclass(frozen=True)
class TableLayout(Layout):
    """The rows are those of the `parts`, in order. `root` is set if the source is a folder."""

    parts: list[TablePart]
    root: Path | None
    others: list[Place]
    """The visible files below `root`, some of which may be the parts or their images."""
    tag_separator: str | None = None
