"""The commands that work on stored results. None of them imports torch."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option

from cleanlab_lite.settings import Cleaning, ExportFormat, Limits, pick
from ilfb import options, show
from ilfb.terminal import Terminal

GATE_FAILED = 3


def rate(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        raise BadParameter("write a rate as 0.02 or 2%") from None


def gate(
    out: options.ScanFolder,
    max_suspect_rate: Annotated[
        float | None,
        Option(
            parser=rate, metavar="RATE", help="As 0.02 or 2%. The default is 5%, with no baseline."
        ),
    ] = None,
    max_unreadable: Annotated[
        int, Option(metavar="N", help="Files that are unreadable or missing.")
    ] = Limits.max_unreadable,
    max_leaks: Annotated[
        int, Option(metavar="N", help="Pictures that are in more than one split.")
    ] = Limits.max_leaks,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Count only findings that are not in this file.")
    ] = None,
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Write today's findings to --baseline.")
    ] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML too.")] = None,
    threshold: options.Threshold = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Pass or fail a finished scan, for CI. Exits 3 if a limit is passed."""
    from cleanlab_lite.report.gate import ci
    from cleanlab_lite.workflows.gate import run_gate

    terminal = Terminal(as_json, quiet)
    result = run_gate(out, pick(Limits, locals()), baseline, update_baseline, junit)
    if update_baseline:
        terminal.note(f"Wrote {baseline}. Commit it.")
    terminal.finish(asdict(result) | {"passed": result.passed}, lambda: show.gate(terminal, result))
    if summary_file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary_file).open("a", encoding="utf-8") as file:
            file.write(ci.step_summary(result.checks))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for command in ci.annotations(result.checks):
            terminal.command(command)
    if not result.passed:
        raise Exit(GATE_FAILED)


def export(
    out: options.ScanFolder,
    dest: Annotated[
        Path,
        Argument(metavar="DEST", help="A new folder, or a new .parquet, .csv or .json file."),
    ],
    form: Annotated[
        ExportFormat | None,
        Option("--format", help="By default, what DEST's suffix says, or else class folders."),
    ] = None,
    decisions: options.Decisions = None,
    on_suspect: Annotated[
        Literal["drop", "relabel", "keep"],
        Option(help="What to do with a suspect. relabel drops it if the suggestion is unsure."),
    ] = "drop",
    data: Annotated[
        Path | None, Option("--data", metavar="DATA", help="Where the data is, if it has moved.")
    ] = None,
    image_root: options.ImageRoot = None,
    threshold: options.Threshold = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write the cleaned set, or its suspects as Label Studio tasks."""
    from cleanlab_lite.workflows.export import run_export

    terminal = Terminal(as_json, quiet)
    summary = run_export(out, dest, form, data, image_root, pick(Cleaning, locals()), terminal)
    terminal.finish(summary, lambda: show.export(terminal, summary))


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete what ilfb has cached.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show where the cache is, and its size. ILFB_CACHE moves it."""
    from rich.filesize import decimal

    from cleanlab_lite.workflows.cache import run_cache

    terminal, summary = Terminal(as_json), run_cache(clear)
    size = f"cleared {decimal(summary['cleared'])}" if clear else decimal(summary["bytes"])
    terminal.finish(summary, lambda: terminal.say(f"Cache at {summary['folder']}: {size}"))
