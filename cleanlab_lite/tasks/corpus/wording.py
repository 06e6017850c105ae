"""Tell the captions that the text model can judge, by their wording."""

import re
from collections import Counter
from collections.abc import Sequence, Set

_WORD = re.compile(r"[^\W\d_]+")
_SEPARATOR = re.compile(r"[,;|\n#]")
_ENGLISH = frozenset(
    _WORD.findall(
        "a an the of in on at to by for from with and or is are its his her their that some two "
        "near next under over up down into while"
    )
)
_ARTICLES = (" a", " an", " the")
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
_MIN_TAGS, _MAX_TAG_WORDS = 3, 4  # A list of tags has so many parts, none longer than this.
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


def without_repeats(captions: dict[int, str]) -> dict[int, str]:
    """Cut off the words that many captions begin or end with, unless too few would be left.

    A trigger word, or a phrase such as "best quality", lowers the fit of a right caption.
    """
    words = {row: caption.split() for row, caption in captions.items()}
    starts = _shared_starts(words)
    ends = _shared_starts({row: own[::-1] for row, own in words.items()})
    left = {row: own[starts[row] : len(own) - ends[row]] for row, own in words.items()}
    return captions | {row: " ".join(own) for row, own in left.items() if len(own) >= _MIN_WORDS}


def _shared_starts(words: dict[int, list[str]]) -> dict[int, int]:
    """How many first words each row shares with many others, up to any last article."""
    least, lengths = max(_MIN_REPEATED * len(words), 2), dict.fromkeys(words, 0)
    starts, place = dict.fromkeys(words, ""), 0
    while starts:
        starts = {r: f"{x} {_key(words[r][place])}" for r, x in starts.items() if words[r][place:]}
        sizes, place = Counter(starts.values()), place + 1
        starts = {row: start for row, start in starts.items() if sizes[start] >= least}
        lengths |= {row: place for row, x in starts.items() if not x.endswith(_ARTICLES)}
    return lengths


def is_known(caption: str, known_words: Set[str]) -> bool:
    words = words_of(caption)
    return sum(word in known_words for word in words) >= _MIN_KNOWN * len(words)


def _key(text: str) -> str:
    return " ".join(words_of(text))


def _is_sentence(caption: str) -> bool:
    lengths = [len(part.split()) for part in _SEPARATOR.split(caption) if words_of(part)]
    needed = _MAX_TAG_WORDS + 1 if len(lengths) >= _MIN_TAGS else _MIN_WORDS
    # Words that an underscore joins are one tag.
    words = [word.strip(".,;:!?()\"'") for word in caption.casefold().split()]
    english, foreign = (sum(word in small for word in words) for small in (_ENGLISH, _FOREIGN))
    return max(lengths, default=0) >= needed and english > foreign
