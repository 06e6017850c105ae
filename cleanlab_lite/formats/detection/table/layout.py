"""A table of boxes, with the cell that each box is from."""

from dataclasses import dataclass

from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.detection.table.columns import BoxColumns
from cleanlab_lite.formats.table.layout import TablePart


@dataclass(frozen=True, kw_only=True)
class BoxTableLayout(DetectionLayout):
    """`root` is the folder of the tables, or the one table if that is DATA."""

    parts: list[TablePart]
    columns: BoxColumns
    reading: str
    """The one of the columns' readings that the boxes follow."""
    label: str | None
    """The column or field of the classes."""
    spellings: dict[str, object]
    """Each class as the table has it."""
    image_of_row: list[int]
    cells: list[tuple[int, int]]
    """By a box's `entry`: its row, and its position among that row's boxes."""
