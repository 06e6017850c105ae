"""Take the detector's opinion of the boxes' places into the scores of their classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.tasks.boxes.comparison import Opinion
from cleanlab_lite.tasks.boxes.issues import BoxScores
from cleanlab_lite.tasks.boxes.prepare import BoxData


def with_places(scores: SampleScores, data: BoxData, decisions: Decisions) -> BoxScores:
    """A box is an inlier if its class and its place are right. A proposed box is a suspect."""
    detector, rows = data.detector, data.index.readable.rows.tolist()
    cut, is_open = scores.threshold or 0.5, np.array([row not in decisions for row in rows])
    own = [detector.loose.get(row) for row in rows]
    placed_prob = np.array([1 - each.prob if each else 1 for each in own])
    is_adjusted = np.array([row in decisions and decisions[row].action == "adjust" for row in rows])
    inlier_prob = np.where(is_adjusted, 0, scores.inlier_prob * np.where(is_open, placed_prob, 1))
    # If neither alone makes it a suspect, the likelier fault takes the blame.
    tips = (inlier_prob < cut) & is_open & ~scores.suspect & bool(scores.threshold)
    is_loose = (placed_prob < cut) | (tips & (placed_prob < scores.inlier_prob))
    is_proposed = np.isin(rows, [*detector.proposed])
    columns = _proposed_columns(data, decisions)
    columns["loose_prob"] = {row: each.prob for row, each in detector.loose.items()}
    loose = [rows[at] for at in np.flatnonzero(is_loose)]
    columns["suggested_box"] = {row: detector.loose[row].corners for row in loose}
    # The crop of a box that is out of place says little about its class.
    doubted = np.where(
        is_loose, scores.suspect & _has_other_class(scores, data, own), scores.suspect | tips
    )
    scores = replace(
        scores,
        inlier_prob=inlier_prob,
        suspect=scores.suspect | tips | (is_loose & is_open) | is_adjusted,
        outlier=scores.outlier & ~is_proposed & ~is_loose,
        columns=columns,
    )
    return BoxScores(**vars(_with_reliability(scores, data)), wrong_class=doubted, loose=loose)


def _has_other_class(scores: SampleScores, data: BoxData, own: list[Opinion | None]) -> list[bool]:
    """Whether the detector and the model agree on another class than the box's."""
    rows = zip(own, scores.suggested, data.index.labels, strict=True)
    return [bool(each and each.name == suggested != label) for each, suggested, label in rows]


def _proposed_columns(data: BoxData, decisions: Decisions) -> dict[str, dict[int, Any]]:
    probs, names = dict[int, float](), dict[int, str]()
    for row, each in data.detector.proposed.items():
        decision = decisions.get(row)
        probs[row] = float(decision.action == "relabel") if decision else each.prob
        names[row] = (decision and decision.label) or each.name
    return {
        "inlier_prob": {row: 1 - prob for row, prob in probs.items()},
        "suspect": {row: prob > 0 for row, prob in probs.items()},
        "suggested_label": names,
        "suggested_prob": probs,
    }


def _with_reliability(scores: SampleScores, data: BoxData) -> SampleScores:
    if not data.detector.memorised or scores.reliability == "none":
        return scores
    warning = (
        f"The scores are weak: the detector seems to have learnt these labels by heart, since "
        f"{data.detector.memorised}. It then repeats their faults, so missing and loose boxes go "
        "unseen. Give predictions for images that it was not trained on, as from cross-validation."
    )
    low = scores.noise_range[0] if scores.noise_range else 0
    return replace(
        scores, reliability="weak", noise_range=(low, 1), warnings=[warning, *scores.warnings]
    )
