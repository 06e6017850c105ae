"""Progress and messages on stderr, results on stdout, and users' text as text in both."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cleanlab_lite.progress import Advance, Progress
from cleanlab_lite.text import printable

_SECONDS_BETWEEN_LINES = 15
_SECONDS_WORTH_A_LINE = 1

Part = str | tuple[str, str]
"""Text, or text with its style."""


class Terminal(Progress):
    """Bars and tables on a terminal. Plain lines, never wrapped, in a pipe or a CI log."""

    def __init__(self, as_json: bool = False, quiet: bool = False, verbose: bool = False) -> None:
        self._verbose = verbose
        self._warned: set[str] = set()
        self._first_rank = os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ
        self._as_json, self._quiet = as_json, quiet or not self._first_rank
        self._out = Console(soft_wrap=True)
        self._err = Console(soft_wrap=True, stderr=True)

    @contextmanager
    def task(self, title: str, total: int | None = None, unit: str = "images") -> Iterator[Advance]:
        started = last_line = time.monotonic()
        done = 0

        def rate() -> float:
            return done / max(time.monotonic() - started, 1e-6)

        with self._bar(title, total) as show:

            def advance(count: int) -> None:
                nonlocal done, last_line
                done += count
                now = time.monotonic()
                speed = f"{rate():,.0f} {unit}/s"
                if show:
                    show(done, speed if total else f"{done:,} {unit}")
                elif now - last_line > _SECONDS_BETWEEN_LINES:
                    last_line = now
                    if total:
                        left = duration((total - done) / rate())
                        self.note(f"{title}: {done:,} of {total:,}, {speed}, {left} left")
                    else:
                        self.note(f"{title}: {done:,} {unit} so far, {speed}")

            yield advance
        if (seconds := time.monotonic() - started) >= _SECONDS_WORTH_A_LINE:
            amount = f"{done:,} {unit} in " if total else ""
            self.note(f"{title}: {amount}{duration(seconds)}")

    def note(self, text: str) -> None:
        if not self._quiet:
            self._err.print(_text((text, "dim")))

    def detail(self, text: str) -> None:
        if self._verbose:
            self.note(text)

    def warn(self, text: str) -> None:
        if self._first_rank and text not in self._warned:
            self._warned.add(text)
            self._err.print(_text(("Warning: ", "bold yellow"), text))

    def error(self, text: str) -> None:
        self._err.print(_text(("Error: ", "bold red"), text))

    def finish(self, summary: dict[str, Any], show: Callable[[], None]) -> None:
        """Give the warnings, then the result in the form that was asked for."""
        if not self._first_rank:  # Under torchrun, every rank has the same result.
            return
        for warning in summary.get("warnings", []):
            self.warn(warning)
        if self._as_json:
            print(json.dumps(summary, indent=2))
        elif not self._quiet:
            show()

    def say(self, *parts: Part) -> None:
        """Print a result line. It must not start with users' text: CI runners obey `::`."""
        self._out.print(_text(*parts))

    def command(self, line: str) -> None:
        """A line for a CI runner, which reads stderr too, so that --json keeps stdout."""
        print(line, file=sys.stderr if self._as_json else sys.stdout)

    def table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Print a table, unless it is empty.

        Its first column must be a number, so that no line starts with `::`.
        """
        if not rows:
            return
        self.say()
        self.say((title, "bold"))
        table = Table(box=None, header_style="dim")
        for place, name in enumerate(header):
            table.add_column(_text(name), justify="left" if place else "right", overflow="fold")
        for row in rows:
            table.add_row(*map(_text, row))
        console = self._out if self._out.is_interactive else Console(width=1 << 16)
        console.print(table)

    @contextmanager
    def _bar(self, title: str, total: int | None) -> Iterator[Callable[[int, str], None] | None]:
        if self._quiet or not self._err.is_interactive:
            yield None
            return
        rate = bars.TextColumn("{task.fields[rate]}")
        counted = [bars.BarColumn(), bars.MofNCompleteColumn(), rate, bars.TimeRemainingColumn()]
        label = bars.TextColumn("{task.description}", markup=False)
        columns = (
            [label, *counted]
            if total
            else [bars.SpinnerColumn(), label, rate, bars.TimeElapsedColumn()]
        )
        with bars.Progress(
            *columns, console=self._err, transient=True, refresh_per_second=4
        ) as live:
            task = live.add_task(printable(title), total=total, rate="")
            yield lambda done, rate: live.update(task, completed=done, rate=rate)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _text(*parts: Part) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in styled))
