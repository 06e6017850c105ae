"""Repeat a scan with the decisions made so far. The prepared data stays in memory."""

from dataclasses import replace
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING

from cleanlab_lite.errors import InputError
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run

if TYPE_CHECKING:
    from cleanlab_lite.scoring.scorer import Scorer


class Rescorer:
    """Rescores one `report`, and those that it makes from it. torch is loaded on first use."""

    def __init__(self, out: Path, report: Report) -> None:
        self._out, self._report, self._busy = out, report, Lock()
        self._scorer: Scorer | None = None

    def warm_up(self) -> None:
        """Do ahead of time what does not depend on the decisions, unless that trains a network."""
        if self._report.settings["tune"] == "head":
            with self._busy:
                self._prepared().score({})

    def rescore(self) -> None:
        from cleanlab_lite.commands.full_scan import finish_scan

        with self._busy:
            scorer = self._prepared()
            with scorer.run.exclusive():
                finish_scan(scorer, replace(scorer.run, started=monotonic()), None)

    def _prepared(self) -> "Scorer":
        from cleanlab_lite.commands.full_scan import prepare_scan, read_source

        if self._scorer is None:
            run = self._run()
            self._scorer = prepare_scan(read_source(run), run)
        return self._scorer

    def _run(self) -> Run:
        try:
            return Run.from_record(self._out, self._report.settings, self._report.options or {})
        except (KeyError, TypeError):
            raise InputError(
                "This report does not record its scan's options. Run the scan again, with the same "
                "-o. It will use the decisions, and Rescore works from then on."
            ) from None
