"""Turn manifest files into samples. The readers of table-based formats share this."""

from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from pathlib import Path

import pyarrow as pa

from cleanlab_lite.annotations import Tags, Votes
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns.class_columns import (
    advice,
    numeric_columns,
    read_annotators,
    read_class_columns,
)
from cleanlab_lite.formats.table.columns.tags import Cell, ReadLabels, read_labels, with_unsure
from cleanlab_lite.formats.table.columns.values import (
    TAG_KEYS,
    class_names,
    is_prose,
    names_annotators,
    refuse_continuous,
)
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.json_file import join_tables
from cleanlab_lite.formats.table.files.table_file import PARQUET_SUFFIXES, TableFile
from cleanlab_lite.formats.table.layout import TableLayout, TablePart
from cleanlab_lite.formats.table.part import OpenPart, Part
from cleanlab_lite.formats.table.repeats import Repeats, are_many
from cleanlab_lite.images.sources.remote import SHARDS_AT_ONCE
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.settings import Source, address_of
from cleanlab_lite.text import unique_ids
from cleanlab_lite.threads import in_threads


def read_manifest(files: list[Part], request: ReadRequest) -> Samples:
    """Join the files in order. A row without a name takes its number, from 0, as its id."""
    _fetch_outlines([file.path for file in files], request)
    parts, source = [OpenPart(file, request) for file in files], request.source
    cells = [cell for part in parts for cell in part.cells(part.roles.label)]
    labels, column, wide = _read_labels(parts, cells, request)
    has_tags = labels.annotation_type is Tags
    if has_tags and any(part.roles.unsure for part in parts):
        labels = with_unsure(labels, [c for part in parts for c in part.cells(part.roles.unsure)])
    tables = [
        TablePart(
            part.part.path,
            part.roles.image,
            part.roles.label if column else None,
            part.paths,
            [*filter(None, map(part.header.find, wide))]
            if source.vote_columns
            else [c for c in wide if c in part.numeric],
            part.roles.unsure if has_tags else None,
            part.roles.splits.columns,
        )
        for part in parts
    ]
    used = [[*filter(None, [own.label_column, own.unsure_column]), *own.one_hot] for own in tables]
    starts = [0, *accumulate(map(len, parts))]

    def other_columns() -> pa.Table | None:
        kept = [[]] * len(parts) if source.vote_columns else used
        found = [t for t in map(OpenPart.other_columns, parts, kept) if t is not None]
        return join_tables(found) if len(found) == len(parts) else None

    def locate(row: int) -> Location:
        at = bisect(starts, row) - 1
        return parts[at].location(row - starts[at])

    names = [part.part.prefix + path if path else "" for part in parts for path in part.spelled]
    own_ids = _own_ids(parts)
    names = own_ids or [*map(without_secrets, names)]
    root = source.data if request.is_folder else None
    samples = Samples(
        ids=unique_ids([name or str(row) for row, name in enumerate(names)]),
        annotations=labels.annotations,
        splits=[s for p in parts for s in p.roles.splits.splits or [p.part.split] * len(p)],
        groups=[group for part in parts for group in part.names(part.roles.group)],
        locations=lambda: chain.from_iterable(part.locations() for part in parts),
        other_columns=other_columns,
        layout=TableLayout(tables, root, request.files.visible, labels.form),
        description=parts[0].description(used[0]),
        locate=locate,
        annotation_type=labels.annotation_type,
        tables=[file.path for file in files],
    )
    if request.joins_rows:
        images = own_ids or _image_keys(parts, samples, labels, source)
        declared = class_names(parts[0].header.head.schema, column)
        samples = Repeats(samples, names, images, labels, cells, column, declared, source).joined()
    assert isinstance(samples.layout, TableLayout)
    warnings = list(request.files.warnings)
    if labels.warning and not samples.layout.form.row_tags:
        warnings.append(labels.warning)
    if column and samples.annotation_type is not Tags:
        warnings += _check_classes(labels, column, parts[0].header.name, source)
    lacks_labels = request.needs_labels and not (column or wide)
    if lacks_labels and source.may_lack_labels and (free := parts[0].roles.free):
        warnings.append(
            f"No column was read as labels. If one of {listing(free)} has them, give it as "
            f"{source.label_option}."
        )
    kind = {Tags: ", as lists of tags", Votes: ", as votes"}.get(labels.annotation_type, "")
    return replace(samples, warnings=warnings, description=samples.description + kind)


def _check_classes(labels: ReadLabels, column: str, table: str, source: Source) -> list[str]:
    """Refuse continuous numbers, and warn of free text."""
    texts = [each.label if each else None for each in labels.annotations]
    refuse_continuous(texts, column, table)
    if source.label_column or not is_prose(texts):
        return []
    return [
        f"The labels are from the column '{column}', which looks like free text. If that is "
        f"wrong, give {source.label_option}."
    ]


def _fetch_outlines(paths: list[Path], request: ReadRequest) -> None:
    """Several files in a bucket are read at once."""
    if remote := [x for x in paths if address_of(x) and x.suffix.lower() in PARQUET_SUFFIXES]:
        with request.progress.task("Listing", len(remote), "files") as advance:
            for _ in in_threads(TableFile.count, map(TableFile, remote), SHARDS_AT_ONCE):
                advance(1)


def _read_labels(
    parts: list[OpenPart], cells: list[Cell], request: ReadRequest
) -> tuple[ReadLabels, str, list[str]]:
    """The labels, with their one column or else their several. All the files are read alike."""
    source = request.source
    if names := source.vote_columns:
        own = (p.file.read([p.header.require(n, "--label-column") for n in names]) for p in parts)
        return read_annotators([*own], names), "", [*names]
    labelled = next((part for part in parts if part.roles.label), None)
    numeric = numeric_columns([p.file.read(p.numeric) for p in parts], [*map(len, parts)])
    free = dict.fromkeys(column for part in parts for column in part.roles.free)
    has_others = bool(labelled) or all(part.part.may_lack_labels for part in parts)
    found = read_class_columns(numeric, len(free), source, has_others, map(OpenPart.texts, parts))
    if found and (not labelled or found[0].annotation_type is Votes):
        labels, columns = found
        lacking = [part for part in parts if set(part.numeric).isdisjoint(columns)]
        _require_labels(lacking, [], source)
        has_columns = chain.from_iterable([part not in lacking] * len(part) for part in parts)
        rows = zip(labels.annotations, has_columns, strict=True)
        if unused := [column for column in free if column not in columns]:
            labels = replace(
                labels, warning=f"These columns are not read as classes: {listing(unused)}."
            )
        return replace(labels, annotations=[own if has else None for own, has in rows]), "", columns
    if request.needs_labels:
        _require_labels([part for part in parts if not part.roles.label], numeric.names, source)
    if labelled is None:
        return ReadLabels([None] * len(cells)), "", []
    column = labelled.roles.label or ""
    if source.annotator_column or not request.needs_labels:
        source = replace(source, task=None, multi_label=False if request.needs_labels else None)
    declared = class_names(labelled.header.head.schema, column)
    return read_labels(cells, column, source, declared), column, []


def _require_labels(lacking: list[OpenPart], numeric: list[str], source: Source) -> None:
    for part in lacking:
        if part.roles.rivals or not (part.part.may_lack_labels or source.may_lack_labels):
            error = part.header.unclear("label", part.roles.taken, source.label_option)
            raise InputError(f"{error}{advice(part.roles.free, numeric, source)}")


def _own_ids(parts: list[OpenPart]) -> list[str]:
    """The ids of a manifest that names no images. A bare number for a blank could be another's."""
    ids = [name for part in parts for name in part.names(part.roles.own_id)]
    return [name or f"row {row}" for row, name in enumerate(ids)] if any(ids) else []


def _image_keys(
    parts: list[OpenPart], samples: Samples, labels: ReadLabels, source: Source
) -> Sequence[Hashable]:
    """Equal for the rows of one image, and None where that is not known.

    Embedded images are one if their names and their bytes are equal. To compare those takes a pass
    over all of them, which is made only if there is a sign of repeats. A few such images that
    have different labels are plain duplicates, as they would be in a folder.
    """
    keys = [key for part in parts for key in part.image_keys()]
    if not any(part.has_bytes for part in parts):
        return keys
    columns, named = parts[0].header.columns, [*filter(None, keys)]
    has_votes = source.annotator_column or (source.task == "votes" and not labels.form.has_votes)
    is_meant = has_votes or source.task == "tags"
    is_meant = is_meant or column_key(parts[0].roles.label or "") in TAG_KEYS - {"tags"}
    may_repeat = len(set(named)) < len(named)
    if not named:
        may_repeat = bool(is_meant) or any(map(names_annotators, columns))
        may_repeat = may_repeat or any(part.starts_with_repeats for part in parts)
    if not (has_votes or may_repeat):
        return keys
    keys = [
        (None if has_votes else key, sha256(where)) if isinstance(where, bytes) else key
        for key, where in zip(keys, samples.locations(), strict=True)
    ]
    sizes = Counter(filter(None, keys))
    if is_meant or are_many(sum(size > 1 for size in sizes.values()), len(sizes)):
        return keys
    return [key and (key, label) for key, label in zip(keys, samples.labels, strict=True)]
