"""One scan as it is being reviewed: its rows, its decisions, and what they add up to."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
import pyarrow.compute as pc
from jinja2 import UndefinedError

from cleanlab_lite.audit.design import data_fingerprint, load_design
from cleanlab_lite.decisions.decision import Decisions, actions_of
from cleanlab_lite.decisions.matching import Matched, as_line
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.decisions.withdrawal import withdrawn_rows, without_withdrawn
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.page.previews import Previews
from cleanlab_lite.page.render import render_page
from cleanlab_lite.page.tabs import PageData, Tab
from cleanlab_lite.report.schema import SUGGESTION_COLUMNS
from cleanlab_lite.storage import AUDIT_DESIGN, GRID, REPORT, SUMMARY
from cleanlab_lite.tasks import open_report

_SETS_PER_PAGE = 60
_MAX_PER_SET = 100
_BLIND: dict[str, Any] = dict.fromkeys(("inlier_prob", "detail", *SUGGESTION_COLUMNS))
_BLIND |= {"suspect": False, "issues": [], "exported": True, "blind": True}


def scan_stamp(out: Path) -> str:
    """Changes with each new scan, and each new audit sample."""
    return str([file_stamp(out / name) for name in (REPORT, SUMMARY, AUDIT_DESIGN)])


class Review:
    def __init__(self, out: Path) -> None:
        self.out, self.stamp, self.report = out, scan_stamp(out), open_report(out)
        self.store, self.previews = DecisionStore.of(out, self.report), Previews(out, self.report)
        self._lock, self._version, self._matched = RLock(), "", Matched()
        self._withdrawn: list[int] | None = None
        self._tabs: dict[str, Tab] = {}
        # The slow parts of these two are then done before the page first asks.
        self.store.rows.find(Line())
        self.status()

    def decisions(self) -> Decisions:
        """The files are read again if anything has written to them."""
        with self._lock:
            if (version := self.store.version) != self._version:
                self._take(self.store.update(), version)
            return self._matched.decisions

    def decide(self, lines: Sequence[Line]) -> None:
        with self._lock:
            self._take(self.store.put(lines), self.store.version)

    def _take(self, matched: Matched, version: str) -> None:
        """The lists of rows change only if a decision that the scan used has been withdrawn."""
        self._matched, self._version = matched, version
        if (withdrawn := withdrawn_rows(self.report, matched.decisions)) != self._withdrawn:
            report = without_withdrawn(self.report, matched.decisions)[0]
            decided = report.texts("decision")
            used = {row: each for row, each in matched.decisions.items() if decided[row]}
            self.data, self._withdrawn = PageData(report, used), withdrawn
            tabs = (*self._audit_tab(), *self.data.tabs)
            self._tabs |= {tab.name: tab for tab in tabs}  # An open page may ask for any.
            self.page = self._render(tabs)

    def query(self, asked: Mapping[str, str]) -> dict[str, Any]:
        """The sets of cards in a tab that pass the filters, from set number `after` on."""
        decisions = self.decisions()
        tab, report = self._tabs[asked["view"]], self.data.report
        decided, passes = mark(decisions, len(report)), np.ones(len(report), bool)
        if text := asked.get("text"):
            passes &= pc.match_substring(report.table["id"], text, ignore_case=True).to_numpy()
        for column in ("label", "suggested_label"):
            if asked.get(column) and (column == "label" or tab.name != "audit"):
                passes &= report.with_class(column, asked[column])
        if asked.get("cluster"):
            passes &= report.numbers("cluster") == int(asked["cluster"])
        passes &= {"decided": decided, "undecided": ~decided}.get(asked.get("state", ""), True)
        wanted = np.unique(tab.sets[passes[tab.rows]])
        later = wanted[wanted >= int(asked.get("after", 0))]
        sets = tab.split(np.flatnonzero(np.isin(tab.sets, later[:_SETS_PER_PAGE])))
        return {
            "sets": [self._cards(rows[:_MAX_PER_SET], tab.name == "audit") for rows in sets],
            "total": len(wanted),
            "next": int(later[_SETS_PER_PAGE]) if len(later) > _SETS_PER_PAGE else None,
        }

    def status(self) -> dict[str, Any]:
        decisions, count = self.decisions(), len(self.report)
        decided, suspects = mark(decisions, count), self.data.report.suspects()
        actions = actions_of(decisions).items()
        approved = mark((row for row, action in actions if action != "drop"), count)
        confirmed = mark((row for row, action in actions if action == "confirm"), count)
        kept = np.where(decided, approved, ~suspects)
        overruled = decided & (suspects | ~confirmed)
        audit = self._tabs.get("audit")
        return {
            "scan": self.stamp,
            "version": self._version,
            "open": int(np.sum(suspects & ~decided)),
            "written": int(np.where(overruled, approved, self.data.exported).sum()),
            "kept": {number: int(kept[rows].sum()) for number, rows in self.data.clusters.items()},
            "audit": int(np.sum(~decided[audit.rows])) if audit else None,
        }

    def lines(self) -> list[dict[str, str]]:
        return [as_line(self.store.rows, *each)._asdict() for each in self.decisions().items()]

    def _cards(self, rows: list[int], blind: bool) -> list[dict[str, Any]]:
        cards = self.data.cards(rows)
        if len(rows) > 1:
            return [
                card | self.previews.describe(card["row"]) | self.data.siblings(card["row"])
                for card in cards
            ]
        return [card | _BLIND for card in cards] if blind else cards

    def _audit_tab(self) -> list[Tab]:
        """The sample, in its random order."""
        design = load_design(self.out)
        if design is None or design.data != data_fingerprint(self.report):
            return []
        return [Tab.of("audit", "Audit", np.array(design.sample))]

    def _render(self, tabs: Sequence[Tab]) -> bytes:
        outlines = [tab.outline for tab in tabs]
        data = self.data.outline() | {"views": outlines, "typical": list(self.data.typical.items())}
        data |= {"scan": self.stamp, "has_pictures": self.report.saw_images}
        notes = [*self._matched.warnings, *filter(None, [self.previews.problem()])]
        try:
            summary = json.loads((self.out / SUMMARY).read_bytes())
            summary["warnings"] = list(dict.fromkeys(summary["warnings"] + notes))
            grids = (self.out / GRID.format(number) for number in range(len(summary["rounds"])))
            pngs = [path.read_bytes() for path in grids if path.is_file()]
            return render_page(self.data.report, {"reliability": None} | summary, data, True, pngs)
        except (OSError, LookupError, TypeError, UndefinedError, ValueError) as error:
            raise InputError(
                f"{self.out / SUMMARY} is missing or damaged ({error}). Run the scan again."
            ) from error
