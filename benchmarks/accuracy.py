"""How well the default scan finds wrong labels in whole sets, beside its peers.

python benchmarks/accuracy.py [PART ...] [--seeds 3]
"""

import argparse
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa

import boxes
import real_errors
import tags_and_votes
from cases import (
    MEASURES,
    PEERS,
    Case,
    default_scan,
    findings,
    long_tail,
    made,
    ours,
    run,
    stored,
    theirs,
)
from cleanlab_lite import gate, scan
from cleanlab_lite.scoring.views import probes
from sets import column, f1, features_of, load, print_table, save, scratch

PEOPLE = [*(("cifar10n", c) for c in ("aggre", "random1", "worst")), ("cifar100n_25", "human")]
PLANTED = [("cifar10n", "pair40"), ("cifar100", "pair30")]
PLANTED += [(name, labels) for name in ("flowers", "fashion") for labels in ("sym10", "pair30")]
AP = MEASURES.index("AP")


@cache
def measures(case: Case, seeds: int) -> dict[str, np.ndarray]:
    """Means over the seeds. A peer gets the strength that gives it the best F1 on this very set.

    The plain head gets the strength that gives it the best AP.
    """
    tries = theirs(case, seeds) | {"ilfb": [ours(case, seeds)]}
    means = {n: [np.mean([*map(case.measure, t)], axis=0) for t in tries[n]] for n in tries}
    best = {name: max(each, key=lambda figures: figures[0]) for name, each in means.items()}
    return best | {"plain head": max(means["differs"], key=lambda figures: figures[AP])}


def compare(title: str, cases: list[Case], seeds: int) -> None:
    def row(case: Case) -> list[object]:
        found, rate = measures(case, seeds), case.wrong.mean()
        own_f1, precision, recall, own_ap, right, error = found["ilfb"]
        summary = default_scan(case, 0).summary
        return [
            case.name,
            *(max(found[name][0] for name in PEERS), own_f1, precision, recall),
            *(found["plain head"][AP], own_ap, right),
            f"{rate * (1 + error):.1%} for {rate:.1%}",
            *(len(summary["views"]), summary["reliability"]),
        ]

    header = ("Labels", "F1: best peer", "F1: ilfb", "Precision", "Recall", "AP: plain head")
    header += ("AP: ilfb", "Suggestions right", "Noise", "Views", "Reliability")
    print_table(title, header, map(row, cases))


def main_rows(seeds: int) -> None:
    cases = [stored(*pair) for pair in PEOPLE + PLANTED]
    compare("People's errors and planted ones", cases, seeds)
    means = {n: np.abs([measures(c, seeds)[n] for c in cases]).mean(0) for n in (*PEERS, "ilfb")}
    print_table("Means of those rows", ("", *MEASURES), ([n, *m] for n, m in means.items()))


def hard_cases() -> list[Case]:
    truth = column(load("cifar10n"), "truth")
    return [
        stored("aerial", "sym10"),
        made("400 digits", "mnist", np.arange(400), 0.1),
        made("100 classes of 30", "cifar100", np.arange(3000), 0.3, "pair"),
        long_tail(0.1),
        made("200 images", "cifar10n", np.arange(200), 0.2),
        made("cats and dogs", "cifar10n", np.flatnonzero(np.isin(truth, ["cat", "dog"])), 0.2),
        made("1% noise", "cifar10n", np.arange(5000), 0.01),
    ]


def hard_rows(seeds: int) -> None:
    compare("Harder sets", hard_cases(), seeds)

    whole = made("", "cifar10n", np.arange(5000), 0)
    halves, coin = whole.truth == "ship", np.random.default_rng(0).random(5000) < 0.5
    given = np.where(halves & coin, "boat", whole.truth)
    split = Case("ship split in two", whole.table, given, given)
    result = run(split, 0)
    best = [min(t[0].flagged[halves].mean() for t in theirs(split, 1)[name]) for name in PEERS]
    shares = [f"{share:.1%}" for share in (*best, findings(result).flagged[halves].mean())]
    print_table("Flagged of a class split in two", (*PEERS, "ilfb"), [shares])
    print(*result.summary["warnings"], sep="\n")


def engines(_: int) -> None:
    """On each set's first 2,000 rows. The gate gets a baseline from the other engine."""

    def row(case: Case) -> list[Any]:
        with scratch() as home:
            table = case.table.slice(0, 2000)
            wrong, given = case.wrong[: len(table)], case.given[: len(table)]
            path, outs = save(home / "set.parquet", table, label=given), []
            for precision in ("float32", "auto"):
                outs.append(scan(path, home / precision, precision=precision))
                gate(home / precision, baseline=home / f"{precision}.json", update_baseline=True)
            pairs = (("auto", "float32"), ("float32", "auto"))
            passes = all(gate(home / a, baseline=home / f"{b}.json").passed for a, b in pairs)
            backwards = table.take(np.arange(len(table))[::-1])
            again = scan(save(path, backwards, label=given[::-1]), home / "reversed")
        flags = [findings(each).flagged for each in outs]
        same = np.array_equal(findings(again).flagged[::-1], flags[1])
        return [case.name, *(f1(each, wrong) for each in flags), passes, same]

    rows = [row(stored(*pair)) for pair in PEOPLE + PLANTED]
    rows.append(["mean", *np.mean([each[1:3] for each in rows], axis=0), "", ""])
    header = ("Labels", "F1: float32", "F1: auto", "Gate passes", "Same flags when reversed")
    print_table("The engines", header, rows)


def shortlists(_: int) -> None:
    """The method for many classes, forced on sets that are small enough for the usual one."""

    def row(case: Case) -> list[Any]:
        with scratch() as out:
            features = features_of(save(out / "set.parquet", case.table), 112)
            table = pa.table({"label": case.given})
            usual = findings(scan(table, out / "usual", embeddings=features))
            with mock.patch.object(probes, "MAX_DENSE_CLASSES", 20):
                short = findings(scan(table, out / "short", embeddings=features))
        return [case.name, *(f1(each.flagged, case.wrong) for each in (usual, short))]

    cases = [stored("cifar100", "pair30"), stored("cifar100n_25", "human")]
    cases += [made(f"cifar100 random {s:.0%}", "cifar100", np.arange(5000), s) for s in (0.2, 0.02)]
    print_table("F1 at 112 px", ("Labels", "Every class", "Shortlists"), map(row, cases))


PARTS = {
    "real": real_errors.rows,
    "main": main_rows,
    "hard": hard_rows,
    "boxes": lambda _: boxes.accuracy(),
    "tags": tags_and_votes.tags,
    "annotators": tags_and_votes.annotators,
    "engines": engines,
    "shortlists": shortlists,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.seeds)
