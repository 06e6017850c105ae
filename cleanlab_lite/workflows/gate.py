"""ilfb gate: hold a finished scan against limits or a baseline."""

from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.errors import InputError
from cleanlab_lite.report.gate.baseline import Baseline, load_baseline, scan_settings
from cleanlab_lite.report.gate.checks import Check, findings, run_checks
from cleanlab_lite.report.gate.ci import write_junit
from cleanlab_lite.report.schema import load_report
from cleanlab_lite.settings import Limits


@dataclass(frozen=True)
class GateResult:
    checks: list[Check]
    warnings: list[str]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def run_gate(
    out: Path, limits: Limits, baseline_path: Path | None, update: bool, junit: Path | None
) -> GateResult:
    """With `update`, accept all findings first, so that the gate passes."""
    if update and baseline_path is None:
        raise InputError("--update-baseline needs the file to write. Add --baseline FILE.")
    report = load_report(out)
    if baseline_path and update:
        if baseline_path.exists():
            load_baseline(baseline_path)  # Never write over a file that is something else.
        Baseline.of(report, findings(report, limits.threshold)).save(baseline_path)
    baseline = load_baseline(baseline_path) if baseline_path else None
    checks = run_checks(report, limits, baseline)
    if junit:
        write_junit(junit, checks)
    warnings = [
        f"The baseline was made with {name} {baseline.scan.get(name)}, and this scan with {now}. "
        "New findings may come from that alone: review them, then run with --update-baseline."
        for name, now in scan_settings(report).items()
        if baseline and baseline.scan.get(name) != now
    ]
    return GateResult(checks, warnings)
