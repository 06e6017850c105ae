"""An audit's sample: how it is drawn and stored, and the error rates that its verdicts give."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.audit import sampling
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import DEFAULT_AUDIT_SIZE, AuditConfig
from cleanlab_lite.storage import AUDIT, AUDIT_DESIGN, staged, stored_json, write_json

FORMAT_VERSION = 1

OUTSIDE, KNOWN_RIGHT, KNOWN_WRONG = "-", "r", "w"
_UNSCORED_PROB = 0.5
"""For the strata, where a row has no score. Any value gives an unbiased estimate."""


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
        ids, hashes, labels = report.texts("id"), report.texts("sha256"), report.given
        lines = [Line(ids[r], hashes[r] or "", given_label=labels[r] or "") for r in self.sample]
        header = Line._fields[: Line._fields.index("source")]
        with staged(out) as stage:
            write_json(stage / AUDIT_DESIGN, {"format_version": FORMAT_VERSION} | asdict(self))
            write_csv(
                stage / AUDIT, header, (line[: len(header)] for line in lines), encoding="utf-8-sig"
            )


def data_fingerprint(report: Report) -> str:
    """Changes with the images, their labels and their order, but not with their scores."""
    return fingerprint(report.texts("sha256"), report.given)


def load_design(out: Path) -> Design | None:
    """None if no sample is drawn."""
    path = out / AUDIT_DESIGN
    if not path.exists():
        return None
    advice = f"Move it and {AUDIT} away, and run `ilfb audit` again."
    with stored_json(path, FORMAT_VERSION, advice) as stored:
        del stored["format_version"]
        design = Design(**stored)
        if len(design.strata[design.sample]) < 1 or len(design.was_exported) != len(design.roles):
            raise ValueError("its parts do not fit")
    return design if (out / AUDIT).exists() else None


def draw_sample(report: Report, decisions: Decisions, config: AuditConfig) -> Design:
    scored, decided = report.with_status("ok"), mark(decisions, len(report))
    rows = np.flatnonzero(scored & ~decided)
    if not scored.any():
        raise InputError("The set has no labels to audit. Export it with labels, and scan that.")
    if not len(rows):
        raise InputError("Every row is decided on, so there is nothing left to audit.")
    size, seed = config.size or DEFAULT_AUDIT_SIZE, config.seed or 0
    error_prob = 1 - np.nan_to_num(report.numbers("inlier_prob")[rows], nan=_UNSCORED_PROB)
    strata = sampling.stratify(error_prob)
    sample = rows[sampling.draw(strata, error_prob, size, np.random.default_rng(seed))]
    roles = np.where(_wrong(decisions, len(report)), KNOWN_WRONG, KNOWN_RIGHT)
    roles[~scored], roles[rows] = OUTSIDE, strata
    exported = np.where(default_export(report, decisions).weights > 0, "1", "0")
    texts = "".join(roles), "".join(exported)
    return Design(data_fingerprint(report), size, seed, sample.tolist(), *texts)


def estimate_rates(design: Design, verdicts: Decisions, exported: Mask) -> list[float]:
    """Export would write the rows `exported`, and correct every error among `verdicts`."""
    wrong, sampled = _wrong(verdicts, len(exported)), mark(design.sample, len(exported))
    drawn_from = ~design.has_role(OUTSIDE, KNOWN_RIGHT, KNOWN_WRONG)

    def unseen(among: Mask) -> Floats:
        return sampling.unseen_errors(design.strata[among], sampled[among], wrong[among])

    known = np.count_nonzero(design.has_role(KNOWN_WRONG) | (sampled & wrong))
    scanned = sampling.interval(
        int(known), unseen(drawn_from), int(np.sum(~design.has_role(OUTSIDE)))
    )
    written = drawn_from & design.was_exported
    left = -int(np.sum(written & wrong & ~sampled))  # `unseen` still counts these.
    return [*scanned, *sampling.interval(left, unseen(written), int(exported.sum()))]


def _wrong(decisions: Decisions, count: int) -> Mask:
    return mark((row for row, each in decisions.items() if not each.accepts_label), count)
