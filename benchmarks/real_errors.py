"""Roman numerals and pets, whose real errors people listed. benchmarks/accuracy.py runs this."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from cases import Case, findings, theirs
from cleanlab_lite import scan
from cleanlab_lite.commands.export import run_export
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import CleaningConfig, ExportConfig
from sets import Found, column, f1, load, path_of, print_table, scratch


def rows(seeds: int) -> None:
    table = load("roman")
    verdict, given = column(table, "verdict"), column(table, "label")
    good, bad = verdict == "good", np.isin(verdict, ["wrong", "junk"])
    judged = good | bad

    def measure(found: Found) -> list[float]:
        ap = average_precision_score(bad[judged], -found.trust[judged])
        return [ap, f1(found.flagged[judged], bad[judged]), found.flagged[good].mean()]

    def own(seed: int) -> list[float]:
        with scratch() as folder:
            result = scan(path_of("roman"), folder / "out", seed=seed)
            config = ExportConfig(folder / "clean.parquet")
            run_export(folder / "out", config, CleaningConfig(on_suspect="relabel"), SILENT)
            changes = pd.read_csv(folder / "clean-changes.csv", dtype=str)
        relabelled = result.to_pandas().id.isin(changes.id[changes.change == "relabelled"])
        print(f"Seed {seed}:", result.summary["reliability"], result.summary["views"])
        return [*measure(findings(result)), relabelled[good].mean()]

    *figures, relabelled = np.mean([own(seed) for seed in range(seeds)], axis=0)
    lines = []
    for name, tries in theirs(Case("roman", table, given, given), seeds).items():
        means = (np.mean([*map(measure, each)], axis=0) for each in tries)
        ap, score, flagged = max(means, key=lambda each: each[1])
        lines.append([name, ap, score, f"{flagged:.1%}", ""])
    lines.append(["ilfb", *figures[:2], f"{figures[2]:.1%}", f"{relabelled:.1%}"])
    header = ("", "AP", "F1", "Good labels flagged", "Good labels relabelled")
    print_table("Roman numerals that people judged wrong or junk", header, lines)
    _pets()


def _pets() -> None:
    table = load("pets")
    bad, given = column(table, "wrong"), column(table, "label")
    with scratch() as out:
        tries = {"ilfb": [[findings(scan(path_of("pets"), out, label_column="label"))]]}
    lines = []
    for name, each in (theirs(Case("pets", table, given, given), 1) | tries).items():
        best = max((found for [found] in each), key=lambda found: f1(found.flagged, bad))
        lines.append([name, average_precision_score(bad, -best.trust), f1(best.flagged, bad)])
    print_table("Pets that people listed as wrong, as both or as neither", ("", "AP", "F1"), lines)
