"""ilfb gate: hold a finished scan against limits or a baseline."""

from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.decisions.withdrawal import without_withdrawn
from cleanlab_lite.gating.baseline import Baseline, load_baseline
from cleanlab_lite.gating.check import Check
from cleanlab_lite.gating.checks import findings_to_accept, run_checks
from cleanlab_lite.gating.ci import claim_junit, write_junit
from cleanlab_lite.gating.limits import issue_limits
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.freshness import check_data
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import GateConfig
from cleanlab_lite.tasks import all_issue_kinds, open_report

_WEAK = (
    "The scan's reliability is weak, so the number of suspects says little about how many labels "
    "are wrong. To measure that, run ilfb audit."
)
_VERSION_1 = (
    "This baseline records only suspects, unreadable files and unedited leaks, so no other "
    "issue and no new class is checked. To check them too, run once with --update-baseline."
)


@dataclass(frozen=True)
class GateResult:
    checks: list[Check]
    warnings: list[str]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed


def run_gate(out: Path, config: GateConfig, progress: Progress) -> GateResult:
    """With `update_baseline`, accept all findings first, so that the gate passes."""
    report, path = open_report(out, prefer_nearby=True), config.baseline
    limits = issue_limits(config, all_issue_kinds())
    if config.junit:
        claim_junit(config.junit, path)
    warnings = check_data(report, out, progress)
    matched = DecisionStore.of(out, report).update(config.decisions, progress)
    report, withdrawn = without_withdrawn(report, matched.decisions)
    if path and config.update_baseline:
        if path.exists():
            load_baseline(path)  # Never write over a file that is something else.
        Baseline.of(report, findings_to_accept(report, config.threshold)).save(path)
    baseline = load_baseline(path) if path else None
    checks = run_checks(report, matched.decisions, config, limits, baseline)
    if config.junit:
        write_junit(config.junit, checks)
    warnings += matched.warnings + withdrawn
    if report.reliability == "weak":
        warnings.append(_WEAK)
    judged = {check.rule for check in checks}
    warnings += [f"{x.title}: {x.detail}" for x in report.set_issues if x.name not in judged]
    return GateResult(checks, warnings + (_differences(baseline, report) if baseline else []))


def _differences(baseline: Baseline, report: Report) -> list[str]:
    warnings = [
        f"The baseline was made with {name} {then}, and this scan with {now}. "
        "New findings may come from that alone: review them, then run with --update-baseline."
        for name, then, now in baseline.other_settings(report)
    ]
    return [*warnings, _VERSION_1] if baseline.is_version_1 else warnings
