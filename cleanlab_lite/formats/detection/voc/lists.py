"""The splits of a Pascal VOC set, from lists such as ImageSets/Main/val.txt."""

import re
from collections import defaultdict
from dataclasses import replace

from cleanlab_lite.formats.detection.finder import Finder, stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage, ImageList
from cleanlab_lite.formats.detection.reader import SetFiles, lines_of
from cleanlab_lite.formats.split_names import is_plain_split, split_in
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.splits import is_held_out, name_words, split_kind
from cleanlab_lite.text import as_text, plural

_MAX_WORDS = 32  # In an image's name. Chosen by judgement.


def read_lists(files: SetFiles, images: list[AnnotatedImage]) -> list[ImageList]:
    """A line names an XML file or an image, and may go on with a flag or another path."""
    by_file = {image.file: image.place for image in images if image.file}
    by_place = {image.place: image.place for image in images}
    finders = [(Finder([*known]), known) for known in (by_file, by_place)]

    def named(line: str, near: Place) -> Place | None:
        ends = [word.end() for word in re.finditer(r"\S+", line)][:_MAX_WORDS]
        for end in reversed(ends):
            for finder, known in finders:
                if found := finder.nearest(line[:end].strip(), near):
                    return known[min(found)]
        return None

    texts = files.listing.with_suffix(".txt")
    return [
        ImageList(p, stem(p), [(x, named(x, p)) for x in lines_of(files.root.joinpath(*p))])
        for p in texts
        if "ImageSets" in p or "Main" in p or is_plain_split(stem(p))
    ]


def with_splits(
    images: list[AnnotatedImage], lists: list[ImageList]
) -> tuple[list[AnnotatedImage], list[str]]:
    """The images with their splits, and warnings. One that leaks is there once for each split.

    Of the lists that name an image, a held-out one counts first, then `train`, then `trainval`,
    and last one of any other name. A list that only repeats `train` is skipped.
    """
    lists, names = _of_splits(lists), defaultdict[Place | None, list[str]](list)
    places = [{place for _, place in each.lines} for each in lists]
    training = [own for x, own in zip(lists, places, strict=True) if x.split.lower() == "train"]
    for each, own in zip(lists, places, strict=True):
        if not (is_held_out(each.split) and own in training):
            for place in own:
                names[place].append(as_text(each.split))
    found = []
    for image in images:
        own_names = sorted(names[image.place], key=_rank, reverse=True)
        split = own_names[0] if own_names else split_in(image.place[:-1])
        found.append(replace(image, split=split))
        if trained := [name for name in own_names if _leaks(name, own_names[0])]:
            found.append(replace(image, split=trained[0]))
    unknown = {
        each.place: [line.strip() for line, place in each.lines if line.strip() and not place]
        for each in lists
    }
    return found, [
        f"{place_text(place)} lists {plural(len(lines), 'image')} that the set lacks, such "
        f"as {as_text(lines[0][:80])}."
        for place, lines in unknown.items()
        if lines
    ]


def _of_splits(lists: list[ImageList]) -> list[ImageList]:
    """Without the lists for other tasks, and those for one class, such as `cat_val.txt`."""
    lists = [x for x in lists if "Main" in x.place] or [x for x in lists if is_plain_split(x.split)]
    names = {each.split for each in lists}
    lists = [x for x in lists if "_" not in x.split or x.split.rpartition("_")[2] not in names]
    return lists if "train" in map(split_kind, names) else [x for x in lists if split_kind(x.split)]


def _rank(name: str) -> tuple[bool, bool, int]:
    return bool(split_kind(name)), is_held_out(name), -len(name)


def _leaks(name: str, split: str) -> bool:
    """Whether it is a leak that the list `name` has an image of `split`. `trainval` has `val`."""
    kinds = set(map(split_kind, name_words(name)))
    return split_kind(name) == "train" and split_kind(split) not in (*kinds, None)
