"""ilfb audit: draw a small sample, and once it is reviewed give the set's true error rate."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.audit.design import (
    Design,
    data_fingerprint,
    draw_sample,
    estimate_rates,
    load_design,
)
from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.decisions.sheet import Sheet
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.decisions.withdrawal import without_withdrawn
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.schema import Report, scan_folder
from cleanlab_lite.settings import AuditConfig
from cleanlab_lite.storage import AUDIT, AUDIT_DESIGN
from cleanlab_lite.tasks import open_report

_FIGURES = ("error_rate", "low", "high", "remaining_rate", "remaining_low", "remaining_high")


def run_audit(out: Path, config: AuditConfig, progress: Progress) -> dict[str, Any]:
    """The figures are None for as long as any row of the sample is undecided."""
    report, out = open_report(out), scan_folder(out)
    store, design = DecisionStore.of(out, report), load_design(out)
    matched = store.update(config.decisions, progress)
    verdicts = matched.decisions
    report, warnings = without_withdrawn(report, verdicts)
    warnings += matched.warnings
    if design and design.data != data_fingerprint(report):
        warnings.append("The data has changed since the last sample, so a new one is drawn.")
        design = None
    fits = design and config.size in (None, design.size) and config.seed in (None, design.seed)
    if not (design and fits):
        design = draw_sample(report, verdicts, config)
        with store.replacing_files([AUDIT], None):
            warnings += _set_aside(out)
            design.save(out, report)

    result = read_audit(design, report, verdicts)
    return {"file": str(out / AUDIT)} | result | {"warnings": warnings + result["warnings"]}


def read_audit(design: Design, report: Report, verdicts: Decisions) -> dict[str, Any]:
    pending = sum(row not in verdicts for row in design.sample)
    warnings: list[str] = []
    summary = {"size": len(design.sample), "pending": pending}
    if pending:
        return summary | dict.fromkeys(_FIGURES) | {"warnings": warnings}
    exported = default_export(report, verdicts).weights > 0
    undecided = ~mark(verdicts, len(report)) & report.with_status("ok")
    if moved := int(np.sum((exported != design.was_exported) & undecided)):
        warnings.append(
            f"Since the draw, export has come to treat {moved:,} undecided rows differently, which "
            "the remaining rate does not reflect. For a current one, draw again with another seed."
        )
    figures = estimate_rates(design, verdicts, exported)
    return summary | dict(zip(_FIGURES, figures, strict=True)) | {"warnings": warnings}


def _set_aside(out: Path) -> list[str]:
    """Keep the verdicts of an earlier sample under another name."""
    path = out / AUDIT
    if path.exists() and not (out / AUDIT_DESIGN).exists():
        raise InputError(f"{path} was not drawn by ilfb, or {AUDIT_DESIGN} is gone. Move it away.")
    if not path.exists() or not any(entry.line.decides for entry in Sheet.read(path).entries):
        return []
    names = (path.with_stem(f"audit-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    return [f"The earlier sample is now {kept}. Its verdicts stay in decisions.csv."]
