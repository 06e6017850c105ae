"""Wrong labels in every source at every size, each judged by constants fitted without its source.

python benchmarks/labels.py [--rows FILE.csv] [--shipped]
"""

import argparse
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import peers
from calibrate import constants
from cleanlab_lite import gate, scan
from cleanlab_lite.images.memmap import center_and_normalize
from cleanlab_lite.selection.scores import SampleScores
from labellings import (
    KINDS,
    Labelling,
    features_of,
    in_parallel,
    labellings,
    quickly,
    remembered,
    scorer_of,
    table_of,
)
from sets import column, f1, print_table, scratch

PEERS = ("cleanlab", "differs")
OURS = ("ilfb", "no names", "pred-probs")
_TEST_ROWS = (500, 3000)


def scores_of(case: Labelling, variant: str = "", cnn: bool = False, **options: Any) -> Any:
    """The scan's scores, with the arrays in the order of `case.rows`."""
    with quickly(case, variant, cnn):
        scorer, order = scorer_of(case, **options)
        scores = scorer.score({})
    arrays = {k: v[order] for k, v in vars(scores).items() if isinstance(v, np.ndarray)}
    return SampleScores(**vars(scores) | arrays)


def merit(case: Labelling, flagged: np.ndarray) -> float:
    """F1, or for clean labels the share that is flagged."""
    return float(flagged.mean()) if case.kind == "clean" else f1(flagged, case.wrong)


def precision_of(case: Labelling, doubt: np.ndarray) -> float:
    return average_precision_score(case.wrong, doubt) if case.wrong.any() else np.nan


def calibration_error(inlier_prob: np.ndarray, right: np.ndarray) -> float:
    bins = np.minimum((10 * inlier_prob).astype(int), 9)
    return float(np.abs(np.bincount(bins, inlier_prob - right)).sum() / len(bins))


def peer_findings(case: Labelling) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The held-out probabilities of a logistic regression with C = 10, and the peers' flags."""
    labels = np.unique(case.given, return_inverse=True)[1]
    probs = next(islice(peers.held_out_probs(features_of(case.name)[case.rows], labels, 0), 2, 3))
    flags = find_label_issues(labels, probs, n_jobs=1), probs.argmax(axis=1) != labels
    return probs, dict(zip(PEERS, flags, strict=True))


def gain_from_cleaning(case: Labelling, suspect: np.ndarray) -> float:
    """On the source's other rows: the accuracy of a head without the suspects, less with them."""
    truth, features = column(table_of(case.name), "truth"), features_of(case.name)
    test = np.setdiff1d(np.arange(len(truth)), case.rows)[: _TEST_ROWS[1]]
    if len(test) < _TEST_ROWS[0]:
        return np.nan
    features = center_and_normalize(features, case.rows)

    def accuracy(used: np.ndarray) -> float:
        head = LogisticRegression(C=10, max_iter=300)
        head.fit(features[case.rows[used]], case.given[used])
        return head.score(features[test], truth[test])

    return accuracy(~suspect) - accuracy(np.ones_like(suspect))


def measure(case: Labelling, shipped: bool) -> dict[str, Any]:
    probs, flags = remembered(f"{case.title} peers", partial(peer_findings, case))
    with nullcontext() if shipped else constants()[case.source].applied(), scratch() as out:
        scores, plain = scores_of(case), scores_of(case, text_model="none")
        own = scan(pa.table({"label": case.given}), out, pred_probs=probs)
        passes = gate(out).passed
    flags |= {"ilfb": scores.suspect, "no names": plain.suspect}
    flags["pred-probs"] = own.to_pandas().suspect.to_numpy()
    low, high = scores.noise_range
    return {
        **{"title": case.title, "source": case.source, "kind": case.kind, "rows": len(case.rows)},
        **{name: merit(case, flagged) for name, flagged in flags.items()},
        **{"rate": case.wrong.mean(), "estimate": scores.noise_rate, "low": low, "high": high},
        "flagged": scores.suspect.mean(),
        "flagged with no names": plain.suspect.mean(),
        "pred-probs passes": passes,
        "reliability": scores.reliability,
        "calibration": calibration_error(scores.inlier_prob, ~case.wrong),
        "AP": precision_of(case, -scores.inlier_prob),
        "AP of loss": precision_of(case, scores.loss),
        "unscored": len(scores.unscored_reasons),
        "gain": gain_from_cleaning(case, scores.suspect),
    }


def means(frame: pd.DataFrame, by: Any) -> Iterator[list[object]]:
    for name, rows in frame.groupby(by, sort=False, observed=True):
        yield [name, len(rows), *rows[[*PEERS, *OURS]].mean()]


def checks(frame: pd.DataFrame) -> Iterator[list[object]]:
    def count(title: str, rows: pd.DataFrame, holds: pd.Series) -> list[object]:
        missed = rows.title[~holds[rows.index]]
        return [title, f"{len(rows) - len(missed)} of {len(rows)}", "; ".join(missed[:12])]

    people = frame[(frame.kind == "people") & (frame.rows >= 300)]
    near = frame.ilfb >= frame[list(PEERS)].max(axis=1) - 0.06
    yield count("People's errors, 300 rows or more: within .06 of the best peer", people, near)
    yield count("The range holds the true rate", frame, frame.rate.between(frame.low, frame.high))
    narrow = frame.high < 2.5 * frame.rate + 0.05
    yield count("10% or more wrong: noise_high is not far above", frame[frame.rate >= 0.1], narrow)
    good = frame[frame.reliability == "good"]
    yield count("Under good: calibration error under .05", good, frame.calibration < 0.05)
    ranks = frame["AP of loss"] <= frame.AP + 0.01
    yield count("inlier_prob ranks within .01 of loss", frame[frame.AP.notna()], ranks)
    scored = frame[frame.AP.notna() & (frame.unscored == 0)]
    yield count("The same, where every class is large enough to score", scored, ranks)
    noisy = frame[frame.rate > 0.15]
    yield count("Over 15% wrong: over 5% are suspects", noisy, frame.flagged > 0.05)
    yield count("The same, with no names", noisy, frame["flagged with no names"] > 0.05)
    yield count("The same, with pred-probs: the gate fails", noisy, ~frame["pred-probs passes"])
    yield count("Cleaning costs a point at most", frame[frame.gain.notna()], frame.gain >= -0.01)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", help="Write each labelling's figures to this CSV.")
    parser.add_argument("--shipped", action="store_true", help="Use ilfb's own constants.")
    arguments = parser.parse_args()
    if not arguments.shipped:
        constants()
    cases = sorted(labellings(), key=lambda case: case.name)
    frame = pd.DataFrame(in_parallel(partial(measure, shipped=arguments.shipped), cases))
    if arguments.rows:
        frame.to_csv(arguments.rows, index=False)
    header = ("Labellings", *PEERS, *OURS)
    frame = frame.sort_values("kind", key=lambda kinds: kinds.map(KINDS.index), kind="stable")
    print_table("Mean F1, or the share flagged if clean", ("Errors", *header), means(frame, "kind"))
    people = frame[frame.kind == "people"].sort_values("rows")
    sizes = pd.cut(people.rows, [0, 120, 400, 1000, 2000, 10_000])
    print_table("People's errors, by size", ("Rows", *header), means(people, sizes))
    whole = people[people.rows >= 1000].sort_values("title")
    print_table("People's errors in the larger labellings", ("", *header), means(whole, "title"))
    print_table("People's errors, by source", ("Source", *header), means(people, "source"))
    print_table("Checks", ("Check", "Holds on", "Some misses"), checks(frame))
    gains = frame.groupby("kind", sort=False).gain.agg(["mean", "min"])
    print_table("Gain from cleaning", ("Errors", "Mean", "Worst"), gains.itertuples())
