"""Match a stored report's rows to the data as it is now, by the images' hashes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.report.schema import SCHEMA, Report
from cleanlab_lite.report.table import box_columns

UNSCANNED = "unscanned"
"""The status of a row that the report does not have. It is never stored."""


def align(report: Report, images: PictureSet) -> tuple[Report, list[str]]:
    """The report with one row for each of today's samples, and what differs, in words."""
    samples = images.samples
    place = _match(report, images)
    known = place >= 0
    if not known.any():
        raise InputError(
            f"None of these images is in the report, which was made from {report.settings['data']}."
            " Scan this data, and use that report."
        )
    old = Report(report.table.take(pa.array(place, mask=~known)), report.command, report.settings)
    # Scores that were computed for another label do not apply to today's.
    changed = known & [a != b for a, b in zip(old.texts("label"), samples.labels, strict=True)]
    columns = {name: list(old.texts(name)) for name in SCHEMA.names}
    for row in np.flatnonzero(~known):
        columns["status"][row], columns["suspect"][row] = UNSCANNED, False
        columns["issues"][row] = []
    for row in np.flatnonzero(changed & old.with_status("ok", "unlabeled")):
        columns["status"][row] = "ok" if samples.labels[row] else "unlabeled"
        columns["suspect"][row], columns["inlier_prob"][row] = False, 1.0
        columns["decision"][row] = None
    by_id = not report.saw_images
    if by_id:
        images.stats()  # The scan decoded nothing, so find now what cannot be.
    for each in range(len(samples)):
        if fault := images.fault(each):
            columns["status"][each], columns["suspect"][each] = fault.status, False
            columns["inlier_prob"][each] = None
    today: dict[str, Any] = {"id": samples.ids, "label": samples.labels, "split": samples.splits}
    today |= box_columns(images)
    table = pa.table(columns | today | ({} if by_id else {"sha256": images.hashes}), schema=SCHEMA)

    gone = np.setdiff1d(np.arange(len(report)), place)
    differences = [
        ("Not in the report, so left out until the next scan", samples.ids, np.flatnonzero(~known)),
        ("In the report, but changed or gone since", report.texts("id"), gone),
        ("Relabelled since the scan, and taken as they are", samples.ids, np.flatnonzero(changed)),
    ]
    warnings = [
        f"{title}: {len(rows):,} ({listing((ids[row] for row in rows), 3)})."
        for title, ids, rows in differences
        if len(rows)
    ]
    warnings += ["The scan saw no images, so they are matched by id alone."] * by_id
    return replace(report, table=table), warnings


def _match(report: Report, images: PictureSet) -> np.ndarray:
    """For each sample, its row in the report or -1. Among equal bytes, the closest row wins."""
    hashes: list[str | None] = images.hashes
    old = [report.texts(name) for name in ("sha256", "id", "label")]
    if not report.saw_images:
        hashes, old[0] = [None] * len(hashes), [None] * len(report)
    new: list[Sequence[str | None]] = [hashes, images.samples.ids, images.samples.labels]
    place = np.full(len(hashes), -1)
    for fields in ((0, 1), (0, 2), (0,)):
        free = defaultdict(list)
        for row in np.setdiff1d(np.arange(len(report)), place)[::-1]:
            free[tuple(old[field][row] for field in fields)].append(row)
        for row in np.flatnonzero(place < 0).tolist():
            candidates = free.get(tuple(new[field][row] for field in fields))
            if candidates and (hashes[row] or 1 in fields):
                place[row] = candidates.pop()
    return place
