"""What a user would run instead: cleanlab, and "the prediction differs", on the same features."""

import contextlib
import io
from collections.abc import Iterator

import numpy as np
from cleanlab import Datalab
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images.memmap import center_and_normalize
from sets import Found

STRENGTHS = (1, 3, 10, 30)


def held_out_probs(
    features: Floats, labels: Ints, seed: int, groups: np.ndarray | None = None
) -> Iterator[Floats]:
    """A five-fold logistic regression's probabilities, for each of STRENGTHS."""
    features = center_and_normalize(features, np.arange(len(features)))
    splitter = (KFold if groups is None else GroupKFold)(5, shuffle=True, random_state=seed)
    folds = list(splitter.split(features, groups=groups))
    probes = [LogisticRegression(max_iter=300, warm_start=True) for _ in folds]
    for strength in STRENGTHS:
        probs = np.zeros((len(labels), labels.max() + 1))
        for head, (train, test) in zip(probes, folds, strict=True):
            head.set_params(C=strength).fit(features[train], labels[train])
            probs[np.ix_(test, head.classes_)] = head.predict_proba(features[test])
        yield probs


def by_heads(
    features: Floats, given: np.ndarray, seed: int, groups: np.ndarray | None = None
) -> dict[str, list[Found]]:
    """Each peer's findings at each strength."""
    names, labels = np.unique(given, return_inverse=True)
    found: dict[str, list[Found]] = {"cleanlab": [], "differs": []}
    for probs in held_out_probs(features, labels, seed, groups):
        own, best = probs[np.arange(len(labels)), labels], probs.argmax(axis=1)
        flags = {"cleanlab": find_label_issues(labels, probs, n_jobs=1), "differs": best != labels}
        for name, flagged in flags.items():
            found[name].append(Found(flagged, own, names[best], flagged.mean()))
    return found


def by_datalab(features: Floats, given: np.ndarray) -> Found:
    """Datalab judges labels by the nearest neighbours, which has no strength and no seed."""
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"label": given.tolist()}, label_name="label")
        features = center_and_normalize(features, np.arange(len(features)))
        lab.find_issues(features=features, issue_types={"label": {}})
    issues = lab.get_issues("label")
    flagged, score = issues.is_label_issue.to_numpy(), issues.label_score.to_numpy()
    return Found(flagged, score, issues.predicted_label.to_numpy(), flagged.mean())
