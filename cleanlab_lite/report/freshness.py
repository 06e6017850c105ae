"""Hold a stored report against the data as it is now. Files may move, and nothing else change."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cleanlab_lite.errors import InputError, StoreError, listing
from cleanlab_lite.formats.listing import is_pattern
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.sources.files import file_stamp, row_stamps
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.report.rows import Rows, pair_rows
from cleanlab_lite.report.schema import SCAN_AGAIN, Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source, address_of
from cleanlab_lite.splits import split_key


def annotations_hash(samples: Samples, hashes: Sequence[str | None] | None) -> str:
    """Of the groups and the annotations' details, which no column has. Row order plays no part."""
    names = [digest or "" for digest in hashes] if hashes else samples.ids
    rows = zip(names, samples.groups, samples.annotations, strict=True)
    groups = sorted((name, g) for name, g, own in rows if g and not (own and own.is_proposed))
    annotated = ((name, own) for name, own in zip(names, samples.annotations, strict=True) if own)
    return fingerprint(groups, sorted((name, *x) for name, own in annotated for x in own.details))


def require_same_task(report: Report, samples: Samples) -> None:
    if samples.annotation_type is not report.task.annotation:
        raise InputError(
            f"The data has changed since the scan, which read it as {report.task.name}. "
            + SCAN_AGAIN
        )


def require_unchanged(
    report: Report, samples: Samples, hashes: Sequence[str | None] | None
) -> dict[int, int]:
    """Today's row for each of the report's. With no `hashes`, rows are known by their ids."""
    if report.numbers_rows:
        samples = replace(samples, ids=[*map(str, range(len(samples)))])
    old = Rows.of(report)
    new = Rows.of_samples(samples, hashes or [None] * len(samples), report.task)
    old = old if hashes else replace(old, hashes=[None] * len(old))
    pairs = pair_rows(old, new)
    if rehashed := np.flatnonzero(report.rehashed).tolist():
        free = {new.ids[row]: row for row in set(range(len(new))) - set(pairs.values())}
        pairs |= {r: free[old.ids[r]] for r in rehashed if r not in pairs and old.ids[r] in free}
    if not pairs:
        raise InputError(
            f"None of these images is in the report, which was made from {_name(report)}. "
            "Scan this data again, and use that report."
        )
    paired, names = set(pairs.values()), report.redactor.text
    changes = {
        "new or edited": [name for row, name in enumerate(new.ids) if row not in paired],
        "gone or edited": [name for row, name in enumerate(old.ids) if row not in pairs],
        "relabelled": [new.ids[b] for a, b in pairs.items() if old.labels[a] != new.labels[b]],
        "in another split": [
            new.ids[b]
            for a, b in pairs.items()
            if split_key(old.splits[a]) != split_key(new.splits[b])
        ],
    }
    if report.source.get("captions"):
        then, today = report.texts("caption"), samples.captions.texts
        changes["with another caption"] = [
            new.ids[b] for a, b in pairs.items() if then[a] != today[b]
        ]
    found = [
        f"{len(ids):,} {what} ({listing(map(names, ids), 3)})"
        for what, ids in changes.items()
        if ids
    ]
    if not found and bool(hashes) == report.saw_images:
        stored = report.source.get("annotations")
        if stored not in (None, annotations_hash(samples, hashes)):
            found = ["groups, annotators' labels or the masks' classes"]
    if found:
        raise InputError(f"The data has changed since the scan: {'; '.join(found)}. {SCAN_AGAIN}")
    return pairs


def check_data(report: Report, out: Path, progress: Progress) -> list[str]:
    """Require the data to be unchanged, and read only files whose size or times differ.

    Returns a warning if the data is out of reach.
    """
    source, report = Source.from_record(report.settings), report.without_proposals()
    places = [source.data, source.image_root or source.data, Path(report.texts("id")[0])]
    addresses = [address for place in places if (address := address_of(place))]
    unchecked = (
        f"{_name(report)} is out of reach, so it was not checked for changes since the scan."
    )
    if not (address_of(source.data) or _exists(source.data)):
        return [unchecked]
    try:
        samples = read_samples(
            source, out, SILENT, labels=report.task.is_labelled, images=report.saw_images
        )
    except (InputError, StoreError) as error:
        if addresses:
            return [unchecked]
        raise InputError(f"The data has changed since the scan. {error} {SCAN_AGAIN}") from error
    require_same_task(report, samples)
    stamps = row_stamps(samples) if report.saw_images else []
    # A table that was checked out anew, with none of its images, has not lost them.
    in_reach = any(stamps) or report.source.get("stamp") == file_stamp(source.data)
    hashes = _hashes(report, samples, stamps, progress) if stamps and in_reach else None
    require_unchanged(report, samples, hashes)
    only_ids = (
        "The images are out of reach, so only their names and labels were checked for changes."
    )
    return [only_ids] if report.saw_images and not hashes else []


def with_proposals(report: Report, images: Images, progress: Progress) -> Images:
    """The images with the rows that the report proposes, also where files have moved."""
    if not report.proposed.any():
        return images
    own, ids = report.without_proposals(), images.whole.samples.ids
    pairs = require_unchanged(own, images.samples, images.hashes)
    renamed = {own.image_ids[a]: ids[images.image_numbers[b]] for a, b in pairs.items()}
    samples = report.task.with_proposals(images.samples, report, renamed)
    return report.task.open_images(samples, progress)


def align(report: Report, images: Images, pairs: dict[int, int]) -> Report:
    """The report with today's ids, in today's order."""
    samples = images.samples
    table = report.table.take(sorted(pairs, key=pairs.__getitem__))
    today = {"id": samples.ids, "split": samples.splits}
    today |= report.task.columns(table, samples, images)
    report = replace(report, table=table).with_columns(today)
    if report.saw_images or not any(images.hashes):
        return report
    images.stats()  # The scan decoded nothing, so find now what cannot be.
    columns = {name: list(report.texts(name)) for name in ("status", "suspect", "inlier_prob")}
    for row in range(len(samples)):
        if fault := images.fault(row):
            columns["status"][row], columns["suspect"][row] = fault.status, False
            columns["inlier_prob"][row] = None
    return report.with_columns(columns)


def _hashes(
    report: Report, samples: Samples, stamps: list[str | None], progress: Progress
) -> list[str | None]:
    stored = zip(*map(report.texts, ("id", "file_stamp", "sha256")), strict=True)
    known = {(name, stamp): digest for name, stamp, digest in stored if stamp}
    hashes = [known.get(key) for key in zip(samples.ids, stamps, strict=True)]
    touched = [row for row, digest in enumerate(hashes) if stamps[row] and not digest]
    if touched and (samples.whole or samples.masks):  # The hash is more than that of a file.
        return report.task.open_images(samples, progress).hashes
    if touched:
        with progress.task("Reading", len(touched)) as advance:
            for row, digest in each_image(samples, touched, sha256):
                hashes[row] = None if isinstance(digest, ImageFault) else digest
                advance(1)
    return hashes


def _exists(path: Path) -> bool:
    """For a pattern, whether the folder that it searches does."""
    return _exists(path.parent) if is_pattern(path) else path.exists()


def _name(report: Report) -> str:
    return Path(report.settings["data"]).name
