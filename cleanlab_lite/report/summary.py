"""summary.json, and writing it together with a scan's other files."""

import platform
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.report.features import FeatureFile
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.set_issues import as_records
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.storage import (
    FEATURES,
    GAN_FILES,
    REPORT,
    SUMMARY,
    SUSPECTS,
    own_files,
    staged,
    write_json,
)
from cleanlab_lite.text import plural

_FORMAT_VERSION = 1
_MAX_CONFUSIONS = 100
_SUSPECT_COLUMNS = (
    *("id", "label", "suggested_label", "inlier_prob", "suggested_prob", "loss", "split"),
    *("issues", "detail", "sha256"),
)
_TO_FILL_IN = {"decision": "", "new_label": ""}


def summarise(report: Report, index: DatasetIndex, scores: SampleScores) -> dict[str, Any]:
    samples, status = index.samples, Counter(report.without_proposals().texts("status"))
    issues = Counter(issue for issues in report.texts("issues") for issue in issues)
    suspects = int(report.open_suspects.sum())
    unscored = index.readable.rows[list(scores.unscored_reasons)]
    return {
        "format_version": _FORMAT_VERSION,
        "command": report.task.command,
        "task": report.task.name,
        "samples": len(report),
        **({"pictures": len(index.whole.samples)} if index.whole else {}),
        "scored": status["ok"],
        "label_not_scored": int(report.with_status("ok")[unscored].sum()),
        **{name: status[name] for name in ("unreadable", "missing", "unlabeled")},
        "ignored": samples.ignored.total(),
        "ignored_kinds": dict(sorted((+samples.ignored).items())),
        "suspects": suspects,
        "suspect_rate": suspects / max(status["ok"], 1),
        "decided": int(report.decided.sum()),
        "changes": report.changes,
        "noise_rate": scores.noise_rate,
        **report.noise_bounds,
        "reliability": scores.reliability,
        "set_issues": as_records(report.set_issues),
        "held_out": report.held_out_splits,
        "views": scores.views,
        "classes": {name: report.class_sizes[name] for name in sorted(report.classes)},
        **({"suggestions": _count_suggestions(report)} if report.has_first_labels else {}),
        "shorter_sides": _shorter_sides(index.whole or index),
        "issues": {kind.name: issues[kind.name] for kind in report.task.issue_kinds},
        "confusions": [
            {"label": label, "suggested_label": suggested, "count": count}
            for (label, suggested), count in confusions(report).most_common(_MAX_CONFUSIONS)
        ],
        **scores.details,
        "rounds": [asdict(record) for record in scores.rounds],
        "warnings": samples.warnings + scores.warnings,
        "settings": report.settings,
        "versions": versions(),
    }


def _count_suggestions(report: Report) -> dict[str, dict[str, int]]:
    """By class: how many of the undecided unlabeled rows it is suggested for, surely or not."""
    waiting = report.with_status("unlabeled") & ~report.decided & ~report.with_issue("outlier")
    counts = {name: {"sure": 0, "unsure": 0} for name in sorted(report.classes)}
    is_sure, suggested = report.sure_suggestions, report.texts("suggested_label")
    for row in np.flatnonzero(waiting).tolist():
        own = counts.setdefault(suggested[row], {"sure": 0, "unsure": 0})
        own["sure" if is_sure[row] else "unsure"] += 1
    return counts


def describe_suggestions(summary: Mapping[str, Any]) -> str:
    """Empty unless the set is mostly unlabeled."""
    if (counts := summary.get("suggestions")) is None:
        return ""
    sure, unsure = (sum(each[key] for each in counts.values()) for key in ("sure", "unsure"))
    return (
        f"Of {plural(summary['unlabeled'], 'unlabeled image')}, {sure:,} have a sure suggestion, "
        f"and {unsure:,} an unsure one."
    )


def _shorter_sides(index: DatasetIndex) -> list[int] | None:
    """The least, the three quartiles and the greatest of the images' shorter sides, in pixels."""
    if index.images is None:
        return None
    stats, rows = index.images.stats(), index.readable.rows
    sides = np.sqrt(stats["area"][rows] * stats["squareness"][rows])
    return np.percentile(sides, [0, 25, 50, 75, 100]).round().astype(int).tolist()


def describe_captions(summary: Mapping[str, Any]) -> str:
    """Empty if the scan found none."""
    if not (found := summary.get("captions", {}).get("found")):
        return ""
    checked, wrong = summary["captions"]["checked"], summary["issues"]["caption"]
    verdict = f"{checked:,} checked, of which {wrong:,} seem wrong" if checked else "none checked"
    reason = " Only English sentences are judged, and not vague ones or one caption for all."
    return f"Captions: {found:,} found, and {verdict}.{reason if checked < 0.9 * found else ''}"


def confused_rows(report: Report) -> dict[tuple[str, str], list[int]]:
    """The suspects by their label and their suggested label, in the order of those."""
    if not report.task.has_confusions:
        return {}
    labels, suggested = report.texts("label"), report.texts("suggested_label")
    found = defaultdict[tuple[str, str], list[int]](list)
    for row in np.flatnonzero(report.suspects() & report.with_issue("label")).tolist():
        if suggested[row] not in (None, labels[row]):
            found[labels[row], suggested[row]].append(row)
    return dict(sorted(found.items()))


def confusions(report: Report) -> Counter[tuple[str, str]]:
    return Counter({pair: len(rows) for pair, rows in confused_rows(report).items()})


def versions() -> dict[str, str]:
    packages = ("cleanlab-lite", "torch", "timm", "pillow")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def write_report(
    out: Path,
    report: Report,
    summary: dict[str, Any],
    files: dict[str, bytes],
    features: FeatureFile | None,
) -> None:
    """`files` are the page, and whatever else the command made, by name.

    Without `features`, the stored ones stay if they are the report's.
    """
    suspects = report.table.take(report.worst_first(report.open_suspects)).select(_SUSPECT_COLUMNS)
    lines = ([*map(_cell, (row | _TO_FILL_IN).values())] for row in suspects.to_pylist())
    # These are from an earlier run, and would pass for this one's.
    stale = own_files(out).intersection(p.name for name in GAN_FILES for p in out.glob(name))
    if not report.source["features"]:
        stale.add(FEATURES)
    with staged(out) as stage:
        if features:
            features.save(stage / FEATURES)
        report.save(stage / REPORT)
        write_csv(stage / SUSPECTS, [*_SUSPECT_COLUMNS, *_TO_FILL_IN], lines, encoding="utf-8-sig")
        for name, content in files.items():
            (stage / name).write_bytes(content)
        write_json(stage / SUMMARY, summary)
    for name in stale - files.keys():
        (out / name).unlink(missing_ok=True)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.6g}")
    return " ".join(value) if isinstance(value, list) else value
