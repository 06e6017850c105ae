"""Group a shard's members into samples, and choose the image of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.archives import open_archive
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.text import as_text

_PHOTO_FIELDS = {"", "image", "img", "photo", "rgb", "color", "colour"}
"""Before their extension. Any other image of a sample, such as `depth.png`, goes with the photo."""


class Sample(NamedTuple):
    """The members at `places` in `shard`. Their names are `key`, a dot, and a field."""

    shard: Path
    key: str
    places: list[Place]

    @property
    def fields(self) -> dict[str, Place]:
        return {place[-1][len(self.key) + 1 :].lower(): place for place in self.places}


def is_image(name: str) -> bool:
    return f".{extension(name)}" in EXTENSIONS


def extension(name: str) -> str:
    return name.rpartition(".")[2].lower()


def key_of(place: Place) -> Place | None:
    """As webdataset has it: the path up to the first dot of the file name. `__meta__` has none."""
    key, dot, _ = place[-1].partition(".")
    is_meta = len(place[0]) > 3 and place[0].startswith("__") and place[0].endswith("__")
    return (*place[:-1], key) if key and dot and not is_meta else None


def samples_in(shard: Path, is_label: Callable[[Place], bool]) -> list[Sample]:
    """webdataset joins only members that follow one another.

    Here, those that lie apart are joined too, unless a name repeats among them.
    """
    members = open_archive(shard).members
    keyed = ((key, place) for place, member in members.items() if (key := key_of(member.place)))
    runs = defaultdict[Place, list[list[Place]]](list)
    for key, run in groupby(keyed, lambda pair: pair[0]):
        runs[key].append([place for _, place in run])
    found = []
    for key, own in runs.items():
        if not _repeats(joined := list(chain.from_iterable(own))):
            found += _divided(Sample(shard, key[-1], joined), is_label)
            continue
        for places in own:
            if _repeats(places) or not any(is_image(place[-1]) for place in places):
                raise InputError(
                    f"{as_text(shard)} has several members of one name for the key "
                    f"'{place_text(key)}', and does not show which belong together. Write "
                    "it again with a key for each sample."
                )
            found += _divided(Sample(shard, key[-1], places), is_label)
    position = {place: number for number, place in enumerate(members)}
    return sorted(found, key=lambda sample: position[sample.places[0]])


def _repeats(places: list[Place]) -> bool:
    names = {(place[-1].rpartition(".")[0], extension(place[-1])) for place in places}
    return len(names) < len(places)


def _divided(sample: Sample, is_label: Callable[[Place], bool]) -> list[Sample]:
    """Part the samples whose own names have dots, such as `img.001.jpg` and `img.002.jpg`.

    They show by having a label each. If they share no member, a number or a file each will do.
    """
    stems = {_stem(place[-1]) for place in sample.places if is_image(place[-1])}
    if len(stems) < 2:
        return [sample]
    starts = set(chain.from_iterable(map(_starts, stems)))
    others = {place: _stem(place[-1]) for place in sample.places if not is_image(place[-1])}
    keys = {stem for place, stem in others.items() if stem in starts and is_label(place)}
    has_labels = len(keys) > 1
    for stem in sorted(stems, key=len):
        if keys.isdisjoint(_starts(stem)):
            keys.add(stem)
    parts = defaultdict[str, list[Place]](list)
    for place in sample.places:
        parts[next((key for key in _starts(place[-1]) if key in keys), sample.key)].append(place)
    is_numbered = all(any(map(str.isdigit, key[len(sample.key) :])) for key in keys)
    are_apart = parts.keys() == keys and (is_numbered or keys <= set(others.values()))
    if not (has_labels or are_apart):
        return [sample]
    return [Sample(sample.shard, key, places) for key, places in parts.items()]


def _stem(name: str) -> str:
    """`a` for `a.jpg`, `a.cls` and `a.jpg.json`."""
    stem = name.rpartition(".")[0]
    return (
        stem.rpartition(".")[0] if "." in stem and not is_image(name) and is_image(stem) else stem
    )


def _starts(name: str) -> Iterator[str]:
    """`a.b.c`, `a.b` and `a`."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def choose_images(samples: list[Sample], column: str | None) -> list[Place | None]:
    """Each sample's image: the member that `column` names, or else its photo."""
    if column:
        chosen = [_named(sample, column.lower().lstrip(".")) for sample in samples]
        if samples and not any(chosen):
            raise InputError(
                f"The shards have no member '{column}'. They have: {field_names(samples)}."
            )
        return chosen
    images = [{f: p for f, p in sample.fields.items() if is_image(f)} for sample in samples]
    beside = {field for own in images if len(own) > 1 for field in own if not _is_photo(field)}
    chosen = []
    for sample, own in zip(samples, images, strict=True):
        fit = [place for field, place in own.items() if field not in beside]
        if len(own) > 1 and len(fit) != 1:
            raise _several(sample, own)
        chosen.append(fit[0] if fit else None)
    return chosen


def _named(sample: Sample, column: str) -> Place | None:
    """`column` is a field, a field without its extension, or the end of a name with dots."""
    fields = sample.fields
    if column in fields:
        return fields[column]
    fit = {
        field: place
        for field, place in fields.items()
        if is_image(field)
        and (
            field.rpartition(".")[0] == column
            or ("." in column and place[-1].lower().endswith(f".{column}"))
        )
    }
    if len(fit) > 1:
        raise _several(sample, fit)
    return next(iter(fit.values()), None)


def _is_photo(field: str) -> bool:
    return field.rpartition(".")[0] in _PHOTO_FIELDS


def _several(sample: Sample, fields: Iterable[str]) -> InputError:
    return InputError(
        f"The sample '{as_text(sample.key)}' in {as_text(sample.shard)} has several images: "
        f"{listing(map(as_text, fields))}. Choose one with --image-column."
    )


def field_names(samples: Iterable[Sample]) -> str:
    return listing(dict.fromkeys(as_text(field) for sample in samples for field in sample.fields))
