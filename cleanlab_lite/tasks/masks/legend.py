"""What the values of a set's masks mean: a class, unlabelled, or nothing known."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cleanlab_lite.arrays import Ints
from cleanlab_lite.formats.masks.class_list import ClassList
from cleanlab_lite.tasks.masks.values import GREY, MaskFacts
from cleanlab_lite.text import normalize_name

IGNORED, UNKNOWN = -1, -2
"""In place of a class's number."""

Segments = Sequence[tuple[int, str]] | None

_WHITE = 255
_IGNORED_NAMES = ("void", "ignore")
_BACKGROUND = "background"
_FEW = 0.1
"""A share of the masks. What fewer have is taken for a fault, and not for the set's own way."""

_NEARLY_AS_WELL = 0.75  # A later reading of a list must fit clearly more masks than an earlier.
_MIN_DISTANCE = 32  # Between the colours of two classes, in a set that is smeared throughout.
_MIN_AREA = 0.005  # The share of some mask that such a colour must cover.


@dataclass(frozen=True)
class Legend:
    """`names` has the class of each value, or None if it is ignored.

    The values are packed colours if it goes `by_colour`. If it `snaps`, each counts as the nearest.
    In a panoptic set they only number the classes, and each mask's segments give its ids' classes.
    """

    names: Mapping[int, str | None]
    by_colour: bool = False
    snaps: bool = False

    @cached_property
    def classes(self) -> list[str]:
        return [*dict.fromkeys(filter(None, map(self.names.get, sorted(self.names))))]

    def read(self, facts: MaskFacts, values: Ints, segments: Segments = None) -> Ints:
        """The number of each value's class. A value that the facts lack is ignored."""
        table, number = facts.table, {name: at for at, name in enumerate(self.classes)}
        names, keys = self.names, self.keys(facts)
        if segments is not None:
            names = {0: None, **dict(segments)}
            keys = np.where(np.isin(table["value"], [*names]), table["value"], table["colour"])
        elif self.snaps:
            known = np.array([*names])
            keys = known[self.distances(keys, known).argmin(axis=1)]
        own = [
            number.get(names[k] or "", IGNORED) if k in names else UNKNOWN for k in keys.tolist()
        ]
        places = np.searchsorted(table["value"], values) % len(table)
        return np.where(table["value"][places] == values, np.array(own, np.int16)[places], IGNORED)

    def keys(self, facts: MaskFacts) -> Ints:
        """Its values as `names` has them. In a set of numbers, a colour is none of those."""
        if self.by_colour:
            return facts.table["colour"]
        return facts.table["value"] if facts.has_numbers else -2 - facts.table["value"]

    def spelled(self, key: int) -> str:
        if key < -1 or self.by_colour:
            return "#" + (key if key >= 0 else -2 - key).to_bytes(3, "little").hex()
        return str(key)

    def record(self) -> dict[str, Any]:
        values = {self.spelled(key): name for key, name in sorted(self.names.items())}
        return {"values": values, "snaps": self.snaps}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Legend":
        def key(text: str) -> int:
            return int.from_bytes(bytes.fromhex(text[1:]), "little") if "#" in text else int(text)

        names = {key(text): name for text, name in record["values"].items()}
        return cls(names, "#" in "".join(record["values"]), record["snaps"])

    def distances(self, one: Ints, other: Ints) -> Ints:
        if not self.by_colour:
            return np.abs(one[:, None] - other)
        channels = [(one[:, None] >> bits & 255) - (other >> bits & 255) for bits in (0, 8, 16)]
        return np.abs(channels).max(axis=0)


def of_segments(segments: Sequence[Segments]) -> Legend:
    return Legend(dict(enumerate(sorted({name for own in segments for _, name in own or ()}))))


def infer_legend(
    masks: Sequence[MaskFacts], listed: ClassList | None, ignore_value: int | None
) -> tuple[Legend, list[str]]:
    """The legend that fits most of a set's distinct `masks`, and warnings."""
    plain, warnings = Legend({}, by_colour=not _have_numbers(masks)), list[str]()
    sharp = [each for each in masks if not each.is_smeared]
    if 2 * len(sharp) < len(masks) and (centres := _distant_values(plain, masks)):
        plain = replace(plain, names=dict.fromkeys(centres), snaps=True)
        sharp = [replace(x, table=x.table[np.isin(plain.keys(x), centres)]) for x in masks]
        warnings.append(
            "Most masks are smeared by JPEG or resizing, so each pixel is read as the nearest of "
            f"{len(centres)} values. Make sure that your training code does the same."
        )
    sharp = sharp or [*masks]
    values = [{*plain.keys(each).tolist()} for each in sharp]
    if ignore_value is not None:
        ignored = {ignore_value}
    else:
        ignored = set() if plain.by_colour or _is_scaled(values) else {_WHITE}
    readings = [*_readings(listed, plain, sharp, values, ignored)] if listed else []
    fits = [_share_known(each, sharp, ignored) for each in readings]
    if fits and max(fits) > 0.5:
        enough = _NEARLY_AS_WELL * max(fits)
        legend = next(each for each, fit in zip(readings, fits, strict=True) if fit >= enough)
    else:
        known = _without_strays([own - ignored for own in values], plain.by_colour)
        legend = replace(plain, names={key: plain.spelled(key) for key in known})
        if listed:
            warnings.append(
                f"{listed.file} does not fit the values of most masks, so the classes are named "
                "by their values. Give each class its value or its colour in that file."
            )
    names = dict(legend.names)
    if ignore_value is None:
        names |= {k: None for k, x in names.items() if _word(x or "") in _IGNORED_NAMES}
        ignored = set() if legend.by_colour else ignored - names.keys()
    names |= {value * GREY if legend.by_colour else value: None for value in ignored if value >= 0}
    return replace(legend, names=names), warnings


def _have_numbers(masks: Sequence[MaskFacts]) -> bool:
    """A palette's numbers mean nothing if each file has its own, as after optimising PNGs."""
    numbered = [each.table for each in masks if each.has_numbers]
    pairs = Counter(pair for own in numbered for pair in own[["value", "colour"]].tolist())
    number_of = {colour: value for (value, colour), _ in reversed(pairs.most_common())}
    odd = sum(
        any(colour >= 0 and number_of[colour] != value for value, colour, *_ in own.tolist())
        for own in numbered
    )
    return 2 * len(numbered) > len(masks) and odd <= _FEW * len(numbered)


def _distant_values(plain: Legend, masks: Sequence[MaskFacts]) -> list[int]:
    """The values that smeared masks had. Empty if they lie too close to be told apart again."""
    areas, centres = Counter[int](), list[int]()
    for each in masks:
        shares = each.table["pixels"] / each.table["pixels"].sum()
        large = each.table["solid"] & (shares > _MIN_AREA)
        areas.update(dict(zip(plain.keys(each)[large].tolist(), shares[large], strict=True)))
    for key, _ in areas.most_common():
        if not centres or plain.distances(np.array([key]), np.array(centres)).min() > _MIN_DISTANCE:
            centres.append(key)
    # Class numbers beside an ignored 255 have two distant values too, but most lie near the first.
    commonest = np.array([key for key, _ in areas.most_common(2)])
    is_spread = len(centres) > 1 and plain.distances(commonest, commonest).max() > _MIN_DISTANCE
    return centres if is_spread else []


def _is_scaled(values: list[set[int]]) -> bool:
    """Whether 255 is a class, as in masks of 0 and 255, or of 0, 85, 170 and 255."""
    with_white = [own for own in values if _WHITE in own]
    usual = sorted(_usual(values) | {0, _WHITE})
    is_even = len(usual) > 2 and np.abs(usual - np.linspace(0, _WHITE, len(usual))).max() <= 1
    is_binary = 2 * sum(own <= {0, _WHITE} for own in with_white) > len(with_white)
    has_others = sum(bool(own - {0, _WHITE}) for own in values) > len(with_white)
    return bool(with_white) and (is_even or (is_binary and not has_others))


def _usual(values: list[set[int]]) -> set[int]:
    counts = Counter(value for own in values for value in own)
    return {value for value, count in counts.items() if count > _FEW * len(values)}


def _readings(
    listed: ClassList,
    plain: Legend,
    masks: Sequence[MaskFacts],
    values: list[set[int]],
    ignored: set[int],
) -> Iterator[Legend]:
    """The ways in which the list may name the values, the likeliest first."""
    entries = listed.entries
    if colours := {each.colour: each.name for each in entries if each.colour is not None}:
        yield Legend(colours, by_colour=True, snaps=plain.snaps)
    if plain.by_colour:
        return
    if numbers := {each.number: each.name for each in entries if each.number is not None}:
        yield replace(plain, names={0: _BACKGROUND} | numbers)
    names = [each.name for each in entries if each.name != "__ignore__"]  # labelme's is -1.
    lists = [names] if _word(names[0]) in (_BACKGROUND, "bg") else [names, [_BACKGROUND, *names]]
    zeros = np.mean(
        [x.table["pixels"][x.table["value"] == 0].sum() / x.table["pixels"].sum() for x in masks]
    )
    if any(len(names) in own for own in values) and not 0 < zeros < 0.5:
        lists.reverse()  # 0 is unused or is most of all, and there is one value more than names.
    if not numbers:
        for own in lists:
            yield replace(plain, names=dict(enumerate(own)))
    usual = sorted(_usual(values) - ignored)
    for own in lists:
        if len(own) == len(usual):
            yield replace(plain, names=dict(zip(usual, own, strict=True)))


def _share_known(legend: Legend, masks: Sequence[MaskFacts], ignored: set[int]) -> float:
    """The share of the masks that have only known values, of those that have several."""
    known = np.array([*legend.names, *(x * GREY if legend.by_colour else x for x in ignored)])
    slack = _MIN_DISTANCE / 2 if legend.snaps else 0
    masks = [each for each in masks if len(each.table) > 1] or masks
    far = (legend.distances(legend.keys(each), known).min(axis=1) > slack for each in masks)
    return float(np.mean([not each.any() for each in far]))


def _without_strays(values: list[set[int]], by_colour: bool) -> set[int]:
    """With no list, a value is no class only if the rest of the set leaves no room for it.

    It is a number far above the others, or a third value in a set of two. Or it is in one mask,
    while every class is in many.
    """
    counts, usual = Counter(value for own in values for value in own if value >= 0), _usual(values)
    rare, ranked = counts.keys() - usual, enumerate(sorted(counts))
    far = set() if by_colour else rare & {value for at, value in ranked if value > 2 * at + 16}
    is_closed = usual == {0, _WHITE} or all(counts[value] == 1 for value in rare - far)
    strays = rare if is_closed else far
    are_few = sum(bool(own & strays) for own in values) <= 2 * _FEW * len(values)
    return counts.keys() - strays if are_few else {*counts}


def _word(name: str) -> str:
    return normalize_name(name).strip("_")
