"""One scan as it is being reviewed: its rows, its decisions, and what they add up to."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from jinja2 import UndefinedError

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.audit.design import data_fingerprint, load_design
from cleanlab_lite.report.decisions.files import read_lines
from cleanlab_lite.report.decisions.matching import as_lines
from cleanlab_lite.report.decisions.rows import Rows
from cleanlab_lite.report.open_findings import mark
from cleanlab_lite.report.page.pictures import Pictures
from cleanlab_lite.report.page.render import render_page
from cleanlab_lite.report.page.views import PageData, View
from cleanlab_lite.report.schema import load_report
from cleanlab_lite.server.store import DecisionStore, stamp
from cleanlab_lite.storage import AUDIT, GRID, REPORT, SUMMARY

_SETS_PER_PAGE = 60
_MAX_PER_SET = 100
_BLIND: dict[str, Any] = dict.fromkeys(
    ("inlier_prob", "detail", "suggested_label", "suggested_labels", "suggested_prob")
)
_BLIND |= {"suspect": False, "issues": [], "exported": True, "blind": True}


def scan_stamp(out: Path) -> str:
    """Changes with each new scan, and each new audit sample."""
    return str([stamp(out / name) for name in (REPORT, SUMMARY, AUDIT)])


class Review:
    def __init__(self, out: Path) -> None:
        self.out, self.stamp, self.report = out, scan_stamp(out), load_report(out)
        self.store, self.pictures = DecisionStore(out, self.report), Pictures(out, self.report)
        self.data = PageData(self.report)
        self._views = {view.name: view for view in (*self._audit_view(), *self.data.views)}
        self.page = self._render()
        self.status()  # Its slow parts are then done before the page first asks.

    def query(self, asked: Mapping[str, str]) -> dict[str, Any]:
        """The sets of cards in a view that pass the filters, from set number `after` on."""
        view, report = self._views[asked["view"]], self.report
        decided, passes = mark(self.store.read().decisions, len(report)), np.ones(len(report), bool)
        if text := asked.get("text"):
            passes &= _true(pc.match_substring(report.table["id"], text, ignore_case=True))
        for column in ("label", "suggested_label"):
            if asked.get(column) and report.multi_label:
                passes &= [asked[column] in report.names_in(each) for each in report.texts(column)]
            elif asked.get(column) and (column == "label" or view.name != "audit"):
                passes &= _true(pc.equal(report.table[column], asked[column]))
        if asked.get("cluster"):
            passes &= report.numbers("cluster") == int(asked["cluster"])
        passes &= {"decided": decided, "undecided": ~decided}.get(asked.get("state", ""), True)
        wanted = np.unique(view.sets[passes[view.rows]])
        later = wanted[wanted >= int(asked.get("after", 0))]
        sets = view.split(np.flatnonzero(np.isin(view.sets, later[:_SETS_PER_PAGE])))
        return {
            "sets": [self._cards(rows[:_MAX_PER_SET], view.name == "audit") for rows in sets],
            "total": len(wanted),
            "next": int(later[_SETS_PER_PAGE]) if len(later) > _SETS_PER_PAGE else None,
        }

    def status(self) -> dict[str, Any]:
        decisions, count = self.store.read().decisions, len(self.report)
        decided, suspects = mark(decisions, count), self.report.suspects()
        approved = mark((row for row, each in decisions.items() if each.action != "drop"), count)
        kept = np.where(decided, approved, ~suspects)
        audit = self._views.get("audit")
        return {
            "scan": self.stamp,
            "version": self.store.version,
            "open": int(np.sum(suspects & ~decided)),
            "written": int(np.where(decided, approved, self.data.exported).sum()),
            "kept": {number: int(kept[rows].sum()) for number, rows in self.data.clusters.items()},
            "audit": int(np.sum(~decided[audit.rows])) if audit else None,
        }

    def lines(self) -> list[dict[str, str]]:
        return [line._asdict() for line in as_lines(self.report, self.store.read().decisions)]

    def _cards(self, rows: list[int], blind: bool) -> list[dict[str, Any]]:
        cards = self.data.cards(rows)
        if len(rows) > 1:
            return [
                card | self.pictures.describe(card["row"]) | self.data.siblings(card["row"])
                for card in cards
            ]
        return [card | _BLIND for card in cards] if blind else cards

    def _audit_view(self) -> list[View]:
        """The sample in its random order, less the rows that were judged in its file."""
        design = load_design(self.out)
        if design is None or design.data != data_fingerprint(self.report):
            return []
        find, lines = Rows.of(self.report).find, read_lines(self.out / AUDIT)
        judged = [row for line in lines if line.decision for row in find(line)[0]]
        rows = np.array(design.sample)[~np.isin(design.sample, judged)]
        return [View.of("audit", "Audit", rows)] if len(rows) else []

    def _render(self) -> bytes:
        views = [view.outline for view in self._views.values()]
        data = self.data.outline() | {"views": views, "typical": list(self.data.typical.items())}
        data |= {"scan": self.stamp, "has_pictures": self.report.saw_images}
        notes = [*self.store.read().warnings, *filter(None, [self.pictures.problem()])]
        try:
            summary = json.loads((self.out / SUMMARY).read_bytes())
            summary["warnings"] = list(dict.fromkeys(summary["warnings"] + notes))
            grids = (self.out / GRID.format(number) for number in range(len(summary["rounds"])))
            pngs = [path.read_bytes() for path in grids if path.is_file()]
            return render_page(self.report, {"reliability": None} | summary, data, True, pngs)
        except (OSError, LookupError, TypeError, UndefinedError, ValueError) as error:
            raise InputError(
                f"{self.out / SUMMARY} is missing or damaged ({error}). Run the scan again."
            ) from error


def _true(values: Any) -> Mask:
    return values.fill_null(False).to_numpy()
