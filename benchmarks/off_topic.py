"""Images of another set, planted among a set's own. benchmarks/accuracy.py runs this."""

import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

from cases import Case, default_scan
from cleanlab_lite.pipeline.run import Result
from sets import column, corrupt, load, print_table

# The set, the source of its off-topic images, their share, and whether they all carry one label.
MIXES = [
    (own, other, share, share == 0.05)
    for own, other in (("flowers", "scenes"), ("aerial", "flowers"))
    for share in (0.03, 0.15, 0.05)
] + [("cifar10n", "cifar100", share, False) for share in (0.03, 0.15)]

_MAX_OWN_ROWS = 5000
_LIKE_CIFAR_10 = ("bus", "pickup_truck", "streetcar", "tank", "tractor", "train")


def mix(own: str, other: str, share: float, one_label: bool) -> Case:
    """10% of the set's own labels are wrong too."""
    rng, table, source = np.random.default_rng(0), load(own)[:_MAX_OWN_ROWS], load(other)
    if other == "cifar100":
        source = source.filter(~np.isin(column(source, "truth"), _LIKE_CIFAR_10))
    truth, count = column(table, "truth"), round(len(table) * share / (1 - share))
    planted = source.take(rng.permutation(len(source))[:count])
    labels = rng.choice(np.unique(truth)[: 1 if one_label else None], count)
    return Case(
        f"{other} among {own}, {share:.0%}{', one label' * one_label}",
        pa.concat_tables([each.select(["image"]) for each in (table, planted)]),
        np.r_[corrupt(truth, 0.1, "random"), labels],
        np.r_[truth, [""] * count],
    )


def marked(result: Result) -> np.ndarray:
    return np.array(["outlier" in issues for issues in result.to_pandas().issues])


def rows(seeds: int) -> None:
    def measure(planted: np.ndarray, result: Result) -> list[float]:
        found, prob = marked(result), result.to_pandas().off_topic_prob
        return [
            found[planted].mean(),
            found[~planted].mean(),
            average_precision_score(planted, prob),
        ]

    def row(case: Case) -> list[object]:
        runs = [measure(case.truth == "", default_scan(case, seed)) for seed in range(seeds)]
        planted, own, ap = np.mean(runs, axis=0)
        return [case.name, f"{planted:.0%}", f"{own:.1%}", ap]

    header = ("Off-topic images", "Marked", "The set's own marked", "AP")
    print_table("Off-topic images", header, (row(mix(*each)) for each in MIXES))
