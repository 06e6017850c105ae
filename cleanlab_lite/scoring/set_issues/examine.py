"""Run the tests for faults of the whole set, and take their results into the scores."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.report.set_issues import SetIssue
from cleanlab_lite.scoring.labels import fitting_rows, labelled_rows
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.set_issues.evidence import Evidence
from cleanlab_lite.scoring.set_issues.misnamed import find_misnamed
from cleanlab_lite.scoring.set_issues.shifts import find_shifts
from cleanlab_lite.scoring.set_issues.shortcuts import find_shortcuts
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.splits import split_key


@dataclass(frozen=True)
class Examined:
    scores: SampleScores
    issues: list[SetIssue]
    tested_splits: list[str]


def examine(data: PreparedData, scores: SampleScores, decisions: Decisions) -> Examined:
    """With any fault, the reliability is at most `weak`, so that cleaning relabels nothing."""
    evidence = Evidence.of(data, scores, decisions)
    explained = [*find_misnamed(evidence), *find_shortcuts(evidence)] if scores.suggested else []
    shifts = executor.agree(find_shifts(evidence))
    issues = [issue for issue, _ in explained] + [*filter(None, shifts.values())]
    if not issues or scores.reliability is None:
        return Examined(scores, issues, [*shifts])
    cut, is_open = scores.threshold or 0.5, ~evidence.decided & ~scores.outlier
    prob, remarks = scores.inlier_prob, dict[int, str]()
    for issue, rows in explained:
        rows = rows & is_open & (prob < cut)
        prob = np.where(rows, cut + (1 - cut) * prob, prob)
        remarks |= _remarks(scores, rows, issue)
    for issue in filter(None, shifts.values()):
        before, prob = prob, np.where(is_open, _as_in_training(evidence, prob, issue), prob)
        remarks |= _remarks(scores, (before < cut) & (prob >= cut), issue)
    return Examined(_with_doubt(evidence, prob, remarks, issues), issues, [*shifts])


def _remarks(scores: SampleScores, rows: Mask, issue: SetIssue) -> dict[int, str]:
    fault = issue.title.lower()
    looks = {
        at: f"like {scores.suggested[at]}" if scores.suggested else "wrong"
        for at in np.flatnonzero(rows).tolist()
    }
    return {at: f"looks {how}, but the {fault} may explain that" for at, how in looks.items()}


def _as_in_training(evidence: Evidence, prob: Floats, shift: SetIssue) -> Floats:
    """Scale a shifted split's doubts to training's. The excess is put down to the shift."""
    keys = np.array([*map(split_key, evidence.data.index.splits)])
    labelled = labelled_rows(evidence.labels)
    own, training = labelled & (keys == shift.split), labelled & (keys == split_key(None))
    if not (own.any() and training.any()):
        return prob
    usual, here = (1 - prob[rows].mean() for rows in (training, own))
    return np.where(own, 1 - (1 - prob) * usual / here, prob) if here > usual else prob


def _with_doubt(
    evidence: Evidence, prob: Floats, remarks: dict[int, str], issues: list[SetIssue]
) -> SampleScores:
    scores, index = evidence.scores, evidence.data.index
    training, raised = fitting_rows(index.labels, index.splits), prob > scores.inlier_prob
    rate = max(scores.noise_rate - float((prob - scores.inlier_prob)[training].mean()), 0)
    if (sure := scores.suggested_prob) is not None:
        differs = np.array([a != b for a, b in zip(index.labels, scores.suggested, strict=True)])
        sure = np.where(raised & differs, np.minimum(sure, 1 - prob), sure)
    faults = " and ".join(dict.fromkeys(f"a {issue.title.lower()}" for issue in issues))
    warning = (
        f"The label scores are weak: the set has {faults}, which can make right labels look wrong "
        "and hide wrong ones. So export and train relabel nothing on their own."
    )
    if noise_range := scores.noise_range:
        noise_range = min(noise_range[0], rate), noise_range[1]
    return replace(
        scores,
        inlier_prob=prob,
        suspect=scores.suspect & (prob < scores.threshold) if scores.threshold else scores.suspect,
        suggested_prob=sure,
        noise_rate=rate,
        noise_range=noise_range,
        reliability="weak" if scores.reliability == "good" else scores.reliability,
        remarks=remarks,
        warnings=scores.warnings if scores.reliability == "none" else [warning, *scores.warnings],
    )
