"""The verdict on each held-out split, with the count of leaks that every command gives."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import listing
from cleanlab_lite.splits import leaked, split_key
from cleanlab_lite.text import plural

if TYPE_CHECKING:  # A report writes these verdicts into its own metadata.
    from cleanlab_lite.report.schema import Report

_SHIFT = {
    True: "It differs from training (shift).",
    False: "No shift from training was found.",
    None: "It was not tested for a shift.",
}


def leaked_held_out(report: "Report", among: Mask | bool = True) -> Mask:
    """The held-out rows that have a duplicate or a near-duplicate in training, both `among`."""
    return leaked(np.where(among, report.numbers("duplicate_group"), np.nan), report.held_out)


def held_out_splits(report: "Report") -> list[dict[str, Any]]:
    """`rows`, `distinct` and `leaked` count images, also in a detection set."""
    rows_of, splits = defaultdict(list), report.texts("split")
    for row in np.flatnonzero(report.held_out).tolist():
        rows_of[split_key(splits[row])].append(row)
    if not rows_of:
        return []
    images, groups = report.image_numbers, report.numbers("duplicate_group")
    contents = np.where(np.isnan(groups), -1 - images, groups)  # Duplicates share a number.
    is_leaked = leaked_held_out(report)

    def classes_in(rows: Sequence[int]) -> set[str]:
        return {name for own in {report.row_classes[row] for row in rows} for name in own}

    trained = classes_in(np.flatnonzero(~report.held_out).tolist())
    return [
        {
            "name": splits[rows[0]],
            "rows": len(np.unique(images[rows])),
            "distinct": len(np.unique(contents[rows])),
            "leaked": len(np.unique(images[rows][is_leaked[rows]])),
            "missing_classes": sorted(trained - classes_in(rows)),
            "shift": report.shifted_splits.get(key),
        }
        for key, rows in sorted(rows_of.items())
    ]


def describe_leaks(split: Mapping[str, Any]) -> str:
    return f"{split['leaked']:,} of {plural(split['rows'], 'image')} are in training."


def describe_split(split: Mapping[str, Any]) -> str:
    leaks = describe_leaks(split).removesuffix(".")
    sentences = [f"{leaks}, and {split['distinct']:,} are distinct."]
    if missing := split["missing_classes"]:
        sentences.append(f"It has no image of {listing(missing)}.")
    return " ".join([*sentences, _SHIFT[split["shift"]]])


def is_sound(split: Mapping[str, Any]) -> bool:
    return not (split["leaked"] or split["missing_classes"] or split["shift"])
