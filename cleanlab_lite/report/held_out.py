"""The verdict on each held-out split, with the count of leaks that every command gives."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import listing
from cleanlab_lite.splits import split_key
from cleanlab_lite.text import plural

if TYPE_CHECKING:  # A report writes these verdicts into its own metadata.
    from cleanlab_lite.report.schema import Report


def leaked_held_out(report: "Report", among: Mask | bool = True) -> Mask:
    """The held-out rows that have a duplicate or a near-duplicate in training, both `among`."""
    groups = report.numbers("duplicate_group")
    return np.isin(groups, groups[~report.held_out & among]) & report.held_out & among


def held_out_splits(report: "Report") -> list[dict[str, Any]]:
    """`rows`, `distinct` and `leaked` count images, also in a detection set."""
    rows_of, splits = defaultdict(list), report.texts("split")
    for row in np.flatnonzero(report.held_out).tolist():
        rows_of[split_key(splits[row])].append(row)
    if not rows_of:
        return []
    images, groups = report.image_numbers, report.numbers("duplicate_group")
    contents, leaked = np.where(np.isnan(groups), -1 - images, groups), leaked_held_out(report)

    def classes_in(rows: Sequence[int]) -> set[str]:
        return {name for own in {report.row_classes[row] for row in rows} for name in own}

    trained, shifted = classes_in(np.flatnonzero(~report.held_out).tolist()), report.shifted_splits
    return [
        {
            "name": splits[rows[0]],
            "rows": len(np.unique(images[rows])),
            "distinct": len(np.unique(contents[rows])),
            "leaked": len(np.unique(images[rows][leaked[rows]])),
            "missing_classes": sorted(trained - classes_in(rows)),
            "shift": shifted.get(key),
        }
        for key, rows in sorted(rows_of.items())
    ]


def describe_leaks(split: Mapping[str, Any]) -> str:
    return f"{split['leaked']:,} of {plural(split['rows'], 'image')} are in training."


def describe_split(split: Mapping[str, Any]) -> str:
    return " ".join(_sentences(split))


def is_sound(split: Mapping[str, Any]) -> bool:
    return not (split["leaked"] or split["missing_classes"] or split["shift"])


def _sentences(split: Mapping[str, Any]) -> Iterator[str]:
    yield f"{describe_leaks(split).removesuffix('.')}, and {split['distinct']:,} are distinct."
    if missing := split["missing_classes"]:
        yield f"It has no image of {listing(missing)}."
    yield {
        True: "It differs from training (shift).",
        False: "No shift from training was found.",
        None: "It was not tested for a shift.",
    }[split["shift"]]
