"""Carry the decisions in a scan's folder over to the scan that replaces it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.decisions.history import History
from cleanlab_lite.decisions.matching import Matched
from cleanlab_lite.decisions.store import DecisionStore, holds_decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.files import file_stamp
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run
from cleanlab_lite.storage import DECISIONS


@dataclass(frozen=True)
class CarriedDecisions:
    """`matched` are the decisions as the scan begins, with those of --decisions."""

    store: DecisionStore
    matched: Matched
    history: History


def carry_decisions(
    rows: Rows, has_images: bool, earlier: Report | None, run: Run, given: Sequence[Path] | None
) -> CarriedDecisions:
    """`earlier` is the report in the output folder. Decisions on other data are refused.

    Nothing is saved until the scan writes its report.
    """
    store, history = DecisionStore(run.out, rows), History()
    if earlier is not None:
        is_same = not has_images and _is_same_table(earlier, rows, run)
        seen = Rows.of(earlier)
        pairs = {row: row for row in range(len(rows))} if is_same else pair_rows(seen, rows)
        if 2 * len(pairs) >= min(len(seen), len(rows)):
            store = DecisionStore(run.out, rows, earlier, pairs)
            history = History.of(earlier).after(seen, rows, pairs)
        elif holds_decisions(run.out, earlier):
            raise InputError(
                f"{run.out} holds decisions on other data: {earlier.settings['data']}, as it was "
                "when it was scanned. Choose another folder with -o."
            )
    if (matched := store.read(given)).decisions:
        run.progress.note(f"Using the decisions in {run.out / DECISIONS}")
    return CarriedDecisions(store, matched, history)


def _is_same_table(earlier: Report, rows: Rows, run: Run) -> bool:
    """With no images, a row's hash is that of its features, and changes with the user's model."""
    stamp = earlier.source.get("stamp")
    is_unchanged = stamp is not None and stamp == file_stamp(run.source.data)
    return is_unchanged and not earlier.saw_images and earlier.texts("id") == rows.ids
