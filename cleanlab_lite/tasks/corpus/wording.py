"""Tell the captions that the text model can judge, by their wording."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from itertools import chain

_WORD = re.compile(r"[^\W\d_]+")
_SEPARATOR = re.compile(r"[,;|\n#]")
_ENGLISH = frozenset(
    _WORD.findall(
        "a an the of in on at to by for from with and or is are its his her their that some two "
        "near next under over up down into while"
    )
)
_ARTICLES = frozenset({"a", "an", "the"})
_FOREIGN = frozenset(
    _WORD.findall(
        "un una une uno unos unas um uma el la le les los las lo il gli de del della des du di da "
        "en et y est avec dans sur con por para che que su der das dem den ein eine einem einen "
        "einer und mit auf im ist een het op met och med på og cu pe și na se"
    )
)
"""Small words of the languages that share the most with English."""

# These values are judgements.
_MIN_WORDS = 3
_MIN_TAGS = 3  # A list of tags has so many parts,
_MAX_TAG_WORDS = 6  # and none is longer than this,
_MAX_TAG_WORDS_WITH_ARTICLE = 4  # or than this if it has an article.
_MIN_SMALL = 0.2  # With no article, a sentence has this share of small words. Tags have fewer.
_MIN_REPEATED = 0.1  # A start or an end that so many captions have may be a trigger.
_MIN_KNOWN = 2 / 3  # Of an English caption's words, at least these are one token each.


def words_of(caption: str) -> list[str]:
    return _WORD.findall(caption.casefold())


def sentences_among(captions: Sequence[str | None]) -> dict[int, str]:
    """By row, those that are English sentences or phrases.

    That leaves out trigger words, numbers, file names and lists of tags. It also leaves out a
    caption that most images have, apart from any number in it.
    """
    keys = {row: _key(caption) for row, caption in enumerate(captions) if caption}
    shared = {key for key, n in Counter(keys.values()).items() if n > max(len(keys) / 2, 1)}
    own = {row: captions[row] or "" for row, key in keys.items() if key not in shared}
    return {row: caption for row, caption in own.items() if _is_sentence(caption)}


def own_words(captions: dict[int, str]) -> dict[int, str]:
    """For each caption that begins or ends as many others do: the rest of it.

    That is empty for a template, such as "a photo of sks dog", which has too few words of its own.
    """
    words = {row: caption.split() for row, caption in captions.items()}
    starts = _shared_starts(words)
    ends = _shared_starts({row: own[::-1] for row, own in words.items()})
    left = {
        r: own[starts[r] : len(own) - ends[r]] for r, own in words.items() if starts[r] or ends[r]
    }
    return {row: " ".join(own) if len(own) >= _MIN_WORDS else "" for row, own in left.items()}


def _shared_starts(words: dict[int, list[str]]) -> dict[int, int]:
    """How many first words each row shares with many others, up to any last article."""
    least, lengths = max(_MIN_REPEATED * len(words), 2), dict.fromkeys(words, 0)
    starts, place = dict.fromkeys(words, ""), 0
    while starts:
        starts = {r: f"{x} {_key(words[r][place])}" for r, x in starts.items() if words[r][place:]}
        sizes, place = Counter(starts.values()), place + 1
        starts = {row: start for row, start in starts.items() if sizes[start] >= least}
        lengths |= {
            row: place for row, x in starts.items() if x.rpartition(" ")[2] not in _ARTICLES
        }
    return lengths


def is_known(caption: str, known_words: Set[str]) -> bool:
    words = words_of(caption)
    return sum(word in known_words for word in words) >= _MIN_KNOWN * len(words)


def _key(text: str) -> str:
    return " ".join(words_of(text))


def _is_sentence(caption: str) -> bool:
    """A list is judged by its longest part. Words that an underscore joins count as one."""
    parts = [part.split() for part in _SEPARATOR.split(caption.casefold()) if words_of(part)]
    is_list = len(parts) >= _MIN_TAGS
    words = [x.strip(".:!?()\"'") for x in (max(parts, key=len) if is_list else chain(*parts))]
    english, foreign = (sum(word in small for word in words) for small in (_ENGLISH, _FOREIGN))
    has_article = not _ARTICLES.isdisjoint(words)
    longest_tag = _MAX_TAG_WORDS_WITH_ARTICLE if has_article else _MAX_TAG_WORDS
    is_tag = is_list and len(words) <= longest_tag
    is_joined = has_article or english >= _MIN_SMALL * len(words)
    return len(words) >= _MIN_WORDS and english > foreign and is_joined and not is_tag
