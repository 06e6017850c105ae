"""What reviewing gains: rescoring, the audit's interval, and the served page on a large set.

python benchmarks/review.py [rounds] [audit] [page]
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright
from scipy.stats import beta

from cleanlab_lite import scan
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.commands.audit import run_audit
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.progress import SILENT
from cleanlab_lite.server.rescoring import Rescorer
from cleanlab_lite.settings import AuditConfig
from cleanlab_lite.tasks import open_report
from sets import column, corrupt, load, path_of, print_table, save, scratch


def answer(path: Path, rows: pd.DataFrame, truth: np.ndarray) -> None:
    """Decide as a reviewer would who knows `truth`, in which "" means junk."""
    known = truth[rows.index]
    action = np.select([known == rows.label, known == ""], ["keep", "drop"], "relabel")
    lines = rows[["id", "sha256"]].assign(
        decision=action, label=np.where(action == "relabel", known, "")
    )
    lines.to_csv(path, index=False)


def rounds() -> None:
    """Half of the numerals have no verdict. The reviewer passes over those, and none is counted."""
    verdict, label = column(load("roman"), "verdict"), column(load("roman"), "label")
    sets = {
        "cifar10n": ("aggre", column(load("cifar10n"), "truth"), np.ones(10_000, bool)),
        "roman": (
            "label",
            np.where(verdict == "good", label, ""),
            np.isin(verdict, ["good", "wrong", "junk"]),
        ),
    }

    def row(name: str) -> list[object]:
        labels, truth, judged = sets[name]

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
            scan(path_of(name), out, label_column=labels)
            warm = scan(path_of(name), out, label_column=labels).summary["seconds"]
            unreviewed = left(out)
            answer(out / "decisions.csv", worst(out, 500), truth)
            once, rescorer, seen, times = left(out), Rescorer(out, open_report(out)), [], []
            rescorer.warm_up()
            for _ in range(5):
                seen.append(worst(out, 100))
                answer(out / "decisions.csv", pd.concat(seen), truth)
                start = time.monotonic()
                rescorer.rescore()
                times.append(time.monotonic() - start)
            return [name, unreviewed, once, left(out), f"{np.median(times):.1f}", f"{warm:.1f}"]

    header = ("Set", "No review", "The top 500", "Five rounds of 100", "Rescore, s", "Warm scan, s")
    print_table("Wrong or junk rows left in the export", header, map(row, sets))


def audit() -> None:
    table = load("cifar10n")
    truth = column(table, "truth")
    labellings = {name: column(table, name) for name in ("aggre", "worst")}
    labellings["1% planted"] = corrupt(truth, 0.01, "random")

    def row(name: str) -> list[object]:
        wrong, found = labellings[name] != truth, []
        with scratch() as out:
            data = save(out / "set.parquet", table, label=labellings[name])
            frame = scan(data, out).to_pandas()
            left = wrong[default_export(open_report(out), {}).weights > 0].mean()
            for seed in range(200):
                (out / "audit.csv").unlink(missing_ok=True)
                run_audit(out, AuditConfig(seed=seed), SILENT)
                drawn = pd.read_csv(out / "audit.csv", dtype=str).id
                answer(out / "audit.csv", frame[frame.id.isin(drawn)], truth)
                found.append(run_audit(out, AuditConfig(), SILENT))
        runs, errors = (
            pd.DataFrame(found),
            np.random.default_rng(0).binomial(200, wrong.mean(), 2000),
        )
        uniform = np.diff(beta.interval(0.95, errors + 0.5, 200.5 - errors), axis=0).mean()
        return [
            *(name, f"{wrong.mean():.1%}", f"{runs.error_rate.mean():.1%}"),
            float(np.mean((runs.low <= wrong.mean()) & (wrong.mean() <= runs.high))),
            *(float((runs.high - runs.low).mean()), float(uniform), f"{left:.2%}"),
            float(np.mean((runs.remaining_low <= left) & (left <= runs.remaining_high))),
        ]

    header = ("Labels", "True rate", "Mean estimate", "Coverage", "Width", "A uniform sample's")
    print_table("200 audits of 200 rows", (*header, "Left", "Coverage"), map(row, labellings))


def page(count: int = 200_000) -> None:
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 10, count)
    with scratch() as out, sync_playwright() as playwright:
        np.save(
            out / "f.npy", (np.eye(10, 16)[truth] + 0.2 * rng.normal(size=(count, 16))).astype("f4")
        )
        pq.write_table(pa.table({"label": corrupt(truth, 0.1, "random")}), out / "set.parquet")
        scan(out / "set.parquet", out, embeddings=out / "f.npy")
        start, command = time.monotonic(), [Path(sys.executable).with_name("ilfb"), "review", out]
        with subprocess.Popen(
            [*command, "--no-browser"], stdout=subprocess.PIPE, text=True
        ) as server:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            rows = [["Start the server", time.monotonic() - start]]
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            for title, act, result in (
                ("Open the page", lambda: tab.goto(address), ".card"),
                ("Show every row", lambda: tab.click("[value=all]"), "[data-view=all]"),
                (
                    "Filter by class",
                    lambda: tab.select_option("#class", "3"),
                    "#note:has-text('found')",
                ),
                ("Decide", lambda: tab.click(".card [value=drop]"), "[data-decision=drop]"),
                ("Search by name", lambda: tab.fill("#search", "x"), "#note:has-text('Nothing')"),
            ):
                start = time.monotonic()
                act()
                tab.wait_for_selector(result)
                rows.append([title, time.monotonic() - start])
            server.kill()
    print_table(f"The served page, with {count:,} rows", ("", "Seconds"), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("rounds", "audit", "page"):
        {"rounds": rounds, "audit": audit, "page": page}[part]()
