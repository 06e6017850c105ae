"""What a manifest's columns look like, and their values as text."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.files.csv_file import IMAGE_KEYS, LABEL_KEYS, column_key
from cleanlab_lite.formats.texts import require_characters
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.splits import name_words

_ID_KEYS = {"id", "imageid", "imgid", "imagename", "idcode"}
_RECORD_WORDS = {"id", "idx", "index", "row", "time", "timestamp", "date", "created", "updated"}
_TEXT_WORDS = {"note", "notes", "caption", "text", "description", "comment", "comments", "prompt"}
_ANNOTATOR_WORDS = {"annotator", "worker", "rater", "labeler", "labeller", "voter", "grader"}
_ANNOTATOR_WORDS |= {"reviewer", "judge", "coder", "reader", "user", "expert", "contributor"}
ROW_NUMBER_KEYS = {"id", "index", "indexlevel0", "imageid", "unnamed0", "rowid", "idx"}
TAG_KEYS = {"tag", "tags", "tagname", "keyword", "attribute", "concept"}
FLAG_KEYS = {"confidence", "present", "ispresent", "presence", "positive", "value"}
"""Columns that can say whether an image has the tag of their row."""
COUNT_KEYS = {"count", "counts", "votes", "votecount", "numvotes", "nvotes"}
"""Columns that can say how many votes the class of their row has."""
MISSING_WORDS = frozenset({"nan", "na", "n/a", "<na>", "#n/a", "null", "none"})
"""What tools write for a missing value."""
UNSURE_COLUMN = "unsure_labels"
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0+)?")
_NUMPY_NUMBER = re.compile(r"-?\d\.\d{6,}e\+0\d")
_NUMBER = re.compile(r"-?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
# Limits chosen by judgement.
_MAX_DECIMAL_CLASSES = 20  # With more distinct decimals, a column is a continuous target.
_MAX_WORDS_PER_LABEL = 4  # With more words on average, the labels are sentences.


def holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


@dataclass(frozen=True)
class Header:
    """The columns of the manifest called `name`, with its first few rows in `head`."""

    name: str
    head: pa.Table

    @property
    def columns(self) -> list[str]:
        return self.head.column_names

    def find(self, wanted: str) -> str | None:
        """The column with this name, or else the only one that differs in case or spacing."""
        if wanted in self.columns:
            return wanted
        alike = [column for column in self.columns if column_key(column) == column_key(wanted)]
        if len(alike) > 1:
            raise InputError(
                f"{self.name} spells one column in several ways: {listing(alike)}. Use just one."
            )
        return alike[0] if alike else None

    def require(self, wanted: str, option: str) -> str:
        if found := self.find(wanted):
            return found
        raise InputError(
            f"{self.name} has no column '{wanted}'. It has: {listing(self.columns, 30)}. "
            f"Pick one with {option}."
        )

    def named(self, wanted: str | None, option: str) -> str | None:
        """The column that `option` names, if the option is given."""
        return self.require(wanted, option) if wanted else None

    def unclear(self, role: str, taken: set[str | None], option: str) -> InputError:
        left = listing((column for column in self.columns if column not in taken), 30)
        advice = f"It has: {left}. Pick one with {option}." if left else "Add one."
        return InputError(f"{self.name} has no clear {role} column. {advice}")

    def image_candidates(self) -> list[str]:
        """Columns of image bytes, or else of file names, or else with a name such as `path`."""
        embedded = [column for column in self.columns if holds_bytes(self.head[column].type)]
        files = [column for column in self.columns if self._names_image_files(column)]
        named = [column for column in self.columns if column_key(column) in IMAGE_KEYS]
        candidates = embedded or files or named
        return [column for column in candidates if column in named] or candidates

    def id_candidates(self) -> list[str]:
        """Columns that may hold the files' names without their extensions, as on Kaggle."""
        return [column for column in self.columns if column_key(column) in _ID_KEYS]

    def label_candidates(self, taken: set[str | None]) -> tuple[list[str], list[str]]:
        """The likely label columns, and all columns that are neither `taken` nor row numbers."""
        left = [column for column in self.columns if column not in taken]
        named = (
            [column for column in left if column_key(column) == "label"]
            or [column for column in left if column_key(column) in LABEL_KEYS]
            or [column for column in left if class_names(self.head.schema, column)]
            or [column for column in left if column_key(column) == "tags"]
            or [column for column in left if column_key(column) == "tag"]
        )
        return named, [column for column in left if column_key(column) not in ROW_NUMBER_KEYS]

    def _names_image_files(self, column: str) -> bool:
        values = [value for value in self.head[column].to_pylist() if value]
        files = [value for value in values if isinstance(value, str)]
        return sum(PurePath(file).suffix.lower() in EXTENSIONS for file in files) > len(values) / 2


def declared_features(schema: pa.Schema) -> dict[str, Any]:
    """Each column's Hugging Face feature, where the file declares one."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, RecursionError, TypeError, ValueError):
        return {}


def class_names(schema: pa.Schema, *path: str) -> list[str] | None:
    """The names of a Hugging Face `ClassLabel`, or of a list of them.

    `path` is a column, and then any field inside it.
    """
    try:
        feature: Any = declared_features(schema)
        for name in path:
            feature = feature[name]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        names = [str(name) for name in feature["names"]]
    except (AttributeError, LookupError, TypeError):
        return None
    require_class_characters(names, path[-1])
    return names


def require_class_characters(names: Iterable[str], column: str) -> None:
    require_characters(names, f"A class of column '{column}'")


def names_annotators(column: str) -> bool:
    """Whether a column is named like `annotator`, `WorkerId` or `rater_name`."""
    return re.sub("(id|name|email)$", "", column_key(column)) in _ANNOTATOR_WORDS


def annotators_among(columns: Collection[str]) -> list[str]:
    """Several columns that are named like `rater1` and `rater2`, or else none."""
    alike = ([c for c in columns if word in name_words(c)] for word in sorted(_ANNOTATOR_WORDS))
    return next((each for each in alike if len(each) > 1), [])


def names_ids_or_times(column: str) -> bool:
    return column_key(column) in ROW_NUMBER_KEYS or not _RECORD_WORDS.isdisjoint(name_words(column))


def as_names(table: pa.Table, column: str, source: str) -> list[str | None]:
    """A column's values as text, with None for null, NaN and empty, and `3.0` as `3`."""
    values = table[column].to_pylist()
    if any(isinstance(value, list | dict) for value in values):
        raise InputError(
            f"Column '{column}' of {source} holds nested values, where plain ones are needed. "
            "Pick another column."
        )
    texts = [_as_name(value) for value in values]
    distinct = {text for text in texts if text is not None}
    renamed = whole_numbers(distinct)
    names = class_names(table.schema, column)
    if names and renamed.keys() == distinct and not any(isinstance(v, str) for v in values):
        renamed = {text: _class_name(int(float(text)), names, column, source) for text in distinct}
    return [renamed.get(text, text) if text else None for text in texts]


def whole_numbers(texts: set[str]) -> dict[str, str | None]:
    """One spelling for each number. Among numbers alone, a word such as `nan` is no value.

    Among words, or among codes such as `007`, `None` and `NA` may be names.
    """
    numbers = {text: text.partition(".")[0] for text in texts if _WHOLE_NUMBER.fullmatch(text)}
    saved = {text: float(text) for text in texts if _NUMPY_NUMBER.fullmatch(text)}
    numbers |= {text: str(int(value)) for text, value in saved.items() if value.is_integer()}
    words, plain = texts - numbers.keys(), set(numbers.values())
    are_codes = len(plain) < 2 or any(re.match(r"0\d", each) for each in plain)
    missing = {"nan"} if are_codes else MISSING_WORDS
    if numbers and all(word.casefold() in missing for word in words):
        return {**numbers, **dict.fromkeys(words)}
    return {text: number for text, number in numbers.items() if number in texts}


def refuse_continuous(labels: list[str | None], column: str, source: str) -> None:
    distinct = {label for label in labels if label and label.casefold() not in MISSING_WORDS}
    many = len(distinct) > min(_MAX_DECIMAL_CLASSES, len(labels) / 2)
    fractions = not all(map(_WHOLE_NUMBER.fullmatch, distinct))
    if many and fractions and all(map(_NUMBER.fullmatch, distinct)):
        raise InputError(
            f"Column '{column}' of {source} is a continuous target, which is not supported. "
            "Bin it into classes, or pick another column with --label-column."
        )


def is_free_text(table: pa.Table) -> bool:
    """Whether a table's one column is named like text, or nearly all its values differ."""
    words = re.split(r"[\W_]", table.column_names[0].casefold())
    distinct = len(set(map(str, table[0].to_pylist())))
    is_varied = distinct > max(0.8 * len(table), 20)  # Both limits are chosen by judgement.
    return is_varied or not _TEXT_WORDS.isdisjoint(words)


def is_prose(labels: list[str | None]) -> bool:
    distinct = set(filter(None, labels))
    return sum(len(label.split()) for label in distinct) > _MAX_WORDS_PER_LABEL * len(distinct)


def is_one_hot(table: pa.Table) -> bool:
    return all(set(map(_flag, column.to_pylist())) <= {"0", "1", "-1"} for column in table.columns)


def _flag(value: object) -> str:
    text = str(value).lower().removesuffix(".0")
    return {"true": "1", "false": "0", "": "0", "none": "0"}.get(text, text)


def _as_name(value: object) -> str | None:
    if value is None or value != value:  # Only NaN differs from itself.
        return None
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text if text.strip() else None


def _class_name(number: int, names: list[str], column: str, source: str) -> str | None:
    if not -1 <= number < len(names):
        raise InputError(
            f"Column '{column}' of {source} holds class {number}, but declares only "
            f"{len(names)} class names. Correct the row or the names."
        )
    return None if number == -1 else names[number]
