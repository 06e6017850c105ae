"""Read several annotators' labels: a column for each annotator, or a row for each vote."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.arrays import first_equal
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.redaction import without_secrets
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out
from cleanlab_lite.text import unique_ids


def from_columns(samples: Samples, columns: dict[str, list[str | None]]) -> Samples:
    votes = {
        (row, annotator): label
        for annotator, labels in columns.items()
        for row, label in enumerate(labels)
        if label
    }
    return _with_majority(samples, votes)


def from_rows(samples: Samples, names: list[str], annotators: list[str | None]) -> Samples:
    """Join the rows of one image, which have the same name or else the same bytes."""
    places = zip(names, samples.locations(), strict=True)
    keys = [sha256(where) if isinstance(where, bytes) else name for name, where in places]
    if not all(keys):
        raise InputError(
            f"Row {keys.index('') + 1} names no image, so its vote belongs to none. Fill that in, "
            "or name the column with --image-column."
        )
    number = {key: at for at, key in enumerate(dict.fromkeys(keys))}
    first = np.unique(first_equal(keys)).tolist()
    is_first = np.isin(np.arange(len(keys)), first)
    rows = zip(keys, annotators, samples.labels, strict=True)
    # An annotator's last vote on an image counts.
    last = {(number[key], name or "(unnamed)"): label for key, name, label in rows if label}
    held = {k: split for k, split in zip(keys, samples.splits, strict=True) if is_held_out(split)}
    joined = replace(
        samples,
        ids=unique_ids([without_secrets(names[row]) or str(row) for row in first]),
        splits=[held.get(keys[row], samples.splits[row]) for row in first],
        groups=[samples.groups[row] for row in first],
        locations=lambda: compress(samples.locations(), is_first),
        locate=lambda row: samples.location(first[row]),
        other_columns=lambda: table.take(first) if (table := samples.other_columns()) else None,
    )
    return _with_majority(joined, last)


def _with_majority(samples: Samples, votes: dict[tuple[int, str], str]) -> Samples:
    """`votes` has a class for each row and annotator.

    A tie is broken by a hash of the votes, which favours no class and ignores row order.
    """
    cast = defaultdict(list)
    for (row, annotator), label in votes.items():
        cast[row].append((annotator, label))
    found: list[Votes | None] = [None] * len(samples)
    for row, own in cast.items():
        counts = Counter(label for _, label in own)
        tied = [label for label, count in counts.items() if count == max(counts.values())]
        best = min(tied, key=lambda label: sha256(f"{label} {sorted(own)}".encode()))
        found[row] = Votes(best, tuple(own))
    return replace(samples, annotations=found, annotation_type=Votes, layout=None)
