"""The commands that work on a finished scan. Their options are keyword arguments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite.api.options import make, takes
from cleanlab_lite.commands.export import run_export
from cleanlab_lite.commands.gate import GateResult, run_gate
from cleanlab_lite.commands.result import Result
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import (
    AnyPath,
    ExportCleaningConfig,
    ExportConfig,
    GateConfig,
)


@takes(ExportConfig, ExportCleaningConfig)
def export(out: AnyPath | Result, dest: AnyPath, **options: Any) -> dict[str, Any]:
    """Write the cleaned set, as `ilfb export` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    dest : path
        A new folder or file.
    data : path, optional
        Where the data is, if it has moved.

    Returns
    -------
    dict
        What `ilfb export --json` prints.
    """
    config = make(ExportConfig, options, dest=Path(dest))
    return run_export(_folder(out), config, make(ExportCleaningConfig, options), SILENT)


@takes(GateConfig)
def gate(
    out: AnyPath | Result,
    *,
    max_issues: Mapping[str, int | float | str] | Sequence[str] | None = None,
    **options: Any,
) -> GateResult:
    """Pass or fail a finished scan, as `ilfb gate` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    max_issues : dict, optional
        Limits such as `{"blurry": 10, "duplicate": "2%"}`.

    Returns
    -------
    GateResult
        It has `passed`, `checks` and `warnings`, and is true if the gate passed.
    """
    if isinstance(max_issues, Mapping):
        max_issues = [f"{kind}={limit}" for kind, limit in max_issues.items()]
    return run_gate(_folder(out), make(GateConfig, options, max_issues=max_issues), SILENT)


def _folder(out: AnyPath | Result) -> Path:
    return out.out if isinstance(out, Result) else Path(out)
