"""The last step of `scan` and `gan`: from a verdict to the files of a report."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite.progress import Progress
from cleanlab_lite.report.page.render import Cluster, render_page
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import summarise
from cleanlab_lite.report.table import build_table
from cleanlab_lite.report.write import write_report
from cleanlab_lite.selection.verdict import METHOD_VERSION, Verdict
from cleanlab_lite.storage import PAGE
from cleanlab_lite.vision import ranks
from cleanlab_lite.vision.checkpoints import clear_checkpoints
from cleanlab_lite.workflows.look import Look
from cleanlab_lite.workflows.result import Result


def publish(
    command: str,
    look: Look,
    verdict: Verdict,
    settings: dict[str, Any],
    out: Path,
    started: float,
    progress: Progress,
    clusters: Sequence[Cluster] = (),
    files: Mapping[str, bytes] = {},
) -> Result:
    """`files` are further outputs by name. The page shows those that are PNGs."""
    survey = look.survey
    settings = settings | {"threshold": verdict.threshold, "method_version": METHOD_VERSION}
    report = Report(build_table(survey, verdict, labelled=command == "scan"), command, settings)
    summary = summarise(report, survey.samples, verdict)
    summary["warnings"] += look.warnings
    summary["embedded"] = sum(ranks.gather(look.embedder.embedded if look.embedder else 0))
    if ranks.rank():
        return Result(out, summary, report.table)
    grids = [content for name, content in files.items() if name.endswith(".png")]
    page = render_page(report, summary, survey.images, progress, clusters, grids)
    summary["seconds"] = round(time.monotonic() - started, 2)
    write_report(out, report, summary, {**files, PAGE: page})
    clear_checkpoints(out)
    return Result(out, summary, report.table)
