"""Multi-label sets and several annotators, beside cleanlab on the same features."""

import numpy as np
import pandas as pd
import pyarrow as pa
from cleanlab.multiannotator import get_label_quality_multiannotator
from cleanlab.multilabel_classification.filter import find_label_issues
from cleanlab.multilabel_classification.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import MultiLabelBinarizer

import peers
from cleanlab_lite import scan
from cleanlab_lite.images.memmap import center_and_normalize
from sets import column, f1, features_of, load, path_of, print_table, save, scratch


def tags(_: int) -> None:
    """cleanlab gets the strength that is best for each figure."""
    table = load("scenes")
    truth = [sorted(each) for each in table["truth"].to_pylist()]
    features = center_and_normalize(features_of(path_of("scenes"), 112), np.arange(len(table)))

    def cleanlab(lists: list[list[str]], strength: float) -> tuple[np.ndarray, np.ndarray]:
        given, folds = (
            MultiLabelBinarizer().fit_transform(lists),
            KFold(5, shuffle=True, random_state=0),
        )
        head = LogisticRegression(C=strength, max_iter=300)
        heads = (
            cross_val_predict(head, features, y, cv=folds, method="predict_proba") for y in given.T
        )
        probs, numbers = (
            np.stack([each[:, 1] for each in heads], 1),
            [y.nonzero()[0].tolist() for y in given],
        )
        return find_label_issues(numbers, probs, n_jobs=1), get_label_quality_scores(numbers, probs)

    found = {}
    for name in ("noisy", "truth"):
        with scratch() as out:
            frame = scan(path_of("scenes"), out, label_column=name).to_pandas()
        found[name] = frame, [cleanlab(table[name].to_pylist(), c) for c in peers.STRENGTHS]
    (frame, theirs), (clean, clean_theirs) = found.values()
    wrong = np.array([list(a) != b for a, b in zip(frame.labels, truth, strict=True)])
    right = np.array([list(a) == b for a, b in zip(frame.suggested_labels, truth, strict=True)])
    ours = (average_precision_score(wrong, -frame.inlier_prob), f1(frame.suspect, wrong))
    rows = [["ilfb", *ours, right[frame.suspect & wrong].mean(), int(clean.suspect.sum())]]
    best = max(average_precision_score(wrong, -trust) for _, trust in theirs)
    fewest = min(int(flagged.sum()) for flagged, _ in clean_theirs)
    rows += [["cleanlab", best, max(f1(flagged, wrong) for flagged, _ in theirs), "", fewest]]
    print_table("scenes", ("", "AP", "F1", "Lists right", "Flagged on truth"), rows)


def dawid_skene(votes: np.ndarray, classes: int) -> np.ndarray:
    """`votes` is (n, annotators), with NaN for a gap."""
    cast = (votes[:, :, None] == np.arange(classes)).astype(float)
    posterior = cast.sum(axis=1) / cast.sum(axis=(1, 2))[:, None]
    for _ in range(50):
        confusion = np.einsum("nc,nay->acy", posterior, cast) + 0.01
        logs = np.log(confusion / confusion.sum(axis=2, keepdims=True))
        posterior = posterior.mean(axis=0) * np.exp(np.einsum("nay,acy->nc", cast, logs))
        posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior.argmax(axis=1)


def annotators(_: int) -> None:
    table, rng = load("cifar10n"), np.random.default_rng(0)
    names, truth = np.unique(column(table, "truth"), return_inverse=True)
    full = np.searchsorted(names, load("cifar10n_annotators").to_pandas().to_numpy().astype(str))
    features = features_of(path_of("cifar10n"), 112)

    def ours(votes: np.ndarray) -> tuple[pd.DataFrame, dict]:
        columns = {
            f"a{n}": pa.array(names[np.nan_to_num(own).astype(int)], mask=np.isnan(own))
            for n, own in enumerate(votes.T)
        }
        with scratch() as out:
            result = scan(
                save(out / "set.parquet", table, **columns), out / "o", label_column=[*columns]
            )
        return result.to_pandas(), result.summary

    def row(title: str, votes: np.ndarray) -> list[object]:
        frame, has = ours(votes)[0], ~np.isnan(votes).all(axis=1)
        counts = (votes[has, :, None] == np.arange(len(names))).sum(axis=1)
        majority = (counts + np.random.default_rng(0).random(counts.shape)).argmax(axis=1)
        best = np.searchsorted(names, frame.suggested_label[has].to_numpy(str))
        crowdlab = [
            get_label_quality_multiannotator(pd.DataFrame(votes[has]), probs, verbose=False)[
                "label_quality"
            ].consensus_label.to_numpy()
            for probs in peers.held_out_probs(features[has], majority, 0)
        ]
        others = ([majority], [dawid_skene(votes[has], len(names))], crowdlab, [best])
        return [title, *(f"{max(np.mean(x == truth[has]) for x in each):.2%}" for each in others)]

    cases = {
        "three votes": full * 1.0,
        "half removed": np.where(rng.random(full.shape) < 0.5, full, np.nan),
    }
    header = ("", "Majority", "Dawid-Skene", "CROWDLAB", "ilfb")
    print_table(
        "Best labels that are right, on cifar10n", header, (row(*each) for each in cases.items())
    )
    dealt, who = np.full((len(full), 30), np.nan), np.argsort(rng.random((len(full), 30)))[:, :3]
    np.put_along_axis(
        dealt, who, np.where(who < 3, rng.integers(10, size=full.shape), full), axis=1
    )
    lowest = [[a["name"], a["accuracy"]] for a in ours(dealt)[1]["annotators"][:5]]
    print_table(
        "30 made-up annotators, of whom a0 to a2 answer at random", ("Lowest", "Accuracy"), lowest
    )
