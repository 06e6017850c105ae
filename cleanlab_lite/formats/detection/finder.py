"""Find the file that an annotation names, although it may give only the end of its path."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.splits import name_words, split_kind
from cleanlab_lite.text import as_text

_MAP_WORDS = re.compile(r"(mask|trimap|seg|segmentation|depth|disparity|gt|label|panoptic)s?")
_PHOTO_WORDS = re.compile(r"(jpeg|png)?(image|img|photo|rgb|frame)s?")
_PHOTO, _NOT_A_MAP = "/photo", "/not a map"  # Hints that no folder can be named as.


def stem(place: Place) -> str:
    return place[-1].rpartition(".")[0] or place[-1]


def kind_of(place: Place) -> str | None:
    """`train`, `validation` or `test`, if a part of `place` is named after one."""
    return split_kind(split_in(place) or "")


@lru_cache(maxsize=1024)
def _named_as(pattern: re.Pattern[str], folder: str) -> bool:
    return any(map(pattern.fullmatch, name_words(folder)))


class Finder:
    """Looks up `places` by name. A search hardly slows as more folders hold that name."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self._shared = len(os.path.commonprefix([place[:-1] for place in places]))  # noqa: RUF071
        self._endings, self._by_hint = cache(self._index_endings), cache(self._index_hints)

    def is_map(self, place: Place) -> bool:
        """Whether its folders are named as those of masks or depth maps."""
        return any(_named_as(_MAP_WORDS, name) for name in place[self._shared : -1])

    def find_all(self, wanted: Sequence[tuple[str, Place]]) -> list[Place | None]:
        """The file for each name, which the file at its place gives. A tie is an error.

        A file of that name in another split's or sequence's folder is taken only if no other
        entry means it.
        """
        found = [self._only(name, near) for name, near in wanted]
        strays = [
            bool(place and self._is_stray(place, name, near))
            for place, (name, near) in zip(found, wanted, strict=True)
        ]
        taken = {place for place, stray in zip(found, strays, strict=True) if not stray}
        return [None if s and p in taken else p for p, s in zip(found, strays, strict=True)]

    def nearest(self, name: str, near: Place) -> set[Place]:
        """The files whose paths end most like `name`, and then share most folders with `near`.

        `name` may lack the extension. Photos come before masks and depth maps of their name.
        """
        wanted = safe_place(name)
        key = _folded(wanted)
        if len(named := self._by_name.get(key[-1], []) if key else []) < 2:
            return set(named)
        endings = self._endings(key[-1])
        for end in range(len(near) - 1, -1, -1):
            if (exact := (*near[:end], *wanted)) in endings[()]:
                return {exact}
        ending = next(key[at:-1] for at in range(len(key)) if key[at:-1] in endings)
        found = endings[ending]
        if len(found) > 1:
            index = self._by_hint(key[-1], ending)
            hints = sorted(_hints((*near[:-1], stem(near), *wanted[:-1])) & index.keys())
            # The rarest hint says most, and makes the sets small at once.
            shared = sorted((index[x] for x in hints if len(index[x]) < len(found)), key=len)
            found = index.get(_NOT_A_MAP) or found
            for each in (*shared, index.get(_PHOTO, set())):
                found = found & each or found
        if len(found) > 1 and len(ending) < len(key) - 1:
            return set()
        same_case = {place for place in found if wanted[-1] in (place[-1], stem(place))}
        return same_case or found

    def _only(self, name: str, near: Place) -> Place | None:
        found = self.nearest(name, near)
        if len({place[:-1] for place in found}) > 1:
            paths = listing(sorted(map(place_text, found)), 3)
            raise InputError(
                f"{place_text(near)} names the image {as_text(name)}, which could be any of "
                f"{paths}. Put the folder in that name, or move the others out of the set."
            )
        return min(
            found, key=lambda place: (place[-1].lower().endswith(".png"), place), default=None
        )

    def _is_stray(self, place: Place, name: str, near: Place) -> bool:
        folders, kind = safe_place(name)[:-1], kind_of(near)
        if folders:
            return _folded(place[-2:-1]) != _folded(folders[-1:])
        return kind in self._kinds and kind_of(place[:-1]) not in (None, kind)

    @cached_property
    def _kinds(self) -> set[str | None]:
        return set(map(kind_of, {place[:-1] for place in self._places})) - {None}

    @cached_property
    def _by_name(self) -> dict[str, list[Place]]:
        """The files by their names, with and without the extension."""
        found = defaultdict(list)
        for place in self._places:
            for name in {place[-1].casefold(), stem(place).casefold()}:
                found[name].append(place)
        return dict(found)

    def _index_endings(self, name: str) -> dict[Place, set[Place]]:
        """The files of one name, by each ending of their folders."""
        found = defaultdict(set)
        for place in self._by_name[name]:
            for start in range(len(place)):
                found[_folded(place[start:-1])].add(place)
        return dict(found)

    def _index_hints(self, name: str, ending: Place) -> dict[str, set[Place]]:
        found = defaultdict(set)
        for place in self._endings(name)[ending]:
            is_photo = any(_named_as(_PHOTO_WORDS, each) for each in place[self._shared : -1])
            marks = {_PHOTO: is_photo, _NOT_A_MAP: not self.is_map(place)}
            for hint in _hints(place[:-1]) | {mark for mark in marks if marks[mark]}:
                found[hint].add(place)
        return dict(found)


def _folded(place: Place) -> Place:
    return tuple(map(str.casefold, place))


def _hints(folders: Place) -> set[str]:
    """The folders' names, their last words such as `val2017`, and their kind of split."""
    names = {each for name in _folded(folders) for each in (name, name.rpartition("_")[2])}
    return names | ({f"/{kind}"} if (kind := kind_of(folders)) else set())
