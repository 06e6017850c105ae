"""The findings that a team has accepted, in a file to commit."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import SupportsIndex
from zlib import crc32

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.redaction import without_folders, without_secrets
from cleanlab_lite.report.schema import Report
from cleanlab_lite.splits import split_key
from cleanlab_lite.storage import replacing, stored_json

FORMAT_VERSION = 2

Key = tuple[str, str, str | None]
"""The kind of finding, the image's hash, and its label. No path, so files can be renamed."""

_SCAN_SETTINGS = ("backbone", "method", "method_version")
_JUDGE = ("engine", "text_model", "method_version")
_PREFIX = 10  # Hex digits, which tell apart a million images with few collisions.


@dataclass(frozen=True)
class Baseline:
    """Format version 1 has no `classes` and no `images`, and records few kinds."""

    scan: dict[str, object]
    accepted: Counter[Key]
    """Counted, since failed downloads and duplicates share their bytes."""
    classes: list[str] | None = None
    images: frozenset[str] | None = None
    """The start of every image's hash, and perhaps a short hash of its label. Quality is judged
    relative to the set, so an old image can cross a cut when others are added. It is then no new
    finding."""
    splits: dict[str, list[str]] = field(default_factory=dict)
    """Each split, with the classes that it lacks."""
    set_issues: dict[str, list[str]] = field(default_factory=dict)
    """For each kind of fault of the whole set, the classes or the splits that may have it."""

    @classmethod
    def of(cls, report: Report, findings: dict[str, Mask]) -> "Baseline":
        rows = ((kind, row) for kind, found in findings.items() for row in np.flatnonzero(found))
        faults = defaultdict[str, set[str]](set)
        for issue in report.set_issues:
            faults[issue.name].update(issue.subjects)
        return cls(
            {name: _setting(report, name) for name in (*_SCAN_SETTINGS, *_JUDGE)},
            Counter(keys(report, kind, row)[0] for kind, row in rows),
            sorted(report.class_sizes),
            frozenset(filter(None, cls.entries_of(report))),
            missing_classes(report),
            {name: sorted(own) for name, own in sorted(faults.items())},
        )

    @staticmethod
    def entries_of(report: Report) -> list[str | None]:
        """Each row as `images` would have it."""
        rows = zip(report.texts("sha256"), report.given, strict=True)
        return [digest and digest[:_PREFIX] + label_hash(label) for digest, label in rows]

    def new_images(self, report: Report) -> Mask:
        known = {each[:_PREFIX] for each in self.images or ()}
        return np.array([(each or "")[:_PREFIX] not in known for each in report.texts("sha256")])

    def changed_rows(self, report: Report) -> Mask:
        """The rows that are new or have another label, as far as this baseline can tell."""
        known = self.images or frozenset()
        images = self.entries_of(report)
        return np.array(
            [each is not None and known.isdisjoint((each, each[:_PREFIX])) for each in images]
        )

    @property
    def is_version_1(self) -> bool:
        return self.images is None

    @property
    def knows_labels(self) -> bool:
        return any(len(each) > _PREFIX for each in self.images or ())

    def judged_otherwise(self, report: Report) -> Mask:
        """The rows that this baseline saw with the same label, if it scored them in another way.

        Another engine's rounding, the class names or a new release can each turn such a row into a
        suspect, though the data has not changed.
        """
        differs = any(self.scan.get(name) != _setting(report, name) for name in _JUDGE)
        known = (self.images or frozenset()) if differs else frozenset()
        return np.array([each in known for each in self.entries_of(report)])

    def other_settings(self, report: Report) -> list[tuple[str, object, object]]:
        """Each setting that differs, with its value here and in `report`."""
        values = ((name, self.scan.get(name), _setting(report, name)) for name in _SCAN_SETTINGS)
        return [(name, old, new) for name, old, new in values if old != new]

    def save(self, path: Path) -> None:
        """JSON with one sorted finding on each line, so that a diff shows just what changed."""
        findings = (
            json.dumps({"kind": kind, "sha256": digest, "label": label}, ensure_ascii=False)
            for kind, digest, label in self.accepted.elements()
        )
        images = groupby(sorted(self.images or ()), key=lambda prefix: prefix[:2])
        lists = {
            "classes": [json.dumps(name, ensure_ascii=False) for name in self.classes or ()],
            "accepted": sorted(findings),
            "images": [json.dumps(" ".join(prefixes)) for _, prefixes in images],
        }
        parts = [f'"format_version": {FORMAT_VERSION}', f'"scan": {json.dumps(self.scan)}']
        small = {"splits": self.splits, "set_issues": self.set_issues}
        parts += [f'"{name}": {json.dumps(own, ensure_ascii=False)}' for name, own in small.items()]
        parts += [f'"{name}": [\n' + ",\n".join(lines) + "\n]" for name, lines in lists.items()]
        with replacing(path) as new:
            new.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")


def missing_classes(report: Report) -> dict[str, list[str]]:
    """For `train` and for each held-out split, the classes that it has no image of."""
    found = defaultdict[str, set[str]](set)
    for split, classes in set(zip(report.texts("split"), report.row_classes, strict=True)):
        found[split_key(split)].update(classes)
    return {split: sorted(report.class_sizes.keys() - own) for split, own in sorted(found.items())}


def label_hash(label: str | None) -> str:
    return f"{crc32(ascii(label).encode()):08x}"[:4]


def split_entry(entry: str) -> tuple[str, str]:
    """The hashes of the image and of the label, in one of a baseline's `images`."""
    return entry[:_PREFIX], entry[_PREFIX:]


def keys(report: Report, kind: str, row: SupportsIndex, by_id: bool = False) -> list[Key]:
    """The keys by which a baseline may know a finding. The first is the one to store.

    A missing file has no hash, so its id is used. Older baselines have an absolute path whole.
    """
    digest, label = None if by_id else report.texts("sha256")[row], report.given[row]
    if digest:
        return [(kind, digest, label)]
    ids = report.shared.texts("id")[row], without_secrets(report.texts("id")[row])
    return [(kind, name, label) for name in ids]


def _setting(report: Report, name: str) -> object:
    return without_folders(report.settings).get(name)


def load_baseline(path: Path) -> Baseline:
    if not path.is_file():
        raise InputError(
            f"There is no baseline {path}. To accept today's findings, add --update-baseline."
        )
    advice = "Restore it from version control, or delete it and run with --update-baseline."
    with stored_json(path, FORMAT_VERSION, advice) as stored:
        accepted = Counter(
            (line["kind"], without_secrets(line["sha256"]), line["label"])
            for line in stored["accepted"]
        )
        scan = without_folders(dict(stored["scan"]))
        if stored["format_version"] == 1:
            return Baseline(scan, accepted)
        classes, images = [*map(str, stored["classes"])], " ".join(stored["images"]).split()
        splits, faults = (dict(stored.get(name, {})) for name in ("splits", "set_issues"))
        faults = {name: [*map(str, own)] for name, own in faults.items()}
        return Baseline(scan, accepted, classes, frozenset(images), splits, faults)
