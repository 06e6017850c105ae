"""audit.json: how the sample in audit.csv was drawn. The estimate needs it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.report.schema import Report
from cleanlab_lite.storage import AUDIT, AUDIT_DESIGN, check_format, staged, write_json

FORMAT_VERSION = 1

OUTSIDE, KNOWN_RIGHT, KNOWN_WRONG = "-", "r", "w"


@dataclass(frozen=True)
class Design:
    """`roles` and `exported` have a character for each row of the report, as it was at the draw.

    A role is a stratum's digit, or says that the row was not scored or was decided on already.
    """

    data: str
    size: int
    seed: int
    sample: list[int]
    roles: str
    exported: str

    def has_role(self, *roles: str) -> Mask:
        return np.isin(np.frombuffer(self.roles.encode(), "S1"), [role.encode() for role in roles])

    @property
    def strata(self) -> Ints:
        return np.frombuffer(self.roles.encode(), np.uint8).astype(int)

    @property
    def was_exported(self) -> Mask:
        return np.frombuffer(self.exported.encode(), "S1") == b"1"

    def save(self, out: Path, report: Report) -> None:
        """Write the design and the sample. The sample shows nothing that the model thinks."""
        ids, hashes, labels = map(report.texts, ("id", "sha256", "label"))
        lines = [Line(ids[r], hashes[r] or "", given_label=labels[r] or "") for r in self.sample]
        header = Line._fields[: Line._fields.index("source")]
        with staged(out) as stage:
            write_json(stage / AUDIT_DESIGN, {"format_version": FORMAT_VERSION} | asdict(self))
            write_csv(
                stage / AUDIT, header, (line[: len(header)] for line in lines), encoding="utf-8-sig"
            )


def data_fingerprint(report: Report) -> str:
    """Changes with the images, their labels and their order, but not with their scores."""
    return fingerprint(report.texts("sha256"), report.texts("label"))


def load_design(out: Path) -> Design | None:
    """None if no sample is drawn."""
    path = out / AUDIT_DESIGN
    if not path.exists():
        return None
    try:
        stored = dict(json.loads(path.read_bytes()))
        check_format(path, stored.pop("format_version", None), FORMAT_VERSION)
        design = Design(**stored)
        if len(design.strata[design.sample]) < 1 or len(design.was_exported) != len(design.roles):
            raise ValueError("its parts do not fit")
    except InputError:
        raise
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Move it and {AUDIT} away, and run `ilfb audit` again."
        ) from error
    return design if (out / AUDIT).exists() else None
