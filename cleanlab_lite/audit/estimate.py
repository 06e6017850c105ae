"""Draw an audit's sample from a report, and turn its verdicts into error rates."""

from typing import Any

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.audit import sampling
from cleanlab_lite.audit.design import (
    KNOWN_RIGHT,
    KNOWN_WRONG,
    OUTSIDE,
    Design,
    data_fingerprint,
)
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import DEFAULT_AUDIT_SIZE, AuditConfig

_UNSCORED_PROB = 0.5
"""For the strata, where a row has no score. Any value gives an unbiased estimate."""


def draw_sample(report: Report, decisions: Decisions, config: AuditConfig) -> Design:
    scored, decided = report.with_status("ok"), mark(decisions, len(report))
    rows = np.flatnonzero(scored & ~decided)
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

    def unseen(among: Mask) -> Any:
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
