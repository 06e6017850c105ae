"""The last step of `scan` and `gan`: build the report, and write its files."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from cleanlab_lite import ranks
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.stamps import file_stamp
from cleanlab_lite.issues import ScanData, find_issues
from cleanlab_lite.pipeline import name_scoring
from cleanlab_lite.pipeline.prepared import BackboneData, PreparedData
from cleanlab_lite.pipeline.rescan import open_decisions
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.decisions.matching import Matched
from cleanlab_lite.report.decisions.store import MERGED
from cleanlab_lite.report.freshness import annotations_hash
from cleanlab_lite.report.page.offline import render_offline
from cleanlab_lite.report.page.views import PageData
from cleanlab_lite.report.schema import SCORE_COLUMNS, Report
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.report.write import write_report
from cleanlab_lite.selection.scores import METHOD_VERSIONS, SampleScores
from cleanlab_lite.storage import PAGE, REPORT, SUSPECTS
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints


@dataclass(frozen=True)
class Scored:
    """`scores` take the decisions `matched` as true. `given` are the files of --decisions."""

    scores: SampleScores
    matched: Matched
    given: Sequence[Path] | None
    before_decisions: SampleScores | None
    """None if there are no decisions, or if these would take the training of another network."""


def publish(
    command: str,
    run: Run,
    data: PreparedData,
    scored: Scored,
    settings: dict[str, Any],
    files: Mapping[str, bytes] = {},
) -> Result:
    """`files` are further outputs by name. The page shows those that are PNGs."""
    index, out, scores, decisions = data.index, run.out, scored.scores, scored.matched.decisions
    issues = find_issues(ScanData(index, scores, decisions))
    settings = data.record(run) | settings
    settings |= {"threshold": scores.threshold, "method_version": METHOD_VERSIONS[command]}
    settings |= {} if name_scoring.VIEW in scores.views else {"text_model": None}
    settings |= {} if index.images else {"features_only": True}
    table = build_table(index, scores, issues, command == "scan", decisions)
    source = {
        "stamp": file_stamp(run.source.data),
        "annotations": annotations_hash(index.samples, index.hashes if index.images else None),
    }
    report = Report(
        table, command, settings, scores.reliability, run.options(), scores.noise_range, source
    )
    if scored.before_decisions:
        own = _score_columns(index, scored.before_decisions, command == "scan")
        report = report.with_columns({"before_decisions": own})
    summary = summarise(report, index, scores)
    summary["warnings"] += data.all_warnings + scored.matched.warnings
    embedded = data.extractor.embedded if isinstance(data, BackboneData) else 0
    summary["embedded"] = sum(ranks.all_gather(embedded))
    if ranks.rank():
        return Result(out, summary, report.table)
    grids = [content for name, content in files.items() if name.endswith(".png")]
    shown = PageData(report.shared, decisions, issues)
    page = render_offline(shown, report.redactor, summary, index.images, run.progress, grids)
    summary["seconds"] = run.seconds
    store = open_decisions(index, run, scored.given)  # People may have decided meanwhile.
    with store.replacing_files([REPORT, SUSPECTS], scored.given) if store else nullcontext():
        write_report(out, report, summary, {**files, PAGE: page})
    if store is None:
        (out / MERGED).unlink(missing_ok=True)
    clear_checkpoints(out)
    return Result(out, summary, report.table)


def _score_columns(index: DatasetIndex, scores: SampleScores, labelled: bool) -> pa.ChunkedArray:
    table = build_table(index, scores, find_issues(ScanData(index, scores)), labelled, {})
    return table.select(SCORE_COLUMNS).to_struct_array()
