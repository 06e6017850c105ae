"""Choose the columns of a manifest that hold its images, labels, splits and groups."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns.image_paths import TRIED_ROWS, resolve_paths
from cleanlab_lite.formats.table.columns.splits import (
    SplitColumns,
    Values,
    find_splits,
    given_splits,
    may_hold_splits,
)
from cleanlab_lite.formats.table.columns.values import (
    FLAG_KEYS,
    UNSURE_COLUMN,
    Header,
    as_names,
    is_free_text,
    is_one_hot,
    names_annotators,
)
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.splits import split_kind


class Roles(NamedTuple):
    image: str | None
    splits: SplitColumns
    group: str | None
    own_id: str | None
    """Set if the rows name no images."""
    taken: set[str | None]
    label: str | None = None
    unsure: str | None = None
    free: Sequence[str] = ()
    """The columns that may each stand for a class."""
    rivals: bool = False
    """Whether several columns are named like the labels."""


def choose_columns(file: TableFile, header: Header, request: ReadRequest, own: str | None) -> Roles:
    """Take the column that an option names, or else the clear one. `own` is the file's split."""
    source = request.source
    image = header.named(source.image_column, "--image-column")
    label = header.named(source.label_column, source.label_option)
    split = header.named(source.split_column, "--split-column")
    group = header.named(source.group_column, "--group-column")
    if image is None:
        stems = (c for c in header.id_candidates() if _names_images(file, header, c, request))
        candidates = header.image_candidates() or list(stems)
        if len(candidates) == 1:
            image = candidates[0]
        elif request.needs_images:
            others = {label, split or header.find("split"), group}
            raise header.unclear("image", others, "--image-column")
    annotator = header.named(source.annotator_column, "--annotator-column")
    unsure = UNSURE_COLUMN if UNSURE_COLUMN in header.columns else None
    taken = {image, label, group, annotator, unsure, *map(header.find, source.vote_columns or ())}
    splits = _choose_splits(file, header, request, taken, own)
    ids = [] if image else sorted(header.id_candidates(), key=lambda c: column_key(c) != "id")
    ids = [c for c in ids if c not in taken and not pa.types.is_nested(header.head[c].type)]
    roles = Roles(image, splits, group, next(iter(ids), None), taken, label, unsure)
    if label is not None or source.vote_columns or not request.needs_labels:
        return roles
    taken |= {*splits.columns, header.find("split")}
    named, left = header.label_candidates(taken)
    left = [column for column in left if column != roles.own_id]
    plain = [c for c in left if not names_annotators(c) and column_key(c) not in FLAG_KEYS]
    only = left if len(left) == 1 else plain
    if not named and len(only) == 1 and not is_free_text(file.read(only)):
        named = only if len(left) == 1 or not is_one_hot(header.head.select(only)) else []
    free = [c for c in left if c not in named and column_key(c) not in ("fold", "kfold")]
    free = free if not named or source.task == "votes" else []
    label = named[0] if len(named) == 1 else None
    return roles._replace(label=label, free=free, rivals=len(named) > 1)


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
    if labels := {column for column in named if column_key(column) in LABEL_KEYS | {"tags", "tag"}}:
        return labels
    classes = [c for c in left if not split_kind(c) and is_one_hot(header.head.select([c]))]
    return {column for column in left if column_key(column) == "train" and classes}
