"""The findings that a team has accepted, in a file to commit."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.schema import Report
from cleanlab_lite.storage import check_format, replacing

FORMAT_VERSION = 1

Key = tuple[str, str, str | None]
"""The kind of finding, the image's hash, and its label. No path, so files can be renamed."""

_SCAN_SETTINGS = ("backbone", "method", "method_version")


@dataclass(frozen=True)
class Baseline:
    scan: dict[str, object]
    accepted: Counter[Key]
    """Counted, since failed downloads and copies share their bytes."""

    @classmethod
    def of(cls, report: Report, findings: dict[str, Mask]) -> "Baseline":
        rows = ((kind, row) for kind, found in findings.items() for row in np.flatnonzero(found))
        return cls(scan_settings(report), Counter(key(report, kind, row) for kind, row in rows))

    def save(self, path: Path) -> None:
        """JSON with one sorted finding on each line, so that a diff shows just what changed."""
        lines = sorted(
            json.dumps({"kind": kind, "sha256": digest, "label": label}, ensure_ascii=False)
            for kind, digest, label in self.accepted.elements()
        )
        head = f'"format_version": {FORMAT_VERSION},\n"scan": {json.dumps(self.scan)}'
        body = ",\n".join(lines)
        with replacing(path) as new:
            new.write_text(f'{{\n{head},\n"accepted": [\n{body}\n]\n}}\n', encoding="utf-8")


def key(report: Report, kind: str, row: SupportsIndex) -> Key:
    """A finding's key. A missing file has no hash, so its id is used."""
    return kind, report.texts("sha256")[row] or report.texts("id")[row], report.texts("label")[row]


def scan_settings(report: Report) -> dict[str, object]:
    return {name: report.settings.get(name) for name in _SCAN_SETTINGS}


def load_baseline(path: Path) -> Baseline:
    if not path.is_file():
        raise InputError(
            f"There is no baseline {path}. To accept today's findings, add --update-baseline."
        )
    try:
        stored = dict(json.loads(path.read_bytes()))
        check_format(path, stored.get("format_version"), FORMAT_VERSION)
        keys = ((line["kind"], line["sha256"], line["label"]) for line in stored["accepted"])
        return Baseline(dict(stored["scan"]), Counter(keys))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is no ilfb baseline ({error}). Restore it from version "
            "control, or delete it and run with --update-baseline."
        ) from error
