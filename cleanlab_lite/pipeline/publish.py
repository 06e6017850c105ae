"""The last step of `scan` and `gan`: build the report, and write its files."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cleanlab_lite import ranks
from cleanlab_lite.errors import InputError
from cleanlab_lite.issues import ScanData, find_issues
from cleanlab_lite.pipeline import name_scoring
from cleanlab_lite.pipeline.prepared import BackboneData, PreparedData
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.decisions.matching import DecisionFiles, Matched
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.page.offline import render_offline
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.report.write import write_report
from cleanlab_lite.selection.scores import METHOD_VERSIONS, SampleScores
from cleanlab_lite.storage import PAGE
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints


def match_decisions(files: DecisionFiles, data: PreparedData, run: Run) -> Matched:
    """An earlier report in the output folder tells what the lines that give only an id meant."""
    earlier, samples = None, data.index.samples
    if files.lines:
        with suppress(InputError):
            earlier = load_report(run.out)
    return files.match(
        Rows(samples.ids, data.index.hashes, samples.labels, earlier, samples.multi_label)
    )


def publish(
    command: str,
    run: Run,
    data: PreparedData,
    scores: SampleScores,
    matched: Matched,
    settings: dict[str, Any],
    files: Mapping[str, bytes] = {},
) -> Result:
    """`files` are further outputs by name. The page shows those that are PNGs."""
    index, out, decisions = data.index, run.out, matched.decisions
    issues = find_issues(ScanData(index, scores, decisions))
    settings = data.record(run) | settings
    settings |= {"threshold": scores.threshold, "method_version": METHOD_VERSIONS[command]}
    settings |= {} if name_scoring.VIEW in scores.views else {"text_model": None}
    settings |= {} if index.images else {"features_only": True}
    table = build_table(index, scores, issues, command == "scan", decisions)
    report = Report(table, command, settings, scores.reliability, run.options(), scores.noise_range)
    summary = summarise(report, index, scores)
    summary["warnings"] += data.all_warnings + matched.warnings
    embedded = data.extractor.embedded if isinstance(data, BackboneData) else 0
    summary["embedded"] = sum(ranks.all_gather(embedded))
    if ranks.rank():
        return Result(out, summary, report.table)
    grids = [content for name, content in files.items() if name.endswith(".png")]
    page = render_offline(report, issues, summary, index.images, run.progress, grids)
    summary["seconds"] = run.seconds
    write_report(out, report, summary, {**files, PAGE: page})
    clear_checkpoints(out)
    return Result(out, summary, report.table)
