"""Turn manifest files into samples. The readers of table-based formats share this."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa

from cleanlab_lite.annotations import Tags
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns import votes
from cleanlab_lite.formats.table.columns.image_paths import resolve_paths
from cleanlab_lite.formats.table.columns.roles import choose_columns
from cleanlab_lite.formats.table.columns.tags import Cell, read_cells, read_labels
from cleanlab_lite.formats.table.columns.values import (
    Header,
    as_names,
    holds_bytes,
    is_prose,
    one_hot_names,
    refuse_continuous,
)
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.json_file import join_tables
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout, TablePart
from cleanlab_lite.images.sources import remote
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.settings import address_of
from cleanlab_lite.text import as_text, unique_ids

_WEB_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One file of a manifest. Its place may give its rows a `split`, and their ids a `prefix`."""

    path: Path
    split: str | None = None
    prefix: str = ""
    may_lack_labels: bool = False


def read_manifest(parts: list[Part], request: ReadRequest) -> Samples:
    """Join the parts in order. A row without a path takes its number, from 0, as its id."""
    read, tables, columns = zip(*(_read_part(part, request) for part in parts), strict=True)
    source = request.source
    cells = {name: [cell for own in columns for cell in own[name]] for name in columns[0]}
    column = next((each.label_column for each in tables if each.label_column), None)
    has_votes = source.vote_columns or source.annotator_column
    labels = read_labels(cells.pop(None), column, False if has_votes else source.multi_label)
    has_tags = labels.annotation_type is Tags
    texts = [each.label if each else None for each in labels.annotations]
    if column and not has_tags:
        refuse_continuous(texts, column, as_text(parts[0].path))
    warnings = [*(warning for part in read for warning in part.warnings), labels.warning]
    if column and not (source.label_column or has_tags) and is_prose(texts):
        warnings.append(
            f"The labels are from the column '{column}', which looks like free text. If that is "
            f"wrong, give {source.label_option}."
        )
    root = source.data if request.is_folder else None
    layout = TableLayout(list(tables), root, request.files.visible, labels.separator)
    names = [name for part in read for name in part.ids]

    def other_columns() -> pa.Table | None:
        tables = [table for part in read if (table := part.other_columns()) is not None]
        return join_tables(tables) if len(tables) == len(read) else None

    starts = [0, *accumulate(map(len, read))]

    def locate(row: int) -> Location:
        at = bisect(starts, row) - 1
        return read[at].location(row - starts[at])

    samples = Samples(
        ids=unique_ids([without_secrets(name) or str(row) for row, name in enumerate(names)]),
        annotations=labels.annotations,
        splits=[split for part in read for split in part.splits],
        groups=[group for part in read for group in part.groups],
        locations=lambda: chain.from_iterable(part.locations() for part in read),
        other_columns=other_columns,
        layout=layout,
        description=read[0].description + (", as lists of tags" if has_tags else ""),
        warnings=list(dict.fromkeys(filter(None, warnings))),
        locate=locate,
        annotation_type=labels.annotation_type,
        tables=[part.path for part in parts],
    )
    if source.annotator_column:
        return votes.from_rows(samples, names, cells[source.annotator_column])
    return votes.from_columns(samples, cells) if source.vote_columns else samples


def _read_part(
    part: Part, request: ReadRequest
) -> tuple[Samples, TablePart, dict[str | None, Sequence[Cell]]]:
    """The last item has the labels under None, and the columns of votes or annotators by name."""
    file, name, source = TableFile(part.path), as_text(part.path), request.source
    header = Header(name, file.head())
    if not header.columns:
        raise InputError(f"{name} is empty. It needs one row for each image.")
    image, label, splits, group, one_hot = choose_columns(
        file, header, request, part.may_lack_labels, part.split
    )
    table = file.read(list({column for column in (label, group) if column}))
    spelled = file.paths(image, header.head[image].type) if image else None
    spelled = [None] * file.count() if spelled is None else spelled

    has_bytes = image and not file.is_text and holds_bytes(header.head[image].type)
    embedded = image if has_bytes else None

    # Embedded images often keep the paths that they once had, which are only names now.
    root, paths = source.image_root or part.path.parent, spelled
    if not (embedded and next(file.embedded(embedded), None)):
        root, paths = _find_images(spelled, root, part, request)

    def location(path: str | None, data: bytes | None = None) -> Location:
        if data or not path:
            return data
        if address := address_of(path):
            return remote.local_path(address)
        return path if _WEB_ADDRESS.match(path) else root / path

    def locations() -> Iterator[Location]:
        return map(location, paths, file.embedded(embedded)) if embedded else map(location, paths)

    def locate(row: int) -> Location:
        return location(paths[row], file.embedded_at(embedded, row) if embedded else None)

    cells: dict[str | None, Sequence[Cell]] = {None: [None] * len(paths)}
    if one_hot or label:
        cells[None] = read_cells(table, label, name) if label else one_hot_names(file.read(one_hot))
    annotator = header.named(source.annotator_column, "--annotator-column")
    for wanted in source.vote_columns or filter(None, [source.annotator_column]):
        column = header.require(wanted, "--label-column")
        cells[wanted] = as_names(file.read([column]), column, name)
    roles = {
        "images": image,
        "labels": label or listing(source.vote_columns or one_hot, 4),
        "annotators": annotator,
        "splits": listing(splits.columns),
        "groups": group,
    }
    used = ", ".join(f"{role} from '{column}'" for role, column in roles.items() if column)
    split = next((column for column in splits.columns if column_key(column) == "split"), None)
    taken = (image, label, split, annotator, *one_hot)
    others = [column for column in header.columns if column not in taken]
    samples = Samples(
        ids=[part.prefix + path if path else "" for path in spelled],
        annotations=[],
        splits=splits.splits or [part.split] * len(paths),
        groups=as_names(table, group, name) if group else [None] * len(paths),
        locations=locations,
        locate=locate,
        other_columns=lambda: file.read(others) if others else None,
        description=f"the table {part.path.name}, with {used or 'no columns used'}",
    )
    return samples, TablePart(part.path, image, label, paths, one_hot), cells


def _find_images(
    paths: list[str | None], root: Path, part: Part, request: ReadRequest
) -> tuple[Path, list[str | None]]:
    """The folder at which paths start, and the paths. Those in object storage are downloaded."""
    address = address_of(root) or (None if request.is_folder else remote.origin_of(root))
    whole = (
        each if "://" in each or not address else f"{address}/{each}"
        for each in filter(None, paths)
    )
    remote.download_each(filter(None, map(address_of, whole)), request.progress)
    if address:
        return remote.local_path(address), paths
    return root, resolve_paths(paths, root, part.path)
