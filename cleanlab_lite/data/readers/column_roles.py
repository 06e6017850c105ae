"""Choose the columns of a manifest that hold its images, labels, splits and groups."""

from functools import partial

from cleanlab_lite.data.readers.base import ReadRequest
from cleanlab_lite.data.readers.columns import (
    Header,
    is_free_text,
    is_one_hot,
)
from cleanlab_lite.data.readers.image_paths import resolve_paths
from cleanlab_lite.data.readers.table_file import TableFile


def named_column(header: Header, wanted: str | None, option: str) -> str | None:
    return header.require(wanted, option) if wanted else None


def choose_columns(
    file: TableFile, header: Header, request: ReadRequest, may_lack_labels: bool
) -> tuple[str | None, str | None, str | None, str | None, list[str]]:
    """The image, label, split and group columns: as named, or else the one clear candidate.

    The last item is the one-hot columns that stand in for a label column.
    """
    source, given = request.source, partial(named_column, header)
    image = given(source.image_column, "--image-column")
    label = given(source.label_column, source.label_option)
    split = given(source.split_column, "--split-column") or header.find("split")
    group = given(source.group_column, "--group-column")
    if image is None:
        candidates = header.image_candidates()
        for column in header.id_candidates() if not candidates else ():
            stems = file.paths(column, header.head[column].type) or []
            root = source.image_root or file.path.parent
            if (
                request.needs_images
                or source.annotator_column
                or resolve_paths(stems[:20], root, file.path) != stems[:20]
            ):
                candidates.append(column)
        if len(candidates) == 1:
            image = candidates[0]
        elif request.needs_images:
            raise header.unclear("image", {label, split, group}, "--image-column")
    if label is not None or source.vote_columns or not request.needs_labels:
        return image, label, split, group, []
    taken = {image, split, group, given(source.annotator_column, "--annotator-column")}
    named, left = header.label_candidates(taken)
    if not named and len(left) > 1 and is_one_hot(file.read(left)):
        return image, None, split, group, left
    if not named and len(left) == 1 and not is_free_text(file.read(left)):
        named = left
    if len(named) != 1 and (named or not may_lack_labels):
        raise header.unclear("label", taken, source.label_option)
    return image, next(iter(named), None), split, group, []
