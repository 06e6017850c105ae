"""Choose the columns of a manifest that hold its images, labels, splits and groups."""

from typing import NamedTuple

from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns.image_paths import TRIED_ROWS, resolve_paths
from cleanlab_lite.formats.table.columns.splits import (
    SplitColumns,
    Values,
    find_splits,
    given_splits,
    may_hold_splits,
)
from cleanlab_lite.formats.table.columns.values import Header, as_names, is_free_text, is_one_hot
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.splits import split_kind


class Roles(NamedTuple):
    """`one_hot` are the columns that stand in for a label column."""

    image: str | None
    label: str | None
    splits: SplitColumns
    group: str | None
    one_hot: list[str]


def choose_columns(
    file: TableFile, header: Header, request: ReadRequest, may_lack_labels: bool, own: str | None
) -> Roles:
    """Take the column that an option names, or else the clear one. `own` is the file's split."""
    source = request.source
    image = header.named(source.image_column, "--image-column")
    label = header.named(source.label_column, source.label_option)
    split = header.named(source.split_column, "--split-column")
    group = header.named(source.group_column, "--group-column")
    if image is None:
        ids = (c for c in header.id_candidates() if _names_images(file, header, c, request))
        candidates = header.image_candidates() or list(ids)
        if len(candidates) == 1:
            image = candidates[0]
        elif request.needs_images:
            others = {label, split or header.find("split"), group}
            raise header.unclear("image", others, "--image-column")
    annotator = header.named(source.annotator_column, "--annotator-column")
    taken = {image, label, group, annotator, *map(header.find, source.vote_columns or ())}
    splits = _choose_splits(file, header, request, taken, own)
    if label is not None or source.vote_columns or not request.needs_labels:
        return Roles(image, label, splits, group, [])
    taken |= {*splits.columns, header.find("split")}
    named, left = header.label_candidates(taken)
    if not named and len(left) > 1 and is_one_hot(file.read(left)):
        return Roles(image, None, splits, group, left)
    if not named and len(left) == 1 and not is_free_text(file.read(left)):
        named = left
    if len(named) != 1 and (named or not may_lack_labels):
        raise header.unclear("label", taken, source.label_option)
    return Roles(image, next(iter(named), None), splits, group, [])


def _names_images(file: TableFile, header: Header, column: str, request: ReadRequest) -> bool:
    """A column of ids counts if images are needed, or if its first ids lead to files."""
    if request.needs_images or request.source.annotator_column:
        return True
    stems = (file.paths(column, header.head[column].type) or [])[:TRIED_ROWS]
    return resolve_paths(stems, request.source.image_root or file.path.parent, file.path) != stems


def _choose_splits(
    file: TableFile, header: Header, request: ReadRequest, taken: set[str | None], own: str | None
) -> SplitColumns:
    def read(column: str) -> Values:
        return as_names(file.read([column]), column, header.name)

    source = request.source
    if column := header.named(source.split_column, "--split-column"):
        return given_splits(column, read(column), own)
    if not request.infers_splits:
        return SplitColumns([], [])
    if not (source.label_column or source.vote_columns):
        taken = taken | _class_columns(header, taken)
    taken = taken - {header.find("split")}
    free = (column for column in header.columns if column not in taken)
    columns = [c for c in free if may_hold_splits(header.head, c)]
    return find_splits(columns, read, header.name, own)


def _class_columns(header: Header, taken: set[str | None]) -> set[str]:
    """Columns that hold no splits: the labels, or else a class `train` among one-hot columns."""
    named, left = header.label_candidates(taken)
    if labels := {column for column in named if column_key(column) in LABEL_KEYS | {"tags"}}:
        return labels
    classes = [c for c in left if not split_kind(c) and is_one_hot(header.head.select([c]))]
    return {column for column in left if column_key(column) == "train" and classes}
