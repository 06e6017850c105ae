"""The numbers beside the class, in a manifest that has a row for each image and class."""

import numpy as np
import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.columns.per_class import as_number, as_numbers, is_flag
from cleanlab_lite.formats.table.columns.values import COUNT_KEYS, FLAG_KEYS, names_ids_or_times
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.splits import name_words

_MARKS = {"y", "n", "t", "f", "x", "present", "absent", "positive", "negative"}
_BOX_WORDS = {"x", "y", "w", "h", "xmin", "ymin", "xmax", "ymax", "width", "height", "area"}
_FIRST_TIME = 10**9  # The Unix time of a day in 2001.


def flag_column(table: pa.Table, source: str) -> str | None:
    """A column such as Open Images' `Confidence`, which has only flags."""
    for column in (c for c in table.column_names if column_key(c) in FLAG_KEYS):
        numbers = {cell: as_number(cell) for cell in map(str, table[column].to_pylist())}
        odd = [cell for cell, n in numbers.items() if n is None or not is_flag(np.array(n))]
        if odd and 0 in numbers.values():
            raise InputError(
                f"Column '{column}' of {source} seems to deny some tags "
                f"with a 0, but it also holds {listing(odd, 3)}. Write 1 or 0 in each row. "
                "If the labels are no tags, give --task classes or --task votes."
            )
        if not odd and 1 in numbers.values():
            return column
    return None


def count_column(table: pa.Table) -> str | None:
    for column in (c for c in table.column_names if column_key(c) in COUNT_KEYS):
        numbers = as_numbers(table[column].to_pylist())
        if numbers is not None and not (np.any(numbers < 0) or np.isinf(numbers).any()):
            return column
    return None


def may_weigh_rows(table: pa.Table, column: str) -> bool:
    """Whether a column mostly has numbers, or yes and no. Ids, times and boxes do not count."""
    if names_ids_or_times(column) or not _BOX_WORDS.isdisjoint(name_words(column)):
        return False
    cells = [cell for cell in table[column].to_pylist() if cell not in (None, "")]
    numbers = as_numbers(cells)
    if numbers is None:
        known = (as_number(cell) is not None or str(cell).casefold() in _MARKS for cell in cells)
        return 2 * sum(known) > len(cells)
    numbers_rows = len(numbers) == len(table) and np.all(numbers[1:] >= numbers[:-1] + 1)
    return not (numbers_rows or np.all(numbers > _FIRST_TIME))


def unexplained(column: str, source: str) -> InputError:
    ways = (
        "If it says with 1 and 0 whether the image has the class, name it 'present'. If it counts "
        "votes, name it 'count' and give --task votes. Otherwise remove it."
    )
    if column_key(column) in COUNT_KEYS:
        ways = (
            "If it has counts of votes, give --task votes. If each class with a count above 0 is "
            "a tag, give --task tags."
        )
    return InputError(
        f"{source} has a row for each image and class, and an image's rows differ in the column "
        f"'{column}'. {ways}"
    )
