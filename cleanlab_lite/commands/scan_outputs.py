"""Render a scan's page, and write it with the report's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cleanlab_lite.decisions.reopen import CarriedDecisions
from cleanlab_lite.formats.registry import default_holds_unlabeled
from cleanlab_lite.images.images import Images
from cleanlab_lite.page.data import PageData
from cleanlab_lite.page.offline import render_offline
from cleanlab_lite.page.tabs import IssueScores
from cleanlab_lite.report.features import FeatureFile
from cleanlab_lite.report.markdown import render_markdown
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import write_report
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.storage import MARKDOWN, PAGE, REPORT, SUSPECTS


@dataclass(frozen=True)
class ScanOutputs:
    """`files` are the scorer's further outputs, by name. The page shows those that are PNGs."""

    samples: Samples
    images: Images | None
    decided: CarriedDecisions
    report: Report
    summary: dict[str, Any]
    issue_scores: IssueScores
    files: dict[str, bytes]
    features: FeatureFile | None = None

    def write(self, run: Run, given: Sequence[Path] | None) -> None:
        report, summary, decisions = self.report, self.summary, self.decided.matched.decisions
        grids = [content for name, content in self.files.items() if name.endswith(".png")]
        keeps_unlabeled = default_holds_unlabeled(self.samples, self.images is not None)
        shown = PageData(report.shared, decisions, keeps_unlabeled, self.issue_scores)
        page = render_offline(shown, report.redactor, summary, self.images, run.progress, grids)
        summary["seconds"] = run.seconds
        texts = {PAGE: page, MARKDOWN: render_markdown(report, summary)}
        with self.decided.store.replacing_files([REPORT, SUSPECTS], given):
            write_report(run.out, report, summary, self.files | texts, self.features)
