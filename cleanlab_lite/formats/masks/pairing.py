"""Tell a folder's masks from its photos, and pair each mask with its photo."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection.finder import kind_of, stem
from cleanlab_lite.formats.detection.reader import spread
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.decode import ImageFault, decoding, open_image
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.splits import name_words, split_kind

_MASK_WORDS = (
    "masks?|label(?:train)?ids|labels?|labelmaps?|lab|lbl|ann|annos?|annots?|annotations?|trimaps?|"
    "gt(?:fine|coarse)?|ground.?truths?|segs?|seg.?maps?|targets?|semantic|panoptic|manual|"
    "segmentations?(?:class|object)?(?:aug|raw)?|instance(?:id)?s?"
)
_PHOTO_WORDS = "(?:jpeg|png)?images?|imgs?|photos?|frames?|rgb|inputs?|sat|leftimg8bit|originals?"
_NOT_BY_CLASS = re.compile("instance|object|colou?r|vis|overlay|panoptic")
_LAST_MARK = re.compile(r"[-_. ]([lmp]|colou?r)$")
"""CamVid ends a mask's name in _L, and Cityscapes one of its masks in _color."""

_LOSSY = (".jpg", ".jpeg")
_TRIED = 12
_SIDE, _COMMONEST, _MIN_COVERED, _MIN_FLAT = 256, 16, 0.8, 0.5
"""In a mask, even one saved as JPEG, a few values cover most pixels, and most equal their
neighbour. Judgements."""


def _whole_words(words: str) -> re.Pattern[str]:
    """They may also be joined to a split, as in SegNet's `trainannot`."""
    return re.compile(rf"(?:(?<![a-z])|(?<=train)|(?<=test)|(?<=val))(?:{words})(?![a-z])")


_MASK, _PHOTO = _whole_words(_MASK_WORDS), _whole_words(_PHOTO_WORDS)
_EITHER = _whole_words(f"{_MASK_WORDS}|{_PHOTO_WORDS}")


@dataclass(frozen=True)
class Sides:
    photos: list[Place]
    masks: list[Place]


def find_sides(root: Path, places: Sequence[Place], is_asked: bool) -> Sides | None:
    """Names propose which files are masks, and their pixels settle it, unless masks were asked for.

    So classes such as `mask` and `no_mask` stay classes.
    """
    named = _by_names(places)
    if named and (is_asked or _are_masks(root, named, is_named=True)):
        return named
    for sides in _by_halves(places):
        tried = spread(sides.masks, _TRIED)
        if any(place[-1].lower().endswith(_LOSSY) for place in tried):
            continue
        is_paired = 2 * len(pair_masks(Sides(sides.photos, tried))) > len(tried)
        if is_paired and _are_masks(root, sides, is_named=False):
            return sides
    return None


def pair_masks(sides: Sides) -> dict[Place, list[Place]]:
    """Each photo's masks, with the likeliest mask of classes first.

    Names are compared without words such as `mask` and `image`. Folders decide among namesakes.
    """
    namesakes = defaultdict[str, dict[tuple[str, ...], list[Place]]](dict)
    for photo in sides.photos:
        for key in {_key(stem(photo)), stem(photo).casefold()}:
            namesakes[key].setdefault(_context(photo[:-1]), []).append(photo)
    found = defaultdict[Place, list[tuple[bool, Place]]](list)
    for mask in sides.masks:
        name, context = stem(mask).casefold(), _context(mask[:-1])
        keys = (name, _key(name), _key(_LAST_MARK.sub("", name)), _key(name.rpartition(".")[0]))
        own = next((namesakes[key] for key in keys if key in namesakes), {})
        for photo in own.get(context) or _nearest(own, mask):
            found[photo].append((context not in own, mask))
    return {photo: _ranked(own) for photo, own in found.items()}


def require_one_mask(photo: Place, masks: list[Place]) -> None:
    if rivals := [each for each in masks[1:] if _rank(each) == _rank(masks[0])]:
        names = listing(map(place_text, (masks[0], *rivals)), 3)
        raise InputError(
            f"{place_text(photo)} has several masks: {names}. Give each image one mask, "
            "with all of its classes. Or scan a folder that holds only one kind of them."
        )


def _ranked(masks: list[tuple[bool, Place]]) -> list[Place]:
    """One from another folder's context counts only if there is none from the photo's own."""
    best = min(is_far for is_far, _ in masks)
    own = (m for is_far, m in masks if is_far == best or _NOT_BY_CLASS.search(_text(m)))
    return sorted(own, key=lambda mask: (_rank(mask), mask))


def _rank(mask: Place) -> tuple[int, int, bool]:
    text = _text(mask)
    words = len(_NOT_BY_CLASS.findall(text)), len(re.findall("aug|raw|coarse|trainids", text))
    return *words, not text.endswith(".png")


def _text(place: Place) -> str:
    return "/".join(place).casefold()


def _nearest(photos: dict[tuple[str, ...], list[Place]], mask: Place) -> list[Place]:
    """Those whose folders share most words with the mask's, and are of no other split."""
    context, kind = set(_context(mask[:-1])), kind_of(mask[:-1])
    shared = {
        words: len(context.intersection(words))
        for words, own in photos.items()
        if None in (kind, other := kind_of(own[0][:-1])) or kind == other
    }
    best = [words for words, count in shared.items() if count == max(shared.values())]
    return photos[best[0]] if len(best) == 1 else []


def _key(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", _EITHER.sub(" ", name.casefold())))


@lru_cache(maxsize=4096)
def _context(folders: Place) -> tuple[str, ...]:
    return tuple(sorted(_key("/".join(folders)).split()))


def _by_names(places: Sequence[Place]) -> Sides | None:
    """The masks have more words for a mask in their paths than the photos do."""

    @lru_cache(maxsize=4096)
    def in_folders(folders: Place) -> int:
        texts = [name.casefold() for name in folders]
        return sum(bool(_MASK.search(text)) and not text.endswith("images") for text in texts)

    counts = [in_folders(p[:-1]) + bool(_MASK.search(stem(p).casefold())) for p in places]
    if len(sizes := Counter(counts)) < 2:
        return None
    least = min(count for count, size in sizes.items() if size >= len(places) / 10 / len(sizes))
    photos = [place for place, count in zip(places, counts, strict=True) if count == least]
    masks = [place for place, count in zip(places, counts, strict=True) if count > least]
    return Sides(photos, masks) if len(masks) >= len(photos) / 10 else None


def _by_halves(places: Sequence[Place]) -> list[Sides]:
    """If, but for splits, the files are in two folders or else of two types: both readings."""

    @lru_cache(maxsize=4096)
    def without_splits(folders: Place) -> Place:
        return tuple(x for x in folders if not (split_kind(x) and len(name_words(x)) == 1))

    by_folder = [without_splits(place[:-1]) for place in places]
    by_type = [place[-1].lower().endswith(".png") for place in places]
    by_mark = [bool(_LAST_MARK.search(stem(place).casefold())) for place in places]
    found = []
    for kinds in (by_folder, by_type, by_mark):
        for kind in sorted({*kinds}) if len({*kinds}) == 2 else ():
            photos = [place for place, own in zip(places, kinds, strict=True) if own != kind]
            masks = [place for place, own in zip(places, kinds, strict=True) if own == kind]
            if 2 * len(masks) > len(photos):
                found.append(Sides(photos, masks))
    return found


def _are_masks(root: Path, sides: Sides, is_named: bool) -> bool:
    """Drawings and scans look like masks too. So the photos must differ, or be named as such."""

    def look_so(places: list[Place]) -> bool:
        tried = spread(places, _TRIED)
        return 2 * sum(_looks_like_mask(root.joinpath(*place)) for place in tried) > len(tried)

    are_photos = is_named and bool(_PHOTO.search("/".join(sides.photos[0][:-1]).casefold()))
    return look_so(sides.masks) and (are_photos or not look_so(sides.photos))


def _looks_like_mask(path: Path) -> bool:
    with suppress(ImageFault), decoding(data := read_bytes(path)):
        frame = next(open_image(data, _SIDE).frames())
        values = np.asarray(frame) if isinstance(frame, Image.Image) else frame.values
        rows = values[:: len(values) // _SIDE + 1].astype(np.int64)
        # One number for each pixel, with 16 bits for each band.
        packed = rows if rows.ndim == 2 else rows @ (1 << (16 * np.arange(rows.shape[2]) % 64))
        counts = np.sort(np.unique(packed, return_counts=True)[1])
        is_flat = np.mean(packed[:, 1:] == packed[:, :-1]) > _MIN_FLAT
        return bool(is_flat and counts[-_COMMONEST:].sum() > _MIN_COVERED * packed.size)
    return False
