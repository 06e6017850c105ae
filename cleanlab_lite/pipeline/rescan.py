"""Carry the decisions in a scan's folder over to the scan that replaces it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.stamps import file_stamp
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.report.decisions.history import History
from cleanlab_lite.report.decisions.matching import Matched
from cleanlab_lite.report.decisions.rows import Rows, pair_rows
from cleanlab_lite.report.decisions.store import DecisionStore, holds_decisions
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.storage import DECISIONS


@dataclass(frozen=True)
class CarriedDecisions:
    """`matched` are the decisions as the scan begins, with those of the files `given`."""

    store: DecisionStore
    given: Sequence[Path] | None
    matched: Matched
    history: History


def carry_decisions(
    index: DatasetIndex, run: Run, given: Sequence[Path] | None
) -> CarriedDecisions:
    """Nothing is saved until the scan writes its report. Decisions on other data are refused."""
    rows = Rows.of_samples(index.samples, index.hashes)
    store, history = DecisionStore(run.out, rows), History()
    if (earlier := _earlier_report(run.out)) is not None:
        is_same = _is_same_table(earlier, index, run)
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
    return CarriedDecisions(store, given, matched, history)


def _earlier_report(out: Path) -> Report | None:
    try:
        return load_report(out)
    except InputError:
        return None


def _is_same_table(earlier: Report, index: DatasetIndex, run: Run) -> bool:
    """With no images, a row's hash is that of its features, and changes with the user's model."""
    stamp = earlier.source.get("stamp")
    is_unchanged = stamp is not None and stamp == file_stamp(run.source.data)
    has_images = earlier.saw_images or index.images is not None
    return is_unchanged and not has_images and earlier.texts("id") == index.samples.ids
