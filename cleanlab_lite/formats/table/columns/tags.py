"""Read a manifest's labels as what they are: class names, lists of tags, or counts of votes."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice

import pyarrow as pa

from cleanlab_lite.annotations import Annotation, ClassLabel, Tags, Votes, class_labels, parse_list
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.columns.lists import (
    ListStyle,
    are_fixed_names,
    bracketed_style,
    separated_style,
)
from cleanlab_lite.formats.table.columns.per_class import PerClass, as_numbers, is_flag
from cleanlab_lite.formats.table.columns.values import (
    UNSURE_COLUMN,
    as_names,
    class_names,
    require_class_characters,
    whole_numbers,
)
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.layout import LabelForm
from cleanlab_lite.settings import Source

Cell = list[str] | str | None
"""A row's label as its file has it. Empty text is an empty cell, and None is no label at all."""


@dataclass(frozen=True)
class ReadLabels:
    annotations: Sequence[Annotation | None]
    annotation_type: type[Annotation] = ClassLabel
    form: LabelForm = LabelForm()  # noqa: RUF009 (it is frozen)
    warning: str | None = None


def read_cells(table: pa.Table, column: str, source: str) -> list[Cell]:
    """Class numbers become their declared names. A flag for each of those names stays a flag."""
    if not hasattr(values := table[column].combine_chunks(), "value_lengths"):
        return [name or "" for name in as_names(table, column, source)]
    lists, names = values.to_pylist(), class_names(table.schema, column)
    items = [item for each in lists for item in each or ()]
    if names and {len(each) for each in lists if each is not None} == {len(names)}:
        names = None if len(names) > 1 and all(item in (-1, 0, 1) for item in items) else names
    metadata = {"huggingface": json.dumps({"info": {"features": {column: {"names": names}}}})}
    tags = (
        tag or "" for tag in as_names(pa.table({column: items}, metadata=metadata), column, source)
    )
    return [None if own is None else [*islice(tags, len(own))] for own in lists]


def respelled(cells: Sequence[Cell]) -> Sequence[Cell]:
    """With one spelling for each number, in whichever list, column or file it stands."""
    texts = (text for cell in cells if cell for text in ([cell] if isinstance(cell, str) else cell))
    spellings = whole_numbers(set(filter(None, texts)))
    if not (new := {old: name or "" for old, name in spellings.items() if name != old}):
        return cells
    return [
        [new.get(text, text) for text in cell]
        if isinstance(cell, list)
        else cell and new.get(cell, cell)
        for cell in cells
    ]


def read_labels(
    cells: Sequence[Cell], column: str, source: Source, declared: list[str] | None = None
) -> ReadLabels:
    """`declared` are the names that the file gives for class numbers, which are never split."""
    cells = cells if declared else respelled(cells)
    if any(isinstance(cell, list) for cell in cells):
        lists = [cell if isinstance(cell, list) else None for cell in cells]
        return _by_position(lists, source, declared) or _from_lists(lists, column, source)
    single = ReadLabels(class_labels(str(cell) if cell else None for cell in cells))
    texts, multi_label = {str(cell) for cell in cells if cell}, source.multi_label
    if not texts or (declared and not multi_label):
        return single
    if not (style := bracketed_style(texts)):
        if multi_label is False:
            return single
        style, likely, certain = separated_style(texts)
        if not (multi_label or certain or (likely and column_key(column) == "tags")):
            return replace(single, warning=_doubt(texts, style) if likely else None)
    parsed = {text: style.parse(text) for text in texts}
    require_class_characters((tag for tags in parsed.values() for tag in tags or ()), column)
    lists = [parsed.get(str(cell)) if cell else None for cell in cells]
    found = _by_position(lists, source, None) if style.brackets and not style.quote else None
    if found is None:
        are_names = not style.quote and all(tags and len(tags) == 1 for tags in parsed.values())
        if (are_names and not multi_label) or (multi_label is False and source.task != "votes"):
            return single
        lists = [own if isinstance(own, list) else None for own in respelled(lists)]
        is_open = style.brackets and multi_label is None and source.task is None
        if is_open and are_fixed_names([own for own in lists if own is not None], style):
            return replace(single, warning=_doubt(texts, style))
        lists = [[] if cell == "" else own for cell, own in zip(cells, lists, strict=True)]
        found = _from_lists(lists, column, source, style)
    return replace(found, form=replace(found.form, style=style))


def from_flags(flags: PerClass, multi_label: bool | None) -> ReadLabels:
    """With `multi_label` None, they are classes if no row has several set, or any unsure."""
    tags = flags.tags()
    if multi_label is None:
        multi_label = any(len(each.names) > 1 or each.unsure for each in set(tags))
    return _as_wanted(tags, multi_label, LabelForm(absent=flags.absent))


def from_counts(counts: PerClass, source: Source) -> ReadLabels:
    """As tags, they are the classes that have any. As classes, they are the majority's."""
    if source.multi_label:
        return ReadLabels(counts.tags(), Tags)
    votes, form = counts.votes(), LabelForm(has_votes=True)
    if source.task == "classes":
        return ReadLabels(class_labels(each.label if each else None for each in votes), form=form)
    return ReadLabels(votes, Votes, form)


def with_unsure(labels: ReadLabels, cells: Sequence[Cell]) -> ReadLabels:
    """`cells` list each row's unsure tags, as an export writes them."""

    def marked(own: Annotation | None, cell: Cell) -> Annotation | None:
        unsure = parse_list(cell) if isinstance(cell, str) else cell
        if not (unsure and isinstance(own, Tags)):
            return own
        require_class_characters(unsure, UNSURE_COLUMN)
        return Tags(own.names, frozenset(unsure) - own.names)

    return replace(labels, annotations=[*map(marked, labels.annotations, cells)])


def _doubt(texts: set[str], style: ListStyle) -> str:
    example = max(sorted(texts), key=lambda text: len(style.parse(text) or ()))
    return (
        f"Labels such as '{example}' are read as one class each. If they are lists of "
        "tags, give --multi-label. If not, --single-label ends this warning."
    )


def _by_position(
    lists: Sequence[list[str] | None], source: Source, declared: list[str] | None
) -> ReadLabels | None:
    """Lists of one length can have a flag or a count for each class."""
    given = [each for each in lists if each is not None]
    width = max(map(len, given), default=0)
    if width < 2 or any(len(each) < width for each in given):
        return None
    if (numbers := as_numbers(chain.from_iterable(given))) is None:
        return None
    names = declared if declared and len(declared) == width else [*map(str, range(width))]
    fits_declared = not declared or len(declared) == width
    matrix = PerClass(names, numbers.reshape(-1, width))
    if is_flag(numbers).all() and source.task != "votes" and fits_declared:
        found = from_flags(matrix, source.multi_label is not False)
    elif not (declared or source.multi_label) and matrix.are_votes(source.task == "votes"):
        found = from_counts(matrix, source)
    else:
        return None
    own = iter(found.annotations)
    annotations = [None if each is None else next(own) for each in lists]
    return replace(found, annotations=annotations, form=replace(found.form, positions=tuple(names)))


def _from_lists(
    lists: Sequence[list[str] | None], column: str, source: Source, style: ListStyle | None = None
) -> ReadLabels:
    """A list that names a class again and again may have a vote for each annotator."""
    if source.task == "votes":
        votes = [Votes.of(Counter(("", name) for name in own or () if name)) for own in lists]
        return ReadLabels(votes, Votes, LabelForm(has_votes=True))
    given = [each for each in lists if each]
    repeating = [each for each in given if len(set(each)) < len(each)]
    is_even = len(set(map(len, given))) == 1
    if source.multi_label is None and is_even and 2 * len(repeating) > len(given):
        raise InputError(
            f"The lists in column '{column}' repeat their values, as in "
            f"[{listing(repeating[0])}]. If they are votes, or counts of votes, "
            "give --task votes. If they are tags, give --task tags."
        )
    shared = cache(Tags)
    tags = [None if own is None else shared(frozenset(filter(None, own))) for own in lists]
    return _as_wanted(tags, source.multi_label is not False, LabelForm(style, has_lists=True))


def _as_wanted(tags: Sequence[Tags | None], multi_label: bool, form: LabelForm) -> ReadLabels:
    if multi_label:
        return ReadLabels(tags, Tags, form)
    if several := next((each for each in tags if each and len(each.names) > 1), None):
        raise InputError(
            f"A row has several labels, {several.label}. Leave out --single-label and --task."
        )
    names = (min(each.names, default=None) if each else None for each in tags)
    return ReadLabels(class_labels(names), form=form)
