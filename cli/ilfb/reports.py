"""The commands that work on stored results. None of them starts with torch."""

import os
import webbrowser
from dataclasses import asdict
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Annotated, Literal, get_args

from typer import Argument, BadParameter, Exit, Option

from cleanlab_lite.settings import (
    DEFAULT_AUDIT_SIZE,
    AuditConfig,
    ExportCleaningConfig,
    ExportConfig,
    ExportFormat,
    GateConfig,
)
from ilfb import options, show
from ilfb.options import option
from ilfb.terminal import Terminal

GATE_FAILED = 3


def rate(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        raise BadParameter("write a rate as 0.02 or 2%") from None


_RATE = "The share of suspects to allow, as 0.02 or 2%. Without a baseline, 5% by default."
_limit = partial(option, panel="Other limits")
_GATE = {
    "max_suspect_rate": Option(parser=rate, metavar="RATE", help=_RATE),
    "max_unreadable": _limit("Unreadable or missing files to allow.", "N"),
    "max_leaks": _limit("Leaks between splits to allow.", "N"),
    "max_issues": _limit("Limit an issue, as in blurry=10 or duplicate=2%. Repeatable.", "KIND=N"),
    "decisions": options.Decisions,
    "baseline": option("Count only findings that are not in this file.", "FILE"),
    "update_baseline": option("Write today's findings to --baseline.", None, "--update-baseline"),
    "junit": option("Write JUnit XML too.", "FILE", panel="Output"),
    "threshold": options.SELECTION["threshold"],
}
_DEST = "A new folder, or a new .zip, .parquet, .csv or .json file."
_FORMAT = (
    f"One of {', '.join(get_args(ExportFormat))}. By default, that of DEST's suffix, or else the "
    "layout that the data came in. A manifest becomes class folders."
)
_SPLIT = "Draw new train, val and test splits that part no similar images, as in 80,10,10 or 80,20."
_SELECT = (
    "Write only the most varied of the images, as in 150 or 25%. Labelled test splits stay whole."
)
_moved = partial(option, panel="If the data has moved")
_EXPORT = {
    "dest": Argument(metavar="DEST", help=_DEST),
    "format": option(_FORMAT, "NAME"),
    "select": Annotated[str | None, option(_SELECT, "N")],
    "split": Annotated[str | None, option(_SPLIT, "SHARES")],
    "data": _moved("Where the data is now.", "DATA", "--data"),
    "image_root": _moved("Where a manifest's paths now start.", "DIR"),
    "threshold": options.SELECTION["threshold"],
}
_ON_SUSPECT = (
    "drop, relabel or keep a suspect. relabel drops it if the suggestion is unsure. The default is "
    "drop, but relabel for several annotators, and keep for boxes and masks."
)
_CLEANING = options.CLEANING | {
    "on_suspect": Annotated[
        Literal["drop", "relabel", "keep"] | None, option(_ON_SUSPECT, "ACTION")
    ],
    "label_unlabeled": options.cleaning(
        "Give unlabeled images their suggested label, where it is sure.", None, "--label-unlabeled"
    ),
}


def gate(
    out: options.ScanFolder, config: Annotated[GateConfig, _GATE], terminal: options.Output
) -> None:
    """Pass or fail a finished scan, for CI. Exits with 3 if the data is too dirty.

    Example: ilfb gate ilfb-scan --max-suspect-rate 2%
    """
    from cleanlab_lite.commands.gate import run_gate
    from cleanlab_lite.gating import ci

    result = run_gate(out, config, terminal)
    if config.update_baseline:
        terminal.note(f"Wrote {config.baseline}. Commit it.")
    terminal.finish(
        asdict(result) | {"passed": result.passed},
        lambda: show.gate(terminal, result, out, config.baseline),
    )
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
    config: Annotated[ExportConfig, _EXPORT],
    cleaning: Annotated[ExportCleaningConfig, _CLEANING],
    terminal: options.Output,
) -> None:
    """Write a cleaned copy of the data, or its suspects as Label Studio tasks.

    Example: ilfb export ilfb-scan cleaned
    """
    from cleanlab_lite.commands.export import run_export

    summary = run_export(out, config, cleaning, terminal)
    terminal.finish(summary, lambda: show.export(terminal, summary))


_HOST = "The address to listen on. In Docker, give 0.0.0.0. Every request needs the link's token."


def review(
    out: options.ScanFolder,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="By default, any free port.")
    ] = 0,
    host: Annotated[str, Option(metavar="ADDRESS", help=_HOST)] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Keep, relabel or drop the suspects in your browser. Decisions are saved in OUT.

    Example: ilfb review ilfb-scan
    """
    from cleanlab_lite.server.serving import serve

    terminal = Terminal()

    def ready(address: str, launch: str) -> None:
        terminal.say("Review at ", (address, "cyan"), " and press Ctrl-C here to stop.")
        if browser:
            Thread(target=webbrowser.open, args=(launch,), daemon=True).start()

    serve(out, host, port, terminal, ready)


_AUDIT = {
    "size": option(f"Images to draw. The default is {DEFAULT_AUDIT_SIZE}.", "N"),
    "seed": option("Another seed draws a new sample.", "N"),
    "decisions": options.Decisions,
}


def audit(
    out: options.ScanFolder, config: Annotated[AuditConfig, _AUDIT], terminal: options.Output
) -> None:
    """Measure the true error rate: draw a small sample, review it, then run this again.

    Example: ilfb audit ilfb-scan
    """
    from cleanlab_lite.commands.audit import run_audit

    summary = run_audit(out, config, terminal)
    terminal.finish(summary, lambda: show.audit(terminal, out, summary))


def cache(
    *,
    clear: Annotated[bool, Option("--clear", help="Delete what ilfb has cached.")] = False,
    terminal: Annotated[Terminal, options.only(options.OUTPUT, "as_json")],
) -> None:
    """Show where the cache is, and its size. ILFB_CACHE moves it."""
    from rich.filesize import decimal

    from cleanlab_lite.commands.cache import run_cache

    summary = run_cache(clear)
    size = f"cleared {decimal(summary['cleared'])}" if clear else decimal(summary["bytes"])
    terminal.finish(summary, lambda: terminal.say(f"Cache at {summary['folder']}: {size}"))
