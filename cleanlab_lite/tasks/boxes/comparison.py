"""Compare a set's boxes with a detector's, to find the loose and the missing ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import expit, logit

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.formats.detection.placement import areas, ious, overlaps
from cleanlab_lite.selection.planted import FaultModel
from cleanlab_lite.tasks.boxes.predictions import SAME_OBJECT, Scene

# These are judgements.
_MIN_OVERLAP = 0.1  # A box that overlaps a prediction less is no attempt at it.
_ATTEMPT = 0.25  # From this on, it is the box of that object, however badly it is drawn.
_SAME_PLACE = 0.7  # Two boxes that overlap more are of one object, whatever their classes.
_TIGHT = 0.85  # People's own boxes agree about this well, so such a box is not loose.
_WORST_OVERLAP, _WORST_EDGE = 0.3, 0.15  # A box that is further off is no likelier to be loose.
_SHIFTS, _SCALES = (0.1, 0.5), (1.2, 1.8)  # Of a planted fault, relative to its box.
_MIN_PLANTED, _MAX_PLANTED = 300, 20_000
_SUREST_SHARE, _MIN_SUREST = 0.25, 30
_RIDGE = 0.5


class Opinion(NamedTuple):
    """The detector's box, and the probability that the set lacks it or has it in a wrong place."""

    corners: Corners
    name: str
    prob: float


@dataclass(frozen=True)
class Comparison:
    loose: dict[int, Opinion]
    """By sample row, for each box that has a prediction near it."""
    missing: dict[int, list[Opinion]]
    """By image number, the likeliest first."""


def compare(scenes: Sequence[Scene], seed: int) -> Comparison:
    partners = [*map(_partners, scenes)]
    loose = _find_loose(scenes, partners, np.random.default_rng(seed))
    return Comparison(loose, _find_missing(scenes, partners, loose))


def _affinities(scene: Scene, boxes: Floats) -> Floats:
    """How well each prediction would do for each of the scene's boxes, if those were at `boxes`."""
    overlap, is_same = ious(boxes, scene.corners), scene.labels[:, None] == scene.names
    return np.where(overlap >= np.where(is_same, _MIN_OVERLAP, SAME_OBJECT), overlap, 0) * (
        scene.scores * np.where(is_same, 1, 0.5)
    )


def _partners(scene: Scene) -> Ints:
    """Each box's own prediction, or -1."""
    affinities, partners = _affinities(scene, scene.boxes), np.full(len(scene.rows), -1)
    boxes, predictions = linear_sum_assignment(affinities, maximize=True)
    partners[boxes] = np.where(affinities[boxes, predictions] > 0, predictions, -1)
    return partners


def _looseness(scene: Scene, boxes: Floats, partners: Ints) -> Floats:
    """The misfit to the partner and to the best prediction, and how sure and large the partner is.

    Sound boxes misfit too, if their objects are small or the detector is unsure of them. But they
    mostly differ in one edge, so the error of the second worst edge counts as well.
    """
    overlap = ious(boxes, scene.corners)
    own = overlap[np.arange(len(boxes)), partners], overlap.max(axis=1)
    sizes = np.log(areas(scene.corners[partners])) / 2
    misfits = [np.log(1.02 - np.maximum(each, _WORST_OVERLAP)) for each in own]
    sides = np.tile(scene.corners[partners, 2:] - scene.corners[partners, :2], 2)
    second = np.sort(np.abs(boxes - scene.corners[partners]) / sides)[:, -2]
    misfits.append(np.log(np.minimum(second, _WORST_EDGE) + 0.02))
    return np.column_stack([*misfits, _sureness(scene.scores[partners]), sizes])


def _sureness(scores: Floats) -> Floats:
    return logit(np.clip(scores, 0.01, 0.999))


def _find_loose(
    scenes: Sequence[Scene], partners: Sequence[Ints], rng: np.random.Generator
) -> dict[int, Opinion]:
    cases = [(s, p, (p >= 0) & ~s.fixed) for s, p in zip(scenes, partners, strict=True)]
    cases = [each for each in cases if each[2].any()]
    if not cases:
        return {}
    own = [_looseness(scene, scene.boxes, found)[used] for scene, found, used in cases]
    planted, count = list[Floats](), sum(map(len, own))
    for scene, found, used in cases * max(-(-_MIN_PLANTED // count), 1):
        if len(planted) < _MAX_PLANTED:
            planted.extend(_looseness(scene, _moved(scene, rng), found)[used])
    model, loose = FaultModel.fit(np.concatenate(own), np.array(planted)), {}
    for (scene, found, used), statistics in zip(cases, own, strict=True):
        for at, prob in zip(np.flatnonzero(used), model.probabilities(statistics), strict=True):
            corners = scene.corners[found[at]]
            is_tight = ious(scene.boxes[at, None], corners[None])[0, 0] > _TIGHT
            opinion = (
                tuple(corners.tolist()),
                str(scene.names[found[at]]),
                float(prob) * (not is_tight),
            )
            loose[int(scene.rows[at])] = Opinion(*opinion)
    return loose


def _moved(scene: Scene, rng: np.random.Generator) -> Floats:
    """Two boxes in three are shifted, and the third is grown."""
    boxes, count = scene.boxes, len(scene.boxes)
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    turns, grows = rng.uniform(0, 2 * np.pi, count), rng.random((count, 1)) < 1 / 3
    shifts = rng.uniform(*_SHIFTS, (count, 1)) * np.c_[np.cos(turns), np.sin(turns)]
    centres = centres + ~grows * shifts * sides
    sides = sides * np.where(grows, rng.uniform(*_SCALES, (count, 2)), 1)
    return np.c_[centres - sides / 2, centres + sides / 2].clip(0, scene.size * 2)


def _objects(scene: Scene, partners: Ints) -> Iterator[tuple[int, int, list[Any]]]:
    """Each distinct prediction, its box or -1, and what speaks for its being an object.

    Against it speaks a surer prediction or another box at its place, or one that holds it.
    """
    box_of = {int(prediction): box for box, prediction in enumerate(partners)}
    among, to_boxes = ious(scene.corners, scene.corners), ious(scene.corners, scene.boxes)
    inside = overlaps(scene.corners, scene.boxes) / areas(scene.corners)[:, None]
    for at, name in enumerate(scene.names):
        others = np.arange(len(scene.rows)) != box_of.get(at, -1)
        is_same = others & (scene.labels == name)
        rivals = np.r_[among[at, :at], to_boxes[at, others], 0].max()
        of_class = np.r_[among[at, :at][scene.names[:at] == name], to_boxes[at, is_same], 0].max()
        in_crowd = (inside[at, is_same & scene.fixed] > SAME_OBJECT).any()
        if rivals < _SAME_PLACE and of_class < SAME_OBJECT and not in_crowd:
            held = np.r_[inside[at, is_same], 0].max()
            size = np.log(areas(scene.corners[at])) / 2
            yield at, box_of.get(at, -1), [_sureness(scene.scores[at]), -of_class, -held, size]


def _find_missing(
    scenes: Sequence[Scene], partners: Sequence[Ints], loose: dict[int, Opinion]
) -> dict[int, list[Opinion]]:
    objects = [
        (scene, at, box, statistics)
        for scene, own in zip(scenes, partners, strict=True)
        for at, box, statistics in _objects(scene, own)
    ]

    def has_box(scene: Scene, at: int, box: int) -> bool:
        if box < 0:
            return False
        opinion = loose.get(int(scene.rows[box]))
        is_near = ious(scene.boxes[box, None], scene.corners[at, None])[0, 0] >= _ATTEMPT
        return bool(is_near or (opinion and opinion.prob > 0.5))

    labelled = np.array([has_box(*each[:3]) for each in objects], bool)
    if labelled.all() or not labelled.any():
        return {}
    probs, missing = (
        missing_prob(np.array([each[3] for each in objects]), labelled),
        dict[int, list[Opinion]](),
    )
    for place in np.flatnonzero(~labelled)[np.argsort(-probs[~labelled], kind="stable")]:
        scene, at, *_ = objects[place]
        opinion = Opinion(
            tuple(scene.corners[at].tolist()), str(scene.names[at]), float(probs[place])
        )
        missing.setdefault(scene.number, []).append(opinion)
    return missing


def missing_prob(statistics: Floats, labelled: Mask) -> Floats:
    """The probability (n,) that a prediction is an object, if it is not `labelled`.

    The surest predictions are taken to be objects, so they show how often an object has its box
    (Elkan and Noto, KDD 2008). Then a logistic model of the `statistics` (n, d) tells the objects.
    """
    standard = (statistics - statistics.mean(axis=0)) / (statistics.std(axis=0) + 1e-6)
    count = max(int(_SUREST_SHARE * len(labelled)), _MIN_SUREST)
    is_surest = statistics[:, 0] >= np.sort(statistics[:, 0])[-count:][0]
    has_box = labelled[is_surest].sum() / (is_surest.sum() + 2) + 1e-6

    def is_object(weights: Floats) -> Floats:
        return expit(standard @ weights[:-1] + weights[-1])

    def loss(weights: Floats) -> float:
        prob = has_box * is_object(weights) + 1e-12
        return float(
            _RIDGE * weights[:-1] @ weights[:-1] - np.log(np.where(labelled, prob, 1 - prob)).sum()
        )

    bounds = [*[(0, None)] * standard.shape[1], (-10, 10)]
    prob = is_object(minimize(loss, np.ones(len(bounds)), bounds=bounds).x)
    return (1 - has_box) * prob / (1 - has_box * prob)


def misfit_rate(scenes: Sequence[Scene]) -> tuple[float, int]:
    """The share of boxes and sure predictions that the other side lacks, and their count."""
    misfits = count = 0
    for scene in scenes:
        agrees = (ious(scene.boxes, scene.corners) >= _SAME_PLACE) & (
            scene.labels[:, None] == scene.names
        )
        extra = int(np.sum(~agrees.any(axis=0) & (scene.scores > 0.5)))
        misfits += int(np.sum(~agrees.any(axis=1) & ~scene.fixed)) + extra
        count += len(scene.rows) + extra
    return misfits / max(count, 1), count
