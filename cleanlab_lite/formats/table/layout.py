"""The files of a manifest, and the columns that were read from each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.formats.table.columns.lists import ListStyle
from cleanlab_lite.images.sources.members import Place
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
    unsure_column: str | None = None
    split_columns: Sequence[str] = ()


def with_rows(parts: Iterable[TablePart]) -> Iterator[tuple[TablePart, slice]]:
    """Each part, with the rows that it has among those of all."""
    start = 0
    for part in parts:
        yield part, slice(start, start + len(part.paths))
        start += len(part.paths)


@dataclass(frozen=True)
class LabelForm:
    """How a manifest spells its labels, so that a new one can be spelled alike."""

    style: ListStyle | None = None
    """Set if lists are text."""
    has_lists: bool = False
    """Whether a cell lists names."""
    positions: tuple[str, ...] = ()
    """The classes, if a cell lists a number for each."""
    absent: int = 0
    """The flag of a class that a row lacks."""
    has_votes: bool = False
    row_tags: Sequence[str | None] = ()
    """If there is a row for each image and tag: each row's tag."""
    flag_column: str | None = None
    """The column that says whether the image has its row's tag."""


@dataclass(frozen=True)
class TableLayout(Layout):
    """The rows are those of the `parts`, in order. `root` is set if the source is a folder."""

    parts: list[TablePart]
    root: Path | None
    others: list[Place]
    """The visible files below `root`, some of which may be the parts or their images."""
    form: LabelForm = LabelForm()
    sample_of: Sequence[int] = ()
    """If some rows are joined: each row's sample."""

    def split_columns(self) -> set[str]:
        return {column for part in self.parts for column in part.split_columns}
