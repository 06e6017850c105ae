"""Labelled sets whose errors are known, and what ilfb and its peers find in them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

import peers
from cleanlab_lite import scan
from cleanlab_lite.commands.result import Result
from sets import Found, column, corrupt, f1, features_of, load, save, scratch

PEERS = ("cleanlab", "Datalab", "differs")
MEASURES = ("F1", "Precision", "Recall", "AP", "Suggestions right", "Noise error")


@dataclass(frozen=True, eq=False)
class Case:
    """`truth` is empty for an image that belongs to no class."""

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


def long_tail(share: float) -> Case:
    """Classes that fall evenly on a log scale, from 200 images to 5."""
    truth = column(load("cifar100n_25"), "truth")
    names = np.random.default_rng(0).permutation(np.unique(truth))
    sizes = np.geomspace(200, 5, len(names)).round().astype(int)
    rows = [np.flatnonzero(truth == name)[:size] for name, size in zip(names, sizes, strict=True)]
    return made("long tail", "cifar100n_25", np.sort(np.concatenate(rows)), share)


def run(case: Case, seed: int, **options: Any) -> Result:
    with scratch() as folder:
        path = save(folder / "set.parquet", case.table, label=case.given)
        return scan(path, folder / "out", seed=seed, **options)


@cache
def default_scan(case: Case, seed: int) -> Result:
    return run(case, seed)


def findings(result: Result) -> Found:
    frame = result.to_pandas()
    columns = (frame[name].to_numpy() for name in ("suspect", "inlier_prob", "suggested_label"))
    return Found(*columns, result.summary["noise_rate"])


def ours(case: Case, seeds: int) -> list[Found]:
    return [findings(default_scan(case, seed)) for seed in range(seeds)]


@cache
def theirs(case: Case, seeds: int, image_size: int = 112) -> dict[str, list[list[Found]]]:
    """For each peer and each strength, the findings of each seed."""
    with scratch() as folder:
        features = features_of(save(folder / "set.parquet", case.table), image_size)
    runs = [peers.by_heads(features, case.given, seed) for seed in range(seeds)]
    found = {name: [*map(list, zip(*(r[name] for r in runs), strict=True))] for name in runs[0]}
    return found | {"Datalab": [[peers.by_datalab(features, case.given)]]}
