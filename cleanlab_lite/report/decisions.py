"""A reviewer's decisions: a CSV that the review page saves and that people edit by hand."""

import difflib
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.data.samples import normalize_name
from cleanlab_lite.data.tables import column_key, read_csv
from cleanlab_lite.errors import InputError, listing

HEADER = ("id", "sha256", "decision", "label")
"""The header is also the format's version: a later format adds or renames a column."""

_ACTIONS = ("keep", "relabel", "drop")


@dataclass(frozen=True)
class Decision:
    """`label` is set for `relabel` alone."""

    action: str
    label: str | None = None


def read_decisions(
    path: Path,
    ids: Sequence[str],
    hashes: Sequence[str | None],
    classes: set[str],
    scanned: Set[str] = frozenset(),
) -> tuple[dict[int, Decision], list[str]]:
    """The decision for each sample row that has one, and warnings.

    A line matches by `sha256`, and its `id` chooses among rows with the same bytes. A line with
    no hash matches by `id`. `scanned` are the ids that the scan saw.
    """
    row_with_id = {name: row for row, name in enumerate(ids)}
    rows_with_hash = defaultdict(list)
    for row, digest in enumerate(hashes):
        rows_with_hash[digest].append(row)
    named: dict[int, Decision] = {}
    by_content: dict[int, Decision] = {}
    unmatched = []
    for name, digest, action, label in _lines(path):
        if not action and not label:
            continue
        where = f"{path}, at {name or digest or 'a line with no id'},"
        decision = _decision(normalize_name(action), label, classes, where)
        rows = rows_with_hash.get(digest.lower(), [])
        if name in row_with_id and (not digest or row_with_id[name] in rows):
            rows, chosen = [row_with_id[name]], named
        else:
            # Its file was renamed or deleted. A copy that was there all along is another file.
            chosen = by_content
            rows = [row for row in rows if name not in scanned or ids[row] not in scanned]
        if not rows:
            unmatched.append(name or digest)
        for row in rows:
            if chosen.setdefault(row, decision) != decision and not (
                chosen is by_content and row in named
            ):
                raise InputError(f"{where} decides twice on one image, in two ways. Keep one line.")
    if unmatched and not named and not by_content and scanned.isdisjoint(unmatched):
        raise InputError(
            f"No line of {path} matches an image of this data, such as {unmatched[0]}. "
            "Give the decisions that were saved for this data set."
        )
    warning = (
        f"{len(unmatched):,} decisions match no image, and are not used: {listing(unmatched, 3)}."
    )
    return by_content | named, [warning] if unmatched else []


def _lines(path: Path) -> list[tuple[str, ...]]:
    if not path.is_file():
        raise InputError(f"There is no decisions file {path}. Save one from report.html.")
    table = read_csv(path)
    columns = {column_key(name): table[name].to_pylist() for name in table.column_names}
    if "decision" not in columns or not columns.keys() & {"id", "sha256"}:
        raise InputError(
            f"{path} is not a decisions file. It has the columns {listing(table.column_names)}, "
            f"and needs {listing(HEADER)} on its first line."
        )
    return list(zip(*(columns.get(name, [""] * table.num_rows) for name in HEADER), strict=True))


def _decision(action: str, label: str, classes: set[str], where: str) -> Decision:
    if action not in _ACTIONS:
        raise InputError(f"{where} has the decision '{action}'. Write keep, relabel or drop.")
    if action != "relabel":
        return Decision(action)
    if label in classes:
        return Decision(action, label)
    alike = [
        name
        for name in classes
        if _as_a_spreadsheet_has_it(name) == _as_a_spreadsheet_has_it(label)
    ]
    if len(alike) == 1:
        return Decision(action, alike[0])
    close = sorted(alike) or difflib.get_close_matches(label, classes) or sorted(classes)
    raise InputError(
        f"{where} relabels as '{label}', which is no class of this data. "
        f"Write one such as: {listing(close)}."
    )


def _as_a_spreadsheet_has_it(label: str) -> str | float:
    """Normalise a label as a spreadsheet would: it saves 007 as 7, and True as TRUE."""
    try:
        return float(label)
    except ValueError:
        return normalize_name(label)
