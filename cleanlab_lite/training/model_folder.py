"""What `train` knows of the folders around it: its own last model, and scans of its data."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from cleanlab_lite.decisions.store import holds_decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.report.schema import Report
from cleanlab_lite.run import Run
from cleanlab_lite.storage import DECISIONS, REPORT, real_path, scanned_data, stored_summary

_SKETCH_IMAGES = 32  # A judgement: enough to tell whether most images are still there.
_DIGITS = 10


def data_identity(run: Run, hashes: Iterable[str | None]) -> dict[str, Any]:
    """A hash of the data's place, and its lowest image hashes, which are a random sample of it."""
    sample = sorted({digest[:_DIGITS] for digest in hashes if digest})[:_SKETCH_IMAGES]
    return {"place": fingerprint(_place(run.source.record()["data"])), "images": " ".join(sample)}


def refuse_other_data(run: Run, hashes: list[str | None]) -> None:
    """A model is replaced if its data is unchanged, or is in place with most of its images."""
    if not (earlier := scanned_data(run.out)):
        return
    now, old = data_identity(run, hashes), stored_summary(run.out).get("data_identity")
    old = old or {"place": fingerprint(_place(earlier)), "images": ""}
    sample = old["images"].split()
    left = {digest[:_DIGITS] for digest in hashes if digest}.intersection(sample)
    is_in_place = old["place"] == now["place"] and 2 * len(left) >= len(sample)
    if old["images"] != now["images"] and not is_in_place:
        raise InputError(
            f"{run.out} holds a model of other data, {earlier}. Choose another folder with -o, or "
            "delete that one."
        )


def ignored_decisions(run: Run, report_in: Callable[[Path], Report | None]) -> Iterator[str]:
    """A warning for each scan of this data that has decisions, near the data or the output."""
    data = _place(run.source.record()["data"])
    homes = (run.source.data.parent, run.out.parent, Path())
    folders = {real_path(p.parent): p.parent for home in homes for p in home.glob(f"*/{REPORT}")}
    for _, folder in sorted(folders.items()):
        is_scan = stored_summary(folder).get("command") == "scan"
        is_of_data = is_scan and _place(scanned_data(folder)) == data
        if is_of_data and _has_decisions(folder, report_in(folder)):
            yield (
                f"{folder} holds decisions on this data, which this run ignores. To follow them, "
                f"give --report {folder}"
            )


def _has_decisions(folder: Path, report: Report | None) -> bool:
    try:
        return holds_decisions(folder, report)
    except InputError:  # A file that cannot be read is no reason to stop this run.
        return (folder / DECISIONS).exists()


def _place(data: object) -> Path:
    return real_path(str(data))
