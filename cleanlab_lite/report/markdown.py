"""summary.md: a scan in one screen, to paste into a pull request."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from cleanlab_lite.report.changes import describe_changes
from cleanlab_lite.report.held_out import describe_split
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import describe_captions, describe_suggestions
from cleanlab_lite.text import percent, printable

_MAX_TEXT_LENGTH = 1000  # Keeps a step summary far below GitHub's 1 MiB.
_MAX_LINES = 5  # Of each list.


def as_code(text: str) -> str:
    """A code span, the one place where Markdown makes no link, mention or tag of anything."""
    text = printable(text)[:_MAX_TEXT_LENGTH]
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def render_markdown(report: Report, summary: Mapping[str, Any]) -> bytes:
    name = PurePath(report.settings["data"]).name
    parts = [f"## ilfb: {as_code(name)}", " ".join(_headline(report, summary))]
    worst = report.shared.table.take(report.worst_first(report.open_suspects)[:_MAX_LINES])
    counts = [f"{count:,} {kind}" for kind, count in issue_counts(report).items()]
    counts += [f"{summary[kind]:,} {kind}" for kind in ("unreadable", "missing") if summary[kind]]
    worst_title = "Worst suspects" if report.task.is_labelled else "Rejected, worst first"
    lists = {
        "Held-out splits": [
            as_code(f"{split['name']}: {describe_split(split)}") for split in summary["held_out"]
        ],
        "Faults of the whole set": [
            f"**{x.name}**: {as_code(x.detail)}" for x in report.set_issues
        ],
        "Issues": [", ".join(counts)] if counts else [],
        worst_title: [
            f"{as_code(row['id'])}: {as_code(row['detail'] or 'suspect')}"
            for row in worst.select(["id", "detail"]).to_pylist()
        ],
    }
    for title, lines in lists.items():
        if len(lines) > _MAX_LINES:
            lines = [*lines[:_MAX_LINES], f"and {len(lines) - _MAX_LINES:,} more"]
        if lines:
            parts.append("\n- ".join([f"**{title}**", *lines]))
    return ("\n\n".join(parts) + "\n").encode()


def issue_counts(report: Report) -> dict[str, int]:
    """By name, for the kinds that were found. An issue of a whole image counts once for it.

    Leaks are left to the verdicts on the splits, unless those count none.
    """
    counts, has_verdict = {}, any(split["leaked"] for split in report.held_out_splits)
    for kind in report.task.issue_kinds:
        images = report.image_numbers[report.with_issue(kind.name)]
        if len(images) and not (kind.name == "leak" and has_verdict):
            counts[kind.name] = len(set(images)) if kind.of_image else len(images)
    return counts


def _headline(report: Report, summary: Mapping[str, Any]) -> Iterator[str]:
    found = "Suspects" if report.task.is_labelled else "Rejected"
    yield f"{report.task.describe(summary)}."
    if suggestions := describe_suggestions(summary):
        yield suggestions
    if report.reliability == "none" and summary["scored"]:
        yield "The labels **could not be scored**."
    elif summary["scored"]:
        yield f"{found}: **{summary['suspects']:,}** ({percent(summary['suspect_rate'])})."
    if report.reliability in ("good", "weak"):
        low, high = map(percent, report.noise_range or (None, None))
        plausibly = f", and plausibly {low} to {high}" if high else ""
        yield f"Noise rate: {percent(summary['noise_rate'])}{plausibly}."
        yield f"Reliability: **{report.reliability}**."
    if captions := describe_captions(summary):
        yield captions
    if changes := describe_changes(report.changes):
        yield changes
