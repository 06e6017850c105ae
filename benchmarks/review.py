"""What reviewing gains: rescoring, and the audit's interval.

python benchmarks/review.py [rounds] [audit]
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import beta

from cleanlab_lite import scan
from cleanlab_lite.annotations import Tags
from cleanlab_lite.audit.design import draw_sample, estimate_rates
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.report.schema import Report
from cleanlab_lite.server.rescoring import Rescorer
from cleanlab_lite.settings import AuditConfig
from cleanlab_lite.tasks import open_report
from sets import column, corrupt, load, print_table, save, scratch

AUDITED = [
    *(("cifar10n", labelling) for labelling in ("aggre", "worst", "1% planted", "random1")),
    *((name, "human") for name in ("cifar100n_25", "labelme", "fashion_h")),
    *(("flowers", labelling) for labelling in ("sym10", "pair30")),
    ("pets", "label"),
]


def answer(path: Path, rows: pd.DataFrame, truth: np.ndarray) -> None:
    """Decide as a reviewer would who knows `truth`, in which "" means junk."""
    known = truth[rows.index]
    action = np.select([known == rows.label, known == ""], ["keep", "drop"], "relabel")
    lines = rows[["id", "sha256"]].assign(
        decision=action, label=np.where(action == "relabel", known, "")
    )
    lines.to_csv(path, index=False)


def reviewed_sets() -> Iterator[tuple[str, pa.Table, np.ndarray, np.ndarray, int]]:
    """Each set with its truth, the rows that the reviewer can judge, and the size of a round."""
    table = load("cifar10n")
    given = table.select(["image", "aggre"]).rename_columns(["image", "label"])
    yield "cifar10n", given, column(table, "truth"), np.ones(len(table), bool), 100

    # Half of the numerals have no verdict. The reviewer passes over those, and none is counted.
    table, verdict = load("roman"), column(load("roman"), "verdict")
    truth = np.where(verdict == "good", column(table, "label"), "")
    yield "roman", table, truth, np.isin(verdict, ["good", "wrong", "junk"]), 100

    table, rng = load("scenes"), np.random.default_rng(0)
    images, noisy = table["image"].to_pylist(), table["noisy"].to_pylist()
    lists = [*map(Tags.label_of, table["truth"].to_pylist())]
    mixed_up = [
        sorted({"sea" if tag == "desert" else tag for tag in own}) if rng.random() < 0.5 else own
        for own in noisy
    ]
    flowers = load("flowers")["image"].to_pylist()[::10]
    borrowed = [noisy[at] for at in rng.choice(len(noisy), len(flowers))]
    for name, every, labels in (
        ("scenes", images, noisy),
        ("scenes, half of `desert` as `sea`", images, mixed_up),
        ("scenes, with 150 flowers", images + flowers, noisy + borrowed),
    ):
        truth = np.array(lists + [""] * (len(every) - len(lists)))
        yield (
            name,
            pa.table({"image": every, "label": labels}),
            truth,
            np.ones(len(every), bool),
            50,
        )


def rounds() -> None:
    def row(
        name: str, table: pa.Table, truth: np.ndarray, judged: np.ndarray, size: int
    ) -> list[object]:
        def left(out: Path) -> str:
            report = open_report(out)
            decisions = DecisionStore.of(out, report).read().decisions
            plan = default_export(report, decisions)
            written = (plan.weights > 0) & judged
            return f"{np.sum(written & (np.array(plan.labels) != truth))} of {written.sum():,}"

        def worst(out: Path, count: int) -> pd.DataFrame:
            frame = pd.read_parquet(out / "report.parquet")
            frame = frame[judged & frame.decision.isna()]
            return frame.sort_values(["inlier_prob", "loss"], ascending=[True, False])[:count]

        with scratch() as out:
            pq.write_table(table, data := out / "set.parquet")
            scan(data, out, label_column="label")
            warm = scan(data, out, label_column="label").summary["seconds"]
            unreviewed = left(out)
            answer(out / "decisions.csv", worst(out, 5 * size), truth)
            once, rescorer, seen, times = left(out), Rescorer(out, open_report(out)), [], []
            rescorer.warm_up()
            for _ in range(5):
                seen.append(worst(out, size))
                answer(out / "decisions.csv", pd.concat(seen), truth)
                start = time.monotonic()
                rescorer.rescore()
                times.append(time.monotonic() - start)
            seconds = f"{np.median(times):.1f}", f"{warm:.1f}"
            return [name, 5 * size, unreviewed, once, left(out), *seconds]

    header = (
        "Set",
        "Reviewed",
        "No review",
        "One scan's top",
        "Five rounds",
        "Rescore, s",
        "Warm scan, s",
    )
    print_table("Wrong or junk rows left in the export", header, starmap(row, reviewed_sets()))


def audits(report: Report, wrong: np.ndarray, size: int, count: int = 2000) -> pd.DataFrame:
    """Each audit's figures, and the true rate `left` in the export once its verdicts are followed.

    A seed decides only which rows of each stratum are drawn, so that part alone is repeated.
    """
    design = draw_sample(report, {}, AuditConfig(size=size))
    rng, found = np.random.default_rng(0), []
    strata, sizes = np.unique(design.strata[design.sample], return_counts=True)
    members = [np.flatnonzero(design.strata == stratum) for stratum in strata]
    for _ in range(count):
        parts = zip(members, sizes, strict=True)
        sample = np.concatenate([rng.choice(own, n, replace=False) for own, n in parts]).tolist()
        verdicts = {row: Decision("relabel" if wrong[row] else "confirm") for row in sample}
        judged = mark(sample, len(wrong))
        exported = design.was_exported | judged
        figures = estimate_rates(replace(design, sample=sample), verdicts, exported)
        found.append([*figures, np.mean((wrong & ~judged)[exported])])
    names = ["rate", "low", "high", "left_rate", "left_low", "left_high", "left"]
    return pd.DataFrame(found, columns=names)


def audit() -> None:
    def row(name: str, labelling: str) -> list[object]:
        table = load(name)
        if name == "pets":
            labels, wrong = column(table, "label"), column(table, "wrong")
        else:
            truth, planted = column(table, "truth"), labelling == "1% planted"
            labels = corrupt(truth, 0.01, "random") if planted else column(table, labelling)
            wrong = labels != truth
        with scratch() as out:
            scan(save(out / "set.parquet", table, label=labels), out)
            runs = [audits(open_report(out), wrong, size) for size in (50, 200, 500)]
        rate, usual = wrong.mean(), runs[1]
        errors = np.random.default_rng(0).binomial(200, rate, 2000)
        uniform = np.diff(beta.interval(0.95, errors + 0.5, 200.5 - errors), axis=0).mean()
        return [
            *(f"{name}, {labelling}", f"{rate:.1%}", f"{usual.rate.mean():.1%}"),
            " / ".join(f"{np.mean((x.low <= rate) & (rate <= x.high)):.3f}" for x in runs),
            *(float((usual.high - usual.low).mean()), float(uniform), f"{usual.left.mean():.2%}"),
            " / ".join(f"{x.left.between(x.left_low, x.left_high).mean():.3f}" for x in runs),
            float((usual.left_high - usual.left_low).mean()),
        ]

    header = ("Labels", "True rate", "Mean estimate", "Coverage", "Width", "A uniform sample's")
    print_table(
        "2,000 audits of 200 rows. Coverage is for 50 / 200 / 500 rows",
        (*header, "Left", "Coverage", "Width"),
        starmap(row, AUDITED),
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("rounds", "audit"):
        {"rounds": rounds, "audit": audit}[part]()
