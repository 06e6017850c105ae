"""Lists that a table spells as text, such as `a|b`, `[a, b]` or `('a', 'b')`."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cleanlab_lite.annotations import SEPARATORS, parse_list, split_tags
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.table.columns.values import MISSING_WORDS

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_EMPTY_SET = "set()"
_NO_LIST = MISSING_WORDS - {"none", "na"}  # With no brackets around the others, those may be tags.


@dataclass(frozen=True)
class ListStyle:
    """`separator` is as it is written, perhaps with a space after it."""

    separator: str
    brackets: str = ""
    quote: str = ""
    empty: str = ""

    def parse(self, text: str) -> list[str] | None:
        """None for a word such as `nan`, in place of a list."""
        mark = self.separator[0]
        if not self.brackets:
            return None if text.casefold() in _NO_LIST else split_tags(text, mark)
        if (inner := _inside(text)) is None:
            return None if text.casefold() in MISSING_WORDS else split_tags(text, mark)
        if self.quote and (items := parse_list(f"[{inner}]")) is not None:
            return items
        bare = r"\S+" if mark == " " else rf"[^\s{mark}][^{mark}]*"
        items = [each.strip() for each in re.findall(f"{_QUOTED}|{bare}", inner)]
        return [each[1:-1] if re.fullmatch(_QUOTED, each) else each for each in items]

    def spell(self, items: Sequence[str]) -> str:
        if not items:
            return self.empty
        text = self.separator.join(map(self._spell_one, items))
        is_single = self.brackets == "()" and self.separator[0] == "," and len(items) == 1
        return self.brackets[:1] + text + ("," if is_single else "") + self.brackets[1:]

    def _spell_one(self, item: str) -> str:
        if self.quote == "'":
            return repr(item)
        if not self.quote and self.separator[0] not in item:
            return item
        if self.brackets:
            return json.dumps(item, ensure_ascii=False)
        raise InputError(
            f"The tag '{item}' holds '{self.separator[0]}', the separator. Use another --format."
        )


def bracketed_style(texts: Collection[str]) -> ListStyle | None:
    """The style of a column's distinct `texts`, if most of them are in brackets."""
    inners = {
        text: inner
        for text in sorted(map(str.strip, texts))
        if (inner := _inside(text)) is not None
    }
    if 2 * len(inners) <= sum(text.casefold() not in MISSING_WORDS for text in texts):
        return None
    pairs = Counter("{}" if text == _EMPTY_SET else text[0] + text[-1] for text in inners)
    brackets = pairs.most_common(1)[0][0]
    starts = Counter(own[0] if own[0] in "\"'" else "" for own in inners.values() if own)
    quote = starts.most_common(1)[0][0] if starts else '"'
    plain = [re.sub(_QUOTED, "x", inner) for inner in inners.values()]
    mark = max(SEPARATORS[:-1], key=lambda mark: sum(mark in each for each in plain))
    if any(mark in each for each in plain):
        separator = _with_spacing(mark, plain)
    else:
        words = Counter(word for each in plain for word in each.split())
        is_numeric = not any(re.search(r"[^-+.e\d]", word) for word in words)
        recombines = is_numeric or max(words.values(), default=0) > 1
        separator = " " if recombines and any(" " in each for each in plain) else ", "
    empty = _EMPTY_SET if (brackets, quote) == ("{}", "'") else brackets
    return ListStyle(separator, brackets, quote, empty)


def separated_style(texts: set[str]) -> tuple[ListStyle, bool, bool]:
    """The best style with no brackets, whether `texts` may be lists, and whether they must be."""
    texts = {text for text in texts if text.casefold() not in _NO_LIST}
    found = {m: _evidence({frozenset(split_tags(t, m)) for t in texts}, m) for m in SEPARATORS}
    mark = max(found, key=found.__getitem__)
    likely, certain, _ = found[mark]
    return ListStyle(_with_spacing(mark, texts)), likely, certain


def are_fixed_names(lists: Sequence[list[str]], style: ListStyle) -> bool:
    """Whether the rows' bracketed `lists` are a few values that do not recombine, as `(0, 2)`."""
    distinct = set(map(tuple, lists))
    if style.quote or () in distinct or 2 * len(distinct) > len(lists):
        return False
    sets = set(map(frozenset, distinct))
    words, is_even = set().union(*sets), len(set(map(len, distinct))) == 1
    if style.separator == " " and not all(map(str.isdecimal, words)):
        return not _evidence(sets, " ")[0]
    if not is_even:
        return sum(map(len, sets)) == len(words)
    if any(len(set(each)) < len(each) for each in distinct):
        return style.brackets == "()"  # A pair such as `(3,3)`. A list may have votes.
    return len(sets) < len(words)


def _with_spacing(mark: str, texts: Collection[str]) -> str:
    return f"{mark} " if mark != " " and any(f"{mark} " in text for text in texts) else mark


def _inside(text: str) -> str | None:
    if (text := text.strip()) == _EMPTY_SET:
        return ""
    if len(text) < 2 or text[0] + text[-1] not in ("[]", "{}", "()"):
        return None
    return _NUMPY_SCALAR.sub(r"\1", text[1:-1]).strip()


def _evidence(sets: set[frozenset[str]], separator: str) -> tuple[bool, bool, bool]:
    """Whether the labels may be lists, whether that is beyond doubt, and whether any is split.

    Class names have words in common too. But lists recombine few words in many ways, and a list
    with one tag left out is often another row's.
    """
    several, words = [each for each in sets if len(each) > 1], set().union(*sets)
    nested = sum(any(each - {word} in sets for word in each) for each in several)
    # The ratios below are chosen by judgement.
    likely = len(sets) >= len(words) and nested >= max(len(several) / 3, 1)
    certain = likely and len(sets) >= len(words) * (2 if separator == " " else 1.25)
    return likely, certain, bool(several)
