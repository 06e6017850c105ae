"""What the user's detector says of a set, with the boxes that a reviewer has accepted before."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cleanlab_lite.annotations import Corners
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.formats.detection.crops import Boxes, box_key
from cleanlab_lite.formats.detection.placement import Placed, as_shares, ious
from cleanlab_lite.formats.detection.reader import with_proposed_boxes
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run
from cleanlab_lite.splits import is_held_out, split_key
from cleanlab_lite.tasks import stored_report
from cleanlab_lite.tasks.boxes.comparison import Comparison, Opinion, compare, misfit_rate
from cleanlab_lite.tasks.boxes.predictions import SAME_OBJECT, Scene, read_scenes

_MIN_MISSING_PROB = 0.5
_SAME_BOX = 0.7
_BY_HEART, _FAR_BETTER, _MIN_BOXES = 0.05, 1 / 3, 20
"""Judgements. An honest detector misfits far more boxes than this, and about as many in training
as in a held-out split."""


@dataclass(frozen=True)
class DetectorView:
    """The keys are sample rows of the set with its proposed boxes."""

    loose: dict[int, Opinion] = field(default_factory=dict)
    proposed: dict[int, Opinion] = field(default_factory=dict)
    class_scores: dict[int, dict[str, float]] = field(default_factory=dict)
    memorised: str | None = None
    """The sign that the detector has learnt these labels by heart."""
    warnings: list[str] = field(default_factory=list)


def consult_detector(boxes: Boxes, run: Run) -> tuple[Boxes, DetectorView]:
    """The set with a row for each proposed box, and the detector's opinions."""
    path, scenes, warnings = run.model.predictions, list[Scene](), list[str]()
    if path:
        scenes, warnings = read_scenes(path, boxes, run.progress)
        scenes.sort(key=lambda scene: boxes.whole.hashes[scene.number] or "")
    found = compare(scenes, run.selection.seed)
    missing = {
        n: [x for x in own if x.prob >= _MIN_MISSING_PROB] for n, own in found.missing.items()
    }
    found = _with_decided(replace(found, missing=missing), boxes, run)
    new, corners = boxes, {n: [x.corners for x in own] for n, own in found.missing.items() if own}
    if corners:
        new = Boxes(with_proposed_boxes(boxes.samples, corners), run.progress, whole=boxes.whole)
    is_proposed = np.array([bool(each and each.is_proposed) for each in new.layout.boxes])
    row_of, opinions = (
        np.flatnonzero(~is_proposed).tolist(),
        [x for n in sorted(corners) for x in found.missing[n]],
    )
    memorised = _sign_of_memorising(scenes, boxes)
    return new, DetectorView(
        {row_of[row]: each for row, each in found.loose.items()},
        dict(zip(np.flatnonzero(is_proposed).tolist(), opinions, strict=True)),
        {} if memorised else {row_of[row]: own for x in scenes for row, own in _class_scores(x)},
        memorised,
        warnings,
    )


def _class_scores(scene: Scene) -> Iterator[tuple[int, dict[str, float]]]:
    """For each box, the best score of each class at its place."""
    for row, near in zip(
        scene.rows.tolist(), ious(scene.boxes, scene.corners) >= SAME_OBJECT, strict=True
    ):
        pairs = zip(scene.names[near].tolist(), scene.scores[near].tolist(), strict=True)
        yield row, dict(reversed([*pairs]))


def _sign_of_memorising(scenes: list[Scene], boxes: Boxes) -> str | None:
    by_split = defaultdict[str, list[Scene]](list)
    for scene in scenes:
        by_split[split_key(boxes.layout.images[scene.number].split)].append(scene)
    rates = {split: misfit_rate(own) for split, own in by_split.items()}
    tested, count = misfit_rate(
        [x for split in filter(is_held_out, by_split) for x in by_split[split]]
    )
    for split, (rate, own) in sorted(rates.items()):
        if own >= _MIN_BOXES and rate < _BY_HEART:
            return f"it repeats {1 - rate:.0%} of the boxes of {split}"
        if (
            min(own, count) >= 5 * _MIN_BOXES
            and not is_held_out(split)
            and rate < _FAR_BETTER * tested
        ):
            return f"it repeats {1 - rate:.0%} of training, and {1 - tested:.0%} of the rest"
    return None


def _with_decided(found: Comparison, boxes: Boxes, run: Run) -> Comparison:
    """A decision is about the box that the reviewer saw, whatever is predicted now."""
    earlier = stored_report(run.out)
    if earlier is None or earlier.task.annotation is not boxes.samples.annotation_type:
        return found
    if not earlier.with_issue("missing_box", "loose_box").any():
        return found
    decisions, loose, missing = (
        DecisionStore.of(run.out, earlier).read().decisions,
        dict(found.loose),
        dict(found.missing),
    )
    pairs = pair_rows(Rows.of(earlier), Rows.of_samples(boxes.samples, boxes.hashes, earlier.task))
    numbers = {name: number for number, name in enumerate(boxes.whole.samples.ids)}
    numbers |= {earlier.image_ids[a]: int(boxes.image_numbers[b]) for a, b in pairs.items()}
    for row, decision in sorted(decisions.items(), reverse=True):
        name, number = (
            earlier.texts("suggested_label")[row] or "",
            numbers.get(earlier.image_ids[row]),
        )
        if decision.action == "adjust" and row in pairs and earlier.texts("suggested_box")[row]:
            loose[pairs[row]] = Opinion(tuple(earlier.texts("suggested_box")[row]), name, 1)
        elif (
            earlier.proposed[row]
            and number is not None
            and _still_lacks(boxes, number, earlier, row)
        ):
            own = Opinion(tuple(earlier.texts("box")[row]), name, 1)
            others = [x for x in missing.get(number, []) if not _overlap(own.corners, [x.corners])]
            same = [x for x in missing.get(number, []) if x.corners == own.corners]
            missing[number] = sorted((same or [own]) + others, key=lambda each: -each.prob)
    return Comparison(loose, missing)


def _still_lacks(boxes: Boxes, number: int, earlier: Report, row: int) -> bool:
    """Whether the image is the one that a box was proposed for, and has not gained that box."""
    header, corners = boxes.headers[number], earlier.texts("box")[row]
    placed = header and Placed(shares=as_shares(corners, header.upright_size), is_proposed=True)
    key = placed and box_key(boxes.whole.hashes[number] or "", placed)
    own = [x for each in boxes.rows_of(number) if (x := boxes.placed[each].corners)]
    return key == earlier.texts("sha256")[row] and not _overlap(corners, own)


def _overlap(one: Corners, others: list[Corners]) -> bool:
    return bool(others) and ious(np.array([one]), np.array(others)).max() > _SAME_BOX
