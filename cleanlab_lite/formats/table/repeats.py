"""Tell what a manifest's rows about one image are: its tags, its votes or its captions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Annotation, ClassLabel, Tags, Votes
from cleanlab_lite.arrays import Floats, repeated
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.columns.per_class import as_numbers
from cleanlab_lite.formats.table.columns.row_numbers import (
    count_column,
    flag_column,
    may_weigh_rows,
    unexplained,
)
from cleanlab_lite.formats.table.columns.tags import Cell, ReadLabels, read_labels
from cleanlab_lite.formats.table.columns.values import (
    ROW_NUMBER_KEYS,
    TAG_KEYS,
    Header,
    as_names,
    names_annotators,
)
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.joining import Group, join, varying, with_single_rows
from cleanlab_lite.formats.table.layout import LabelForm
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import is_held_out
from cleanlab_lite.text import as_text, plural, unique_ids

# Chosen by judgement.
_MANY_SHARE, _MANY_IMAGES = 0.2, 3  # What is true of so many images is the design, and no slip.
_RARE_SHARE = 0.1  # A table of tags gives an image one tag twice less often than this.


def are_many(count: int, images: int) -> bool:
    return count >= max(_MANY_SHARE * images, min(_MANY_IMAGES, images))


@dataclass(frozen=True)
class Repeats:
    """`rows` has a sample for each row. Those with equal `images` name one image."""

    rows: Samples
    names: list[str]
    images: Sequence[Hashable]
    labels: ReadLabels
    cells: Sequence[Cell]
    column: str
    """The label column, if there is one."""
    declared: list[str] | None
    source: Source

    def joined(self) -> Samples:
        """Rows in different splits stay apart, so that the scan finds the leak."""
        source, kind = self.source, self.labels.annotation_type
        if source.annotator_column or (kind is ClassLabel and self._has_votes()):
            return self._as_votes()
        differing = [g for g in self._groups if len({self.rows.labels[r] for r in g} - {None}) > 1]
        if differing and kind is not Votes and source.multi_label is not False:
            are_tags = kind is ClassLabel and self._has_tags(differing)
            if source.multi_label or are_tags:
                return self._as_tags(differing)
            raise self._in_doubt(differing)
        return self._as_entries()

    @cached_property
    def _groups(self) -> list[Group]:
        keys = zip(self.images, self.rows.splits, strict=True)
        return repeated(enumerate(key if key[0] else None for key in keys))

    @cached_property
    def _others(self) -> pa.Table:
        return self.rows.other_columns() or pa.table({})

    @cached_property
    def _annotator(self) -> str | None:
        header = Header("The manifest", self._others)
        named = header.named(self.source.annotator_column, "--annotator-column")
        found = [*filter(names_annotators, header.columns)]
        return named or max(found, key=lambda column: len(self._varying(column)), default=None)

    @cached_property
    def _flag(self) -> str | None:
        """As tags, the classes are those that have any count."""
        return flag_column(self._others, as_text(self.source.data)) or count_column(self._others)

    @cached_property
    def _flags(self) -> Floats:
        return np.minimum(self._numbers(self._flag), 1)

    def _numbers(self, column: str | None) -> Floats:
        values = self._others[column].to_pylist() if column else [1] * len(self.rows)
        return np.array(as_numbers(values))

    def _refuse_numbers(self, *used: str | None) -> None:
        """A column that is not `used` may deny a row's class, or count the votes for it."""
        for column in (c for c in self._others.column_names if c not in used):
            if self._varying(column) and may_weigh_rows(self._others, column):
                raise unexplained(column, as_text(self.source.data))

    def _varying(self, column: str, groups: Sequence[Group] | None = None) -> list[Group]:
        return varying(self._others[column], groups or self._groups)

    def _are_many(self, groups: list[Group]) -> bool:
        return are_many(len(groups), len(self.rows) - sum(len(g) - 1 for g in self._groups))

    def _repeat_rarely(self, values: Sequence[Hashable]) -> bool:
        """Whether the rows of one image nearly always have different `values`."""
        again = sum(len(group) - len({values[row] for row in group}) for group in self._groups)
        return again <= _RARE_SHARE * sum(len(group) - 1 for group in self._groups)

    def _has_votes(self) -> bool:
        source = self.source
        if source.multi_label or source.task == "classes" or not any(self.rows.labels):
            return False
        if source.task == "votes":
            return bool(self._groups or self._annotator)
        if not (self._groups and self._annotator) or column_key(self.column) in TAG_KEYS:
            return False
        who = [*map(str, self._others[self._annotator].to_pylist())]
        return self._are_many(self._groups) and self._repeat_rarely(who)

    def _has_tags(self, differing: list[Group]) -> bool:
        """Annotators often agree, while an image has each of its tags once."""
        if names_annotators(self.column) or (self._annotator and self._varying(self._annotator)):
            return False
        if column_key(self.column) in TAG_KEYS or 0 in self._flags:
            return True
        return (
            bool(self.column)
            and self._are_many(differing)
            and self._repeat_rarely(self.rows.labels)
        )

    def _in_doubt(self, differing: list[Group]) -> InputError:
        names = (self.names[group[0]] or f"row {group[0]}" for group in differing)
        labels = (listing((str(self.rows.labels[row]) for row in g), 4) for g in differing)
        examples = map("{} ({})".format, names, labels)
        ways = (
            "If these are an image's tags, give --task tags. If they are votes, give --task votes. "
            "If they are mistakes, give --task classes, and the scan marks them as conflicts."
        )
        if self.labels.annotation_type is Tags:
            ways = "Keep one row for each, or give --task tags, which joins their lists."
        return InputError(
            f"{as_text(self.source.data)} has several rows with different labels for "
            f"{plural(len(differing), 'image')}: {listing(examples, 3)}. {ways}"
        )

    def _as_votes(self) -> Samples:
        """An annotator's last vote on an image counts. An image that is ever held out stays so."""
        if not all(self.images):
            raise InputError(
                f"Row {[*map(bool, self.images)].index(False) + 1} names no image, so its vote "
                "belongs to none. Fill that in, or name the column with --image-column."
            )
        column, labels, splits = self._annotator, self.rows.labels, self.rows.splits
        who = as_names(self._others, column, "the manifest") if column else [None] * len(labels)

        count = None if column else count_column(self._others)
        if not column and self._repeat_rarely(labels):
            self._refuse_numbers(count)
        counts = np.nan_to_num(self._numbers(count)).tolist()

        def votes(group: Group) -> Votes | None:
            cast = [(who[row], label, counts[row]) for row in group if (label := labels[row])]
            named = {name: label for name, label, _ in cast if name}
            totals = dict.fromkeys(named.items(), 1.0)
            for label, number in ((label, n) for name, label, n in cast if n and not name):
                totals["", label] = totals.get(("", label), 0) + number
            return Votes.of(totals)

        groups = with_single_rows(repeated(enumerate(self.images)), len(labels))
        what = "with a row for each vote" + (f", by '{column}'" if column else "")
        what = f"with a row for each image and class, and votes from '{count}'" if count else what
        form = LabelForm(has_votes=True)
        joined = self._join(groups, [*map(votes, groups)], form, what, column or count)
        held = (next((r for r in g if is_held_out(splits[r])), g[0]) for g in groups)
        return replace(joined, annotation_type=Votes, splits=[splits[row] for row in held])

    def _as_tags(self, differing: list[Group]) -> Samples:
        """A cell is one tag, unless the column spells lists."""
        groups = with_single_rows(self._groups, len(self.rows))
        form, own = self.labels.form, self.labels
        if self.source.multi_label and form.style and form.has_lists and not form.style.quote:
            unasked = replace(self.source, multi_label=None, task=None)
            own = read_labels(self.cells, self.column, unasked, self.declared)
            if own.warning and not (self._are_many(differing) or self._has_tags(differing)):
                own = self.labels
        if own.annotation_type is Tags:
            lists = [each if isinstance(each, Tags) else None for each in self.labels.annotations]
            tags = [Tags.union(each for row in g if (each := lists[row])) for g in groups]
            unlabeled = (not any(lists[row] for row in group) for group in groups)
            found = [None if lacks else each for each, lacks in zip(tags, unlabeled, strict=True)]
            return self._join(groups, found, form, "with the lists of each image joined")
        names = [each.label if each else None for each in own.annotations]
        flags = self._flags
        is_open = not self.source.multi_label and self._flag == count_column(self._others)
        self._refuse_numbers(None if is_open else self._flag, self._annotator)

        def tags_of(group: Group) -> Tags | None:
            marks = {(n, flags[r]) for r in group if (n := names[r])}
            yes, no = ({name for name, flag in marks if flag == value} for value in (1, absent))
            unsure = {name for name, _ in marks} - (yes ^ no)
            is_labelled = any(self.cells[row] is not None for row in group)
            return Tags(frozenset(yes - no), frozenset(unsure)) if is_labelled else None

        absent = -1 if -1 in flags and 0 not in flags else 0
        form = LabelForm(absent=absent, row_tags=names, flag_column=self._flag)
        what = "with a row for each image and tag"
        what += f", which '{self._flag}' affirms or denies" if self._flag else ""
        joined = self._join(groups, [*map(tags_of, groups)], form, what, self._flag)
        return replace(joined, annotation_type=Tags)

    def _as_entries(self) -> Samples:
        """Join rows that agree on the label, and differ in another column, such as a caption.

        Rows that differ in no such column list the image twice, so they stay duplicates.
        """
        annotations, same = self.rows.annotations, []
        for group in self._groups:
            label = next(filter(None, (annotations[row] for row in group)), None)
            same += repeated((r, (annotations[r] or label, self.rows.groups[r])) for r in group)
        columns = self._others.column_names if same else []
        by_column = {
            c: self._varying(c, same) for c in columns if column_key(c) not in ROW_NUMBER_KEYS
        }
        if not (joined := {group[0]: group for each in by_column.values() for group in each}):
            return self.rows
        groups = with_single_rows([*joined.values()], len(self.rows))
        found = [next(filter(None, (annotations[row] for row in g)), None) for g in groups]
        differing = listing(f"'{column}'" for column, each in by_column.items() if each)
        what = f"with several rows for {plural(len(joined), 'image')}, which differ in {differing}"
        return self._join(groups, found, self.labels.form, what)

    def _join(
        self,
        groups: list[Group],
        annotations: Sequence[Annotation | None],
        form: LabelForm,
        what: str,
        used: str | None = None,
    ) -> Samples:
        """`used` is a further column that went into the `annotations`."""
        others = self._others.drop_columns([used] if used else [])
        return replace(
            join(self.rows, groups, others, form),
            ids=unique_ids([self.names[group[0]] or str(group[0]) for group in groups]),
            annotations=annotations,
            description=f"{self.rows.description}, {what}",
        )
