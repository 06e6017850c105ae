"""Find the classes that can be told by what should not matter, such as the size of a file."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.annotations import Tags
from cleanlab_lite.arrays import Floats, Mask, blocks
from cleanlab_lite.errors import listing
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.stats import GREY_SPREAD, ImageStats
from cleanlab_lite.report.set_issues import EXAMPLES, SHORTCUT, SetIssue
from cleanlab_lite.scoring.set_issues.evidence import Evidence
from cleanlab_lite.selection.chance import rank_auc
from cleanlab_lite.selection.shortcut import best_range, bin_numbers

_MIN_ACCURACY, _MIN_ACCURACY_BY_LIGHT = 0.85, 0.9
"""Balanced. Judgements. Subjects differ in their light by nature, so that needs more."""

_MAX_PATTERN_AUC = 0.75
"""Another exposure scales or lifts the greys, and leaves their pattern as it was. A judgement."""

_BLOCK_ROWS = 8192
_SQUARE = "{0:,.0f} x {0:,.0f}"


@dataclass(frozen=True)
class Trait:
    """A number for each readable row. `spoken` words the range of some of them."""

    name: str
    values: Floats
    spoken: Callable[[Floats], str]


@dataclass(frozen=True)
class Tell:
    """Most rows of the `classes` are `inside` (n,) a range of the trait, and most others not."""

    trait: Trait
    classes: tuple[str, ...]
    inside: Mask
    accuracy: float


def find_shortcuts(evidence: Evidence) -> Iterator[tuple[SetIssue, Mask]]:
    """Each shortcut, and the rows whose suggestion follows it against their label."""
    index = evidence.data.index
    if index.images is None or index.whole or not len(evidence.training):
        return
    stats = index.images.stats()[index.readable.rows]
    found = defaultdict[tuple[str, ...], list[Tell]](list)
    light, patterns = _light(stats)
    for trait in [*_file_traits(index, stats), *light]:
        for tell in _tells(evidence, trait):
            if _is_shortcut(evidence, tell, patterns):
                found[tell.classes].append(tell)
    for classes, tells in sorted(found.items()):
        tells.sort(key=lambda tell: -tell.accuracy)
        own = evidence.has_class(evidence.labels, classes)
        suggested = evidence.has_class(evidence.scores.suggested, classes)
        follows = np.any([tell.inside == suggested for tell in tells], axis=0)
        yield _as_issue(evidence, tells, own), follows & (own != suggested)


def _file_traits(index: DatasetIndex, stats: ImageStats) -> Iterator[Trait]:
    assert index.images
    headers = map(index.images.whole.header, index.readable.rows.tolist())
    width, height = np.array([each.upright_size if each else (1, 1) for each in headers]).T
    yield Trait("size", stats["area"] ** 0.5, lambda x: f"images as large as {_span(x, _SQUARE)}")
    yield Trait(
        "shape", width / height, lambda x: f"images {_span(x, '{:.2f}')} times as wide as high"
    )
    names, numbers = np.unique(stats["format"].astype(str), return_inverse=True)
    for number, name in enumerate(names):
        yield _yes_or_no(
            "file format", numbers == number, f"{name} files", f"other files than {name}"
        )
    if (steps := stats["quantization"]).any():
        steps = np.where(steps > 0, steps, np.nan)
        yield Trait(
            "compression", steps, lambda x: f"JPEGs with quantization steps of {_span(x, '{:.1f}')}"
        )
    thumbs = (stats["thumb"][block] for block in blocks(len(stats), _BLOCK_ROWS))
    spread = np.concatenate([np.ptp(each, axis=3).max(axis=(1, 2)) for each in thumbs])
    yield _yes_or_no("greyness", spread <= GREY_SPREAD, "grey images", "images in colour")


def _light(stats: ImageStats) -> tuple[list[Trait], list[Floats]]:
    """The traits of brightness, and two contrasts: scaling keeps the one, and lifting the other."""
    thumbs = (stats["thumb"][block].mean(axis=3) for block in blocks(len(stats), _BLOCK_ROWS))
    mean, spread = np.hstack([(each.mean(axis=(1, 2)), each.std(axis=(1, 2))) for each in thumbs])

    def trait(values: Floats, what: str) -> Trait:
        return Trait("brightness", values, lambda x: f"images with {what} of {_span(x, '{:.0f}')}")

    traits = [trait(stats["highlight"], "highlights"), trait(stats["shadow"], "shadows")]
    return traits, [spread / (mean + 1), spread]


def _yes_or_no(name: str, has: Mask, yes: str, no: str) -> Trait:
    return Trait(name, has.astype(float), lambda values: yes if values[0] else no)


def _span(values: Floats, style: str) -> str:
    return " to ".join(dict.fromkeys(style.format(x) for x in (values.min(), values.max())))


def _tells(evidence: Evidence, trait: Trait) -> Iterator[Tell]:
    """The best range of the trait for the classes, or for each tag."""
    known, counted = ~np.isnan(trait.values), np.zeros(len(trait.values), bool)
    counted[evidence.training] = known[evidence.training]
    if len(np.unique(trait.values[counted])) < 2:
        return
    bins = bin_numbers(np.nan_to_num(trait.values, nan=trait.values[counted][0]))
    labels, numbers = np.unique([each or "" for each in evidence.labels], return_inverse=True)
    if evidence.data.index.samples.annotation_type is Tags:
        holders = defaultdict(list)
        for number, label in enumerate(labels.tolist()):
            for tag in evidence.names_in(label or None):
                holders[tag].append(number)
        for tag, own in holders.items():
            has_tag = np.isin(numbers, own).astype(int)
            if rule := best_range(bins, has_tag, counted, len(holders)):
                yield Tell(trait, (tag,), (rule.inside == rule.classes[1]) & known, rule.accuracy)
    elif rule := best_range(bins, numbers, counted):
        present = np.isin(np.arange(len(labels)), numbers[counted])
        sides = [tuple(labels[present & (rule.classes == x)].tolist()) for x in (True, False)]
        named = min(sides, key=lambda side: (len(side), side))
        yield Tell(trait, named, (rule.inside == (named == sides[0])) & known, rule.accuracy)


def _is_shortcut(evidence: Evidence, tell: Tell, patterns: list[Floats]) -> bool:
    if tell.trait.name != "brightness":
        return tell.accuracy >= _MIN_ACCURACY
    return tell.accuracy >= _MIN_ACCURACY_BY_LIGHT and _is_exposure(evidence, tell, patterns)


def _is_exposure(evidence: Evidence, tell: Tell, patterns: list[Floats]) -> bool:
    """If the classes differ in both kinds of contrast, it is their subjects that differ."""
    rows = evidence.training
    own = evidence.has_class(evidence.labels, tell.classes)[rows]
    aucs = (rank_auc(pattern[rows[own]], pattern[rows[~own]]) for pattern in patterns)
    return any(max(auc, 1 - auc) < _MAX_PATTERN_AUC for auc in aucs)


def _as_issue(evidence: Evidence, tells: list[Tell], own: Mask) -> SetIssue:
    best, rows = tells[0], evidence.training
    rows = rows[~np.isnan(best.trait.values[rows])]
    sides = rows[own[rows]], rows[~own[rows]]
    names, values = listing(best.classes, 5), best.trait.values[rows]
    told, rest = values[best.inside[rows]], values[~best.inside[rows]]
    is_range = not np.any((told.min() <= rest) & (rest <= told.max()))
    shares = [np.mean(best.inside[side] == is_range) for side in sides]
    traits = " and ".join(dict.fromkeys(tell.trait.name for tell in tells))
    detail = (
        f"{names} can be told by {traits} alone, at a balanced accuracy of {best.accuracy:.0%}: "
        f"{best.trait.spoken(told if is_range else rest)} are {shares[0]:.0%} of {names}, and "
        f"{shares[1]:.0%} of the rest. A model may learn that in place of the subject, and still "
        "test well. Collect and save the images of all classes in the same way."
    )
    typical = sides[0][best.inside[sides[0]]], sides[1][~best.inside[sides[1]]]
    examples = {
        f"{who}: {best.trait.spoken(best.trait.values[shown])}": evidence.sample_rows(shown)
        for who, shown in zip((names, "The rest"), (x[:EXAMPLES] for x in typical), strict=True)
    }
    return SetIssue(SHORTCUT, [*best.classes], detail, examples=examples)
