"""The last step of `scan` and `gan`: build the report, and write its files."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from cleanlab_lite import ranks
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.stamps import file_stamp
from cleanlab_lite.issues import ScanData, find_issues
from cleanlab_lite.pipeline import name_scoring
from cleanlab_lite.pipeline.prepared import BackboneData, PreparedData
from cleanlab_lite.pipeline.rescan import CarriedDecisions
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.freshness import annotations_hash
from cleanlab_lite.report.page.offline import render_offline
from cleanlab_lite.report.page.views import PageData
from cleanlab_lite.report.schema import SCORE_COLUMNS, Report, places_from
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.report.write import write_report
from cleanlab_lite.selection.scores import METHOD_VERSIONS, SampleScores
from cleanlab_lite.storage import PAGE, REPORT, SUSPECTS
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints


def publish(
    command: str,
    run: Run,
    data: PreparedData,
    decided: CarriedDecisions,
    scores: SampleScores,
    before_decisions: SampleScores | None,
    settings: dict[str, Any],
    files: Mapping[str, bytes] = {},
) -> Result:
    """`files` are further outputs by name. The page shows those that are PNGs.

    `before_decisions` is None if there are no decisions, or if it would take another network.
    """
    index, out, decisions = data.index, run.out, decided.matched.decisions
    issues = find_issues(ScanData(index, scores, decisions))
    settings = data.record(run) | settings
    settings |= {"threshold": scores.threshold, "method_version": METHOD_VERSIONS[command]}
    settings |= {} if name_scoring.VIEW in scores.views else {"text_model": None}
    settings |= {} if index.images else {"features_only": True}
    table = build_table(index, scores, issues, command == "scan", decisions)
    source = {
        "stamp": file_stamp(run.source.data),
        "places": places_from(out, settings),
        "history": asdict(decided.history),
        "annotations": annotations_hash(index.samples, index.hashes if index.images else None),
    }
    report = Report(
        table, command, settings, scores.reliability, run.options(), scores.noise_range, source
    )
    if before_decisions:
        own = _score_columns(index, before_decisions, command == "scan")
        report = report.with_columns({"before_decisions": own})
    summary = summarise(report, index, scores)
    summary["warnings"] += data.all_warnings + decided.matched.warnings
    embedded = data.extractor.embedded if isinstance(data, BackboneData) else 0
    summary["embedded"] = sum(ranks.all_gather(embedded))
    if ranks.rank():
        return Result(out, summary, report.table)
    grids = [content for name, content in files.items() if name.endswith(".png")]
    shown = PageData(report.shared, decisions, issues)
    page = render_offline(shown, report.redactor, summary, index.images, run.progress, grids)
    summary["seconds"] = run.seconds
    with decided.store.replacing_files([REPORT, SUSPECTS], decided.given):
        write_report(out, report, summary, {**files, PAGE: page})
    clear_checkpoints(out)
    return Result(out, summary, report.table)


def _score_columns(index: DatasetIndex, scores: SampleScores, labelled: bool) -> pa.ChunkedArray:
    table = build_table(index, scores, find_issues(ScanData(index, scores)), labelled, {})
    return table.select(SCORE_COLUMNS).to_struct_array()
