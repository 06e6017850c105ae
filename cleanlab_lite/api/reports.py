"""The commands that work on a finished scan. Each argument is the option of the same name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite import settings
from cleanlab_lite.commands.export import run_export
from cleanlab_lite.commands.gate import GateResult, run_gate
from cleanlab_lite.pipeline.run import Result
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import AnyPath, GateConfig, as_path, as_paths


def export(
    out: AnyPath | Result,
    dest: AnyPath,
    *,
    format: settings.ExportFormat | None = None,
    decisions: AnyPath | Sequence[AnyPath] | None = None,
    on_suspect: settings.OnSuspect = settings.ExportCleaningConfig.on_suspect,
    drop: Sequence[str] | None = None,
    keep_issue: Sequence[str] | None = None,
    data: AnyPath | None = None,
    image_root: AnyPath | None = None,
    threshold: float | None = None,
) -> dict[str, Any]:
    """Write the cleaned set, as `ilfb export` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    dest, format
        A new folder or file, and its format where the name does not tell.
    decisions, on_suspect, drop, keep_issue, threshold
        What to drop, keep and relabel.
    data, image_root : path, optional
        Where the data is, if it has moved.

    Returns
    -------
    dict
        What `ilfb export --json` prints.
    """
    config = settings.ExportConfig(
        Path(dest), format, as_path(data), as_path(image_root), threshold
    )
    cleaning = settings.ExportCleaningConfig(on_suspect, as_paths(decisions), drop, keep_issue)
    return run_export(_folder(out), config, cleaning, SILENT)


def gate(
    out: AnyPath | Result,
    *,
    max_suspect_rate: float | None = None,
    max_unreadable: int = GateConfig.max_unreadable,
    max_leaks: int = GateConfig.max_leaks,
    max_issues: Mapping[str, int | float | str] | Sequence[str] | None = None,
    threshold: float | None = None,
    decisions: AnyPath | Sequence[AnyPath] | None = None,
    baseline: AnyPath | None = None,
    update_baseline: bool = GateConfig.update_baseline,
    junit: AnyPath | None = None,
) -> GateResult:
    """Pass or fail a finished scan, as `ilfb gate` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    max_suspect_rate, max_unreadable, max_leaks, max_issues, threshold
        The limits. `max_issues` is such as `{"blurry": 10, "duplicate": "2%"}`.
    decisions, baseline, update_baseline
        The findings that do not count.
    junit : path, optional
        Where to write JUnit XML too.

    Returns
    -------
    GateResult
        It has `passed`, `checks` and `warnings`, and is true if the gate passed.
    """
    if isinstance(max_issues, Mapping):
        max_issues = [f"{kind}={limit}" for kind, limit in max_issues.items()]
    limits = (max_suspect_rate, max_unreadable, max_leaks, threshold)
    files = (as_path(baseline), update_baseline, as_path(junit))
    return run_gate(
        _folder(out), GateConfig(*limits, *files, max_issues, as_paths(decisions)), SILENT
    )


def _folder(out: AnyPath | Result) -> Path:
    return out.out if isinstance(out, Result) else Path(out)
