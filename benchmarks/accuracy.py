"""How well the default scan finds wrong labels, beside its peers.

python benchmarks/accuracy.py [PART ...] [--seeds 3]
"""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

import peers
from cleanlab_lite import scan
from cleanlab_lite.pipeline import probing, rounds
from cleanlab_lite.selection.label_noise import noise_model, posterior
from sets import IMAGES, Found, column, corrupt, f1, features_of, load, print_table, save, scratch

PEOPLE = [*(("cifar10n", c) for c in ("aggre", "random1", "worst")), ("cifar100n_25", "human")]
PLANTED = [("cifar10n", "pair40"), ("cifar100", "pair30")]
PLANTED += [(name, labels) for name in ("flowers", "fashion") for labels in ("sym10", "pair30")]
CLEAN = ["cifar10n", "cifar100n_25", "cifar100", "flowers", "fashion"]
PEERS = ("cleanlab", "Datalab", "differs")
MEASURES = ("F1", "Precision", "Recall", "AP", "Suggestions right", "Noise error")


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    table: pa.Table
    given: np.ndarray
    truth: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        return self.given != self.truth

    def measure(self, found: Found) -> list[float]:
        hits, rate = found.flagged & self.wrong, self.wrong.mean()
        return [
            f1(found.flagged, self.wrong),
            hits.sum() / max(found.flagged.sum(), 1),
            hits.sum() / self.wrong.sum(),
            average_precision_score(self.wrong, -found.trust),
            (found.suggested == self.truth)[hits].mean(),
            (found.noise_rate - rate) / rate,
        ]


@cache
def stored(name: str, labels: str) -> Case:
    table = load(name)
    return Case(f"{name} {labels}", table, column(table, labels), column(table, "truth"))


def made(title: str, name: str, rows: np.ndarray, share: float, kind: str = "random") -> Case:
    table = load(name).take(rows)
    truth = column(table, "truth")
    return Case(title, table, corrupt(truth, share, kind), truth)


def run(case: Case, seed: int, **options: Any) -> tuple[Found, dict[str, Any]]:
    with scratch() as folder:
        path = save(folder / "set.parquet", case.table, label=case.given)
        result = scan(path, folder / "out", seed=seed, **options)
    frame = result.to_pandas()
    columns = (frame[name].to_numpy() for name in ("suspect", "inlier_prob", "suggested_label"))
    return Found(*columns, result.summary["noise_rate"]), result.summary


@cache
def ours(case: Case, seed: int) -> Found:
    return run(case, seed)[0]


@cache
def theirs(case: Case, seeds: int, image_size: int = 112) -> dict[str, list[list[Found]]]:
    """For each peer and each strength, the findings of each seed."""
    with scratch() as folder:
        features = features_of(save(folder / "set.parquet", case.table), image_size)
    runs = [peers.by_heads(features, case.given, seed) for seed in range(seeds)]
    found = {name: [*map(list, zip(*(r[name] for r in runs), strict=True))] for name in runs[0]}
    return found | {"Datalab": [[peers.by_datalab(features, case.given)]]}


@cache
def measures(case: Case, seeds: int) -> dict[str, np.ndarray]:
    """Means over the seeds. A peer gets the strength that gives it the best F1 on this very set."""
    tries = theirs(case, seeds) | {"ilfb": [[ours(case, seed) for seed in range(seeds)]]}
    means = {n: [np.mean([*map(case.measure, t)], axis=0) for t in tries[n]] for n in tries}
    return {name: max(each, key=lambda figures: figures[0]) for name, each in means.items()}


def compare(title: str, cases: list[Case], seeds: int) -> None:
    def row(case: Case) -> list[object]:
        found = measures(case, seeds)
        *figures, error = found["ilfb"]
        rate = case.wrong.mean()
        rates = f"{rate * (1 + error):.1%} for {rate:.1%}"
        return [case.name, *(found[name][0] for name in PEERS), *figures, rates]

    header = ("Labels", *(f"F1: {name}" for name in PEERS), "F1: ilfb", *MEASURES[1:-1], "Noise")
    print_table(title, header, map(row, cases))


def main_rows(seeds: int) -> None:
    cases = [stored(*pair) for pair in PEOPLE + PLANTED]
    compare("People's errors and planted ones", cases, seeds)
    means = {n: np.abs([measures(c, seeds)[n] for c in cases]).mean(0) for n in (*PEERS, "ilfb")}
    print_table("Means of those rows", ("", *MEASURES), ([n, *m] for n, m in means.items()))
    draw_reliability(seeds)


def draw_reliability(seeds: int) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.2), sharey=True, layout="constrained")
    edges = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.98])
    for panel, title, pairs in zip(panels, ("People's", "Planted"), (PEOPLE, PLANTED), strict=True):
        panel.plot([0, 1], [0, 1], color="grey", linestyle=":")
        for case in (stored(*pair) for pair in pairs):
            trust = np.concatenate([ours(case, seed).trust for seed in range(seeds)])
            bins, right = np.digitize(trust, edges), np.tile(~case.wrong, seeds)
            full = [bins == n for n in np.unique(bins) if (bins == n).sum() >= 20 * seeds]
            points = np.array([(trust[own].mean(), right[own].mean()) for own in full])
            panel.plot(*points.T, marker="o", markersize=4, label=case.name)
        panel.set(title=f"{title} errors", xlabel="inlier_prob")
        panel.legend(frameon=False, fontsize=8)
    panels[0].set_ylabel("Share of labels that are right")
    figure.savefig(IMAGES / "reliability.png", dpi=100)


def long_tail(share: float) -> Case:
    """Classes that fall evenly on a log scale, from 200 images to 5."""
    truth = column(load("cifar100n_25"), "truth")
    names = np.random.default_rng(0).permutation(np.unique(truth))
    sizes = np.geomspace(200, 5, len(names)).round().astype(int)
    rows = [np.flatnonzero(truth == name)[:size] for name, size in zip(names, sizes, strict=True)]
    return made("long tail", "cifar100n_25", np.sort(np.concatenate(rows)), share)


def clean_rows(seeds: int) -> None:
    def row(case: Case) -> list[object]:
        tries = theirs(case, 1) | {"ilfb": [[ours(case, seed) for seed in range(seeds)]]}
        shares = {n: min(np.mean([f.flagged.mean() for f in t]) for t in tries[n]) for n in tries}
        return [case.name, *(f"{shares[name]:.2%}" for name in (*PEERS, "ilfb"))]

    cases = [*(stored(name, "truth") for name in CLEAN), long_tail(0)]
    title = "Flagged on clean labels. A peer gets the strength at which it flags fewest"
    print_table(title, ("Labels", *PEERS, "ilfb"), map(row, cases))


def hard_rows(seeds: int) -> None:
    truth = column(load("cifar10n"), "truth")
    cases = [
        long_tail(0.1),
        made("200 images", "cifar10n", np.arange(200), 0.2),
        made("cats and dogs", "cifar10n", np.flatnonzero(np.isin(truth, ["cat", "dog"])), 0.2),
        made("1% noise", "cifar10n", np.arange(5000), 0.01),
    ]
    compare("Harder sets", cases, seeds)

    whole = made("", "cifar10n", np.arange(5000), 0)
    halves, coin = whole.truth == "ship", np.random.default_rng(0).random(5000) < 0.5
    given = np.where(halves & coin, "boat", whole.truth)
    split = Case("ship split in two", whole.table, given, given)
    found, summary = run(split, 0)
    best = [min(t[0].flagged[halves].mean() for t in theirs(split, 1)[name]) for name in PEERS]
    shares = [f"{share:.1%}" for share in (*best, found.flagged[halves].mean())]
    print_table("Flagged of a class split in two", (*PEERS, "ilfb"), [shares])
    print(*summary["warnings"], sep="\n")


def unseen_rows(seeds: int) -> None:
    cases = [
        made(f"{name} {kind} {share:.0%}", name, np.arange(2000), share, kind)
        for name in ("cifar10_test", "mnist_test")
        for kind, share in (("random", 0.2), ("pair", 0.3))
    ]
    compare("Sets that played no part in choosing the defaults", cases, seeds)


def ablation(_: int) -> None:
    def even(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        rate, classes = max(1 - np.trace(counts) / counts.sum(), 1e-4), len(counts)
        return np.where(np.eye(classes), 1 - rate, rate / (classes - 1)).astype(np.float32)

    without: dict[str, AbstractContextManager[Any]] = {
        "re-embedding": nullcontext(),
        "that and the ILFB rounds": mock.patch.object(rounds, "WARM_UP_ROUNDS", 0),
        "that and the transition matrix": mock.patch.object(
            noise_model, "estimate_transition", even
        ),
        "that and the neighbours": mock.patch.object(probing, "vote_logits", return_value=0),
        "that and instance dependence": mock.patch.object(posterior, "MAX_DEPENDENCE", 0),
    }
    cases = [stored(*pair) for pair in PEOPLE + PLANTED]

    def row(title: str, found: list[Found]) -> list[object]:
        scores = [f1(each.flagged, case.wrong) for each, case in zip(found, cases, strict=True)]
        return [title, np.mean(scores[: len(PEOPLE)]), np.mean(scores[len(PEOPLE) :])]

    def rows() -> Iterator[list[object]]:
        yield row("nothing", [ours(case, 0) for case in cases])
        for title, patch in without.items():
            with patch:
                yield row(title, [run(case, 0, image_size=112)[0] for case in cases])

    print_table("Mean F1, on one seed", ("Without", "People's errors", "Planted errors"), rows())


def large_rows(_: int) -> None:
    def row(case: Case) -> list[object]:
        tries = theirs(case, 1, 224) | {"ilfb": [[run(case, 0, image_size=224)[0]]]}
        names = (*PEERS, "ilfb")
        return [case.name, *(max(f1(t[0].flagged, case.wrong) for t in tries[n]) for n in names)]

    cases = (stored(*pair) for pair in PEOPLE)
    print_table("F1 at 224 px, on one seed", ("Labels", *PEERS, "ilfb"), map(row, cases))


PARTS = {
    "main": main_rows,
    "clean": clean_rows,
    "hard": hard_rows,
    "unseen": unseen_rows,
    "ablation": ablation,
    "large": large_rows,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.seeds)
