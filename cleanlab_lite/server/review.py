"""One scan as it is being reviewed: its rows, its decisions, and what they add up to."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from jinja2 import UndefinedError

from cleanlab_lite.arrays import Mask
from cleanlab_lite.audit.design import Design, data_fingerprint, load_design
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.commands.audit import read_audit
from cleanlab_lite.decisions.editor import Editor
from cleanlab_lite.decisions.matching import Matched, stored_decisions
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.decisions.withdrawal import withdrawn_from, without_withdrawn
from cleanlab_lite.errors import InputError
from cleanlab_lite.exporting.selecting import Selector
from cleanlab_lite.formats.registry import default_holds_unlabeled
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.page.counts import Counts, outcome
from cleanlab_lite.page.data import Card, PageData
from cleanlab_lite.page.previews import Previews
from cleanlab_lite.page.render import render_page
from cleanlab_lite.page.tabs import AUDIT, SELECTION, Tab
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import SUGGESTION_COLUMNS
from cleanlab_lite.server.guard import NotFound, number
from cleanlab_lite.server.search import passing
from cleanlab_lite.settings import Amount
from cleanlab_lite.storage import AUDIT as AUDIT_SAMPLE
from cleanlab_lite.storage import AUDIT_DESIGN, GRID, REPORT, SUMMARY
from cleanlab_lite.tasks import open_report

_SETS_PER_PAGE = 60
_MAX_SETS_PER_PAGE = 1000
_MAX_PER_SET = 100
_FINDINGS = ("inlier_prob", "detail", "votes", "caption_prob", "suggested_box", "loose_prob")
_BLIND: Card = dict.fromkeys((*_FINDINGS, *SUGGESTION_COLUMNS))
"""Hides from an audit's cards all that could sway the verdict."""
_BLIND |= {"suspect": False, "flagged": False, "issues": [], "neighbours": [], "blind": True}


def scan_stamp(out: Path) -> str:
    """Changes with each new scan."""
    return fingerprint([file_stamp(out / name) for name in (REPORT, SUMMARY)])


class Review:
    """Hold `lock` to use `editor`. A rescore gives the review that it replaces as `earlier`."""

    def __init__(self, out: Path, earlier: "Review | None" = None) -> None:
        self.out, self.stamp, self.report = out, scan_stamp(out), open_report(out)
        self.editor, self.lock = Editor(DecisionStore.of(out, self.report)), RLock()
        self.previews, self._stored = Previews(out, self.report), stored_decisions(self.report)
        self._keeps_unlabeled = False
        with suppress(InputError):  # The page then says that the data is out of reach.
            samples = self.previews.samples()
            self._keeps_unlabeled = default_holds_unlabeled(samples, self.report.saw_images)
        self._matched: Matched | None = None
        self._withdrawn: list[int] | None = None
        self._design: tuple[object, Design | None] = (None, None)
        self._audit: tuple[object, object, dict[str, Any]] = (None, None, {})
        self._chosen: tuple[Amount, Tab, list[str]] | None = None
        self._flagged = np.zeros(len(self.report), bool)
        """The suspects that the last rescore added."""
        self._rescored = self._compare(earlier) if earlier else None
        # The slow parts are then done, and any fault is met, before the page first asks.
        self.status([], "")
        self.page()

    def counts(self) -> Counts:
        """For the decisions as they are now. Its slow parts need no lock.

        The lists of rows change only if a decision that the scan used has been withdrawn.
        """
        with self.lock:
            if (matched := self.editor.matched) is not self._matched:
                decisions = matched.decisions
                if (withdrawn := withdrawn_from(self._stored, decisions)) != self._withdrawn:
                    report = without_withdrawn(self.report, decisions)[0]
                    used = {row: decisions[row] for row in self._stored.keys() - withdrawn}
                    self._data = PageData(report, used, self._keeps_unlabeled)
                    self._withdrawn = withdrawn
                self._matched, self._counts = matched, Counts(self._data, decisions)
            return self._counts

    def query(self, asked: Mapping[str, str]) -> dict[str, Any]:
        """The sets of cards in a tab that pass the filters, from set number `after` on."""
        counts = self.counts()
        page, tab = counts.page, self._tab(counts.page, asked.get("view", ""))
        warnings = list[str]()
        if tab.name == SELECTION:
            tab, warnings = self._selection(counts, asked)
        passes = passing(page.unaided, asked) & self._only(asked.get("only", ""))
        if asked.get("state") == "decided":
            passes &= counts.decided
        elif asked.get("state") == "undecided":
            passes &= counts.open_rows.get(tab.name, ~counts.decided)
        shown = np.zeros(page.report.image_numbers.max() + 1, bool)
        shown[page.report.image_numbers[passes]] = True  # One row stands for an image's duplicates.
        hits = shown[page.report.image_numbers[tab.rows]] if tab.grouped else passes[tab.rows]
        wanted = np.unique(tab.sets[hits])
        later = wanted[wanted >= number(asked, "after", 0)]
        limit = min(number(asked, "limit", _SETS_PER_PAGE), _MAX_SETS_PER_PAGE)
        sets = tab.split(np.flatnonzero(np.isin(tab.sets, later[:limit])))
        return {
            "sets": [self._cards(page, rows[:_MAX_PER_SET], tab) for rows in sets],
            "total": len(wanted),
            "warnings": warnings,
            "next": int(later[limit]) if len(later) > limit else None,
        }

    def status(self, rows: Sequence[int], only: str) -> dict[str, Any]:
        """The counts, and the decision and the outcome of each of `rows`."""
        with self.lock:
            counts, classes = self.counts(), self.editor.classes - self.report.classes
            states = {
                row: self._decision(counts, row) for row in rows if 0 <= row < len(self.report)
            }
            warnings = self.editor.matched.warnings
        status = counts.totals | counts.left(self._only(only))
        return status | {
            "scan": self.stamp,
            "warnings": warnings,
            "views": [tab.outline for tab in counts.page.tabs],
            "classes": sorted(classes),
            "is_scored": len(counts.decisions) == len(self._stored) and not self._withdrawn,
            "audit": self._read_audit(counts),
            "rows": {row: each | outcome(counts.plan, row) for row, each in states.items()},
        }

    def members(self, cluster: int) -> list[Card]:
        with self.lock:
            counts = self.counts()
            if cluster not in counts.page.clusters:
                raise NotFound
            cards = counts.page.short_cards(counts.page.clusters[cluster].tolist())
            return [card | self._decision(counts, card["row"]) for card in cards]

    def regions(self, row: int, blind: bool) -> list[Card]:
        """The cards of all the rows of this row's image, each with its `outline`."""
        page = self.counts().page
        outlines = page.outlines(row, self.previews.overlay(row))
        cards = page.cards(page.rows_of_image(row))
        return [c | {"outline": outlines.get(c["row"])} | (_BLIND if blind else {}) for c in cards]

    def page(self) -> bytes:
        with self.lock:
            page, warnings = self.counts().page, self.editor.matched.warnings
        data = page.outline() | {"typical": list(page.typical.items()), "rescored": self._rescored}
        data |= {"scan": self.stamp, "has_images": self.report.saw_images}
        data |= {"has_features": bool(self.report.source.get("features"))}
        notes = [*warnings, *filter(None, [self.previews.problem()])]
        try:
            summary = json.loads((self.out / SUMMARY).read_bytes())
            summary["warnings"] = list(dict.fromkeys(summary["warnings"] + notes))
            grids = (self.out / GRID.format(number) for number in range(len(summary["rounds"])))
            pngs = [path.read_bytes() for path in grids if path.is_file()]
            summary.setdefault("reliability", None)  # An older summary lacks it.
            return render_page(page.report, summary, data, pngs, served=True)
        except (OSError, LookupError, TypeError, UndefinedError, ValueError) as error:
            raise InputError(
                f"{self.out / SUMMARY} is missing or damaged ({error}). Run the scan again."
            ) from error

    def design(self) -> Design | None:
        """The audit's sample, if one was drawn from these rows."""
        stamps = file_stamp(self.out / AUDIT_DESIGN), (self.out / AUDIT_SAMPLE).exists()
        if stamps != self._design[0]:
            design = load_design(self.out)
            fits = design and design.data == data_fingerprint(self.report)
            self._design = stamps, design if fits else None
        return self._design[1]

    def _read_audit(self, counts: Counts) -> dict[str, Any] | None:
        if (design := self.design()) is None:
            return None
        if self._audit[0] is not design or self._audit[1] is not counts:
            self._audit = design, counts, read_audit(design, counts.page.report, counts.decisions)
        return self._audit[2]

    def _tab(self, page: PageData, name: str) -> Tab:
        """A tab that is gone is empty, since an open page may still ask for it."""
        if name == AUDIT and (design := self.design()):
            return Tab.of(AUDIT, "Audit", np.array(design.sample))
        return next((tab for tab in page.tabs if tab.name == name), Tab.of(name, "", np.arange(0)))

    @cached_property
    def selector(self) -> Selector:
        return Selector.open(self.out, self.report)

    def _selection(self, counts: Counts, asked: Mapping[str, str]) -> tuple[Tab, list[str]]:
        """Later pages go on with the first one's choice, whatever has been decided since."""
        amount = Amount.parse(asked.get("select", ""))
        if not number(asked, "after", 0) or self._chosen is None or self._chosen[0] != amount:
            page, areas = counts.page, self.selector.qualities
            plan = default_export(page.report, counts.decisions, page.keep_unlabeled, areas=areas)
            earlier = len(plan.warnings)
            tab = Tab.of(SELECTION, "Selection", self.selector.thin(plan, amount))
            self._chosen = amount, tab, plan.warnings[earlier:]
        return self._chosen[1:]

    def _only(self, name: str) -> Mask | bool:
        return {"new": self.report.new, "flagged": self._flagged}.get(name, True)

    def _decision(self, counts: Counts, row: int) -> dict[str, Any]:
        if (made := counts.decisions.get(row)) is None:
            return {}
        line = {"decision": made.action, "label": made.label or "", "label_only": made.label_only}
        return {"line": line | {"source": self.editor.line_on(row).source}}

    def _cards(self, page: PageData, rows: list[int], tab: Tab) -> list[Card]:
        cards = [card | {"flagged": bool(self._flagged[card["row"]])} for card in page.cards(rows)]
        if tab.grouped:
            return [c | self.previews.describe(c["row"]) | page.siblings(c["row"]) for c in cards]
        return [card | _BLIND for card in cards] if tab.name == AUDIT else cards

    def _compare(self, earlier: "Review") -> dict[str, int]:
        """What became of the undecided rows' flags."""
        counts, before = self.counts(), earlier._counts.page.report
        pairs = pair_rows(Rows.of(before), Rows.of(self.report))
        was_suspect, is_suspect = np.zeros(len(self.report), bool), counts.page.report.suspects()
        was_suspect[list(pairs.values())] = before.suspects()[list(pairs)]
        self._flagged = is_suspect & ~was_suspect & ~counts.decided
        cleared = was_suspect & ~is_suspect & ~counts.decided
        changes = {"flagged": int(self._flagged.sum()), "cleared": int(cleared.sum())}
        return changes | {"decisions": len(self._stored)}
