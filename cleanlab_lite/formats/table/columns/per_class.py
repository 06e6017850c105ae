"""A number for each class, in columns or in a list: flags of 0 and 1, or counts of votes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from cleanlab_lite.annotations import Tags, Votes
from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.formats.table.columns.values import MISSING_WORDS
from cleanlab_lite.splits import name_words

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS |= dict.fromkeys(("", *MISSING_WORDS), math.nan)
_SUMMARY_WORDS = {"label", "majority", "total", "truth", "agreement", "entropy"}
# All of these are chosen by judgement.
_MIN_FLAGS = 3  # Fewer flags than this, beside other columns, are facts about the image.
_ROUNDING = 0.05  # How far rounded shares may add up from the whole.
_TOTAL_SPREAD = 0.2  # Counts have totals this near the usual one,
_STEADY_SHARE = 0.8  # in this share of the rows.
_MIN_LEAD = 1 / 3  # In the median row, the most and the least voted class differ by this share.
_VOTES_IN_SHARES = 10  # Shares do not say how many voted. They weigh as much as this many votes.


def as_number(value: object) -> float | None:
    """NaN for a blank, and None for anything that is no number."""
    text = str(value).strip().casefold()
    try:
        return _WORDS[text] if text in _WORDS else float(text.replace(",", "."))
    except ValueError:
        return None


def as_numbers(values: Iterable[object]) -> Floats | None:
    numbers = [*map(cache(as_number), map(str, values))]
    return None if None in numbers else np.array(numbers, float)


def is_flag(values: Floats) -> Mask:
    return np.isin(values, (-1, 0, 1)) | np.isnan(values)


@dataclass(frozen=True)
class PerClass:
    """`values` (n, K) has a column for each of `names`, and NaN for blanks."""

    names: list[str]
    values: Floats

    def only(self, columns: Any) -> "PerClass":
        return PerClass([*compress(self.names, columns)], self.values[:, columns])

    def flags(self, among: int, beside_others: bool, is_asked: bool) -> "PerClass | None":
        """The columns of flags, if they are the labels of a table that has `among` free columns."""
        found = self.only(is_flag(self.values).all(axis=0))
        if len(found.names) == among > 1:
            return found
        found = found.only(~np.isnan(found.values).all(axis=0))
        count = len(found.names)
        is_most = beside_others and count >= max(_MIN_FLAGS, among / 2)
        return found if is_most or (is_asked and count > 1) else None

    def counts(self, is_asked: bool) -> "PerClass | None":
        """The columns of votes. One that is never a row's least, such as an age, may be none."""
        if len(self.names) < 2 or not len(self.values):
            return None
        own = self._without_summaries()
        values = np.nan_to_num(own.values)
        fewer = own.only((values == values.min(axis=1, keepdims=True)).any(axis=0))
        found = next((each for each in (own, fewer._without_summaries()) if each.are_votes()), None)
        if found is None and is_asked and len(fewer.names) > 1 and values.min() >= 0:
            # Annotators who agree on a class number would be counts that are mostly tied.
            second, first = np.sort(np.nan_to_num(fewer.values), axis=1)[:, -2:].T
            are_tied = 2 * np.sum((second == first) & (first > 0)) > np.sum(first > 0)
            return None if are_tied or np.isinf(own.values).any() else fewer
        return found

    def _without_summaries(self) -> "PerClass":
        """Without the sum of the other columns, and without a column such as `true_label`."""
        values = np.nan_to_num(self.values, posinf=0, neginf=0)
        is_summary = np.isclose(2 * values, values.sum(axis=1, keepdims=True)).all(axis=0)
        is_summary |= [not _SUMMARY_WORDS.isdisjoint(name_words(name)) for name in self.names]
        return self.only(~is_summary) if 2 * is_summary.sum() < len(self.names) else self

    def are_votes(self, any_totals: bool = False) -> bool:
        """Shares of a whole, or counts with a steady total that mostly go to one class."""
        values = np.nan_to_num(self.values, posinf=-1)
        values = values[values.any(axis=1)]
        if is_flag(values).all() or values.min() < 0 or len(set(values.argmax(axis=1))) < 2:
            return False
        totals = values.sum(axis=1)
        if np.any(values % 1):
            return any(np.allclose(totals, whole, rtol=_ROUNDING) for whole in (1, 100))
        usual = np.median(totals)
        is_steady = np.mean(np.abs(totals - usual) <= _TOTAL_SPREAD * usual) >= _STEADY_SHARE
        lead = np.median(np.ptp(values, axis=1) / totals)
        return bool((is_steady or any_totals) and lead >= _MIN_LEAD)

    @property
    def absent(self) -> int:
        """The number for "no". It is -1 where that stands in for 0, as in CelebA."""
        values = self.values
        return -1 if np.sum(values == -1) > np.isnan(values).sum() and 0 not in values else 0

    def tags(self) -> list[Tags]:
        """Beside 0, a blank is "no" and -1 is unsure. Where -1 is "no", a blank is unsure."""
        unsure = np.isnan(self.values) if self.absent else self.values == -1

        @cache
        def tags(yes: bytes, maybe: bytes) -> Tags:
            return Tags(*(frozenset(compress(self.names, own)) for own in (yes, maybe)))

        rows = zip(self.values > 0, unsure, strict=True)
        return [tags(yes.tobytes(), maybe.tobytes()) for yes, maybe in rows]

    def votes(self) -> Sequence[Votes | None]:
        values = np.nan_to_num(self.values)
        if np.any(values % 1):
            values *= _VOTES_IN_SHARES / values.sum(axis=1).max()

        @cache
        def votes(row: tuple[float, ...]) -> Votes | None:
            return Votes.of({("", name): n for name, n in zip(self.names, row, strict=True) if n})

        return [votes(tuple(row.tolist())) for row in values]
