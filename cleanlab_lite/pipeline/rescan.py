"""Carry the decisions in a scan's folder over to the scan that replaces it."""

from collections.abc import Sequence
from pathlib import Path

from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.stamps import file_stamp
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.report.decisions.matching import Matched
from cleanlab_lite.report.decisions.rows import Rows, pair_rows
from cleanlab_lite.report.decisions.store import DecisionStore, holds_decisions
from cleanlab_lite.report.schema import Report, load_report
from cleanlab_lite.storage import DECISIONS


def read_decisions(index: DatasetIndex, run: Run, given: Sequence[Path] | None) -> Matched:
    """Nothing is saved until the scan writes its report."""
    store = open_decisions(index, run, given)
    matched = store.read(given) if store else Matched()
    if matched.decisions:
        run.progress.note(f"Using the decisions in {run.out / DECISIONS}")
    return matched


def open_decisions(
    index: DatasetIndex, run: Run, given: Sequence[Path] | None
) -> DecisionStore | None:
    """None if nobody has decided anything. Decisions that were made on other data are refused."""
    try:
        earlier = load_report(run.out)
    except InputError:
        earlier = None
    has_decisions = holds_decisions(run.out, earlier)
    if not (has_decisions or given):
        return None
    rows = Rows.of_samples(index.samples, index.hashes)
    if earlier is None:
        return DecisionStore(run.out, rows)
    if _is_same_table(earlier, index, run):
        return DecisionStore(run.out, rows, earlier, {row: row for row in range(len(rows))})
    pairs = pair_rows(Rows.of(earlier), rows)
    if 2 * len(pairs) >= min(len(earlier), len(rows)):
        return DecisionStore(run.out, rows, earlier, pairs)
    if has_decisions:
        raise InputError(
            f"{run.out} holds decisions on other data: {earlier.settings['data']}, as it was when "
            "it was scanned. Choose another folder with -o."
        )
    return DecisionStore(run.out, rows)


def _is_same_table(earlier: Report, index: DatasetIndex, run: Run) -> bool:
    """With no images, a row's hash is that of its features, and changes with the user's model."""
    stamp = earlier.source.get("stamp")
    is_unchanged = stamp is not None and stamp == file_stamp(run.source.data)
    has_images = earlier.saw_images or index.images is not None
    return is_unchanged and not has_images and earlier.texts("id") == index.samples.ids
