"""The last step of `scan` and `gan`: build the report, and write its files."""

from collections.abc import Mapping, Sequence
from typing import Any

from cleanlab_lite.issues import ScanData, find_issues
from cleanlab_lite.pipeline.prepare import BackboneData, PreparedData
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.page.render import Cluster, render_page
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.report.write import write_report
from cleanlab_lite.selection.scores import METHOD_VERSIONS, SampleScores
from cleanlab_lite.storage import PAGE
from cleanlab_lite.vision import distributed
from cleanlab_lite.vision.training.checkpoints import clear_checkpoints


def publish(
    command: str,
    run: Run,
    data: PreparedData,
    scores: SampleScores,
    settings: dict[str, Any],
    clusters: Sequence[Cluster] = (),
    files: Mapping[str, bytes] = {},
) -> Result:
    """`files` are further outputs by name. The page shows those that are PNGs."""
    index, out = data.index, run.out
    version = METHOD_VERSIONS[command]
    issues = find_issues(ScanData(index, scores))
    settings = data.record(run) | settings
    settings |= {"threshold": scores.threshold, "method_version": version}
    table = build_table(index, scores, issues, labelled=command == "scan")
    report = Report(table, command, settings, scores.reliability)
    summary = summarise(report, index.samples, scores)
    summary["warnings"] += data.warnings
    embedded = data.extractor.embedded if isinstance(data, BackboneData) else 0
    summary["embedded"] = sum(distributed.all_gather(embedded))
    if distributed.rank():
        return Result(out, summary, report.table)
    grids = [content for name, content in files.items() if name.endswith(".png")]
    page = render_page(report, issues, summary, index.images, run.progress, clusters, grids)
    summary["seconds"] = run.seconds
    write_report(out, report, summary, {**files, PAGE: page})
    clear_checkpoints(out)
    return Result(out, summary, report.table)
