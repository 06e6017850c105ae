"""Each command's result, in words."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite.commands.result import Result
from cleanlab_lite.errors import listing
from cleanlab_lite.text import plural
from ilfb.terminal import Terminal, duration

if TYPE_CHECKING:
    from cleanlab_lite.commands.gate import GateResult
    from cleanlab_lite.report.schema import Report

_MAX_PAIRS = 5
_MAX_SUSPECTS = 10
_MAX_CLASSES = 3
_MAX_FILES = 3
_MAX_VERDICTS = 10
_MAX_MATRIX = 10
_VIEWS = {
    "features": "features",
    "patch_tokens": "patch tokens",
    "pixel_cnn": "a CNN on the pixels",
    "class_names": "the class names",
    "pred_probs": "your probabilities",
    "network": "the trained network",
}


def report(terminal: Terminal, result: Result) -> None:
    from cleanlab_lite.report.changes import describe_changes
    from cleanlab_lite.report.held_out import describe_split
    from cleanlab_lite.report.summary import describe_captions, describe_suggestions
    from cleanlab_lite.tasks import open_report

    summary, out, found = result.summary, result.out, open_report(result.out)
    task, labelled, unscored = found.task, found.task.is_labelled, found.reliability == "none"
    terminal.say()
    skipped = summary["label_not_scored"]
    tally = summary | {"scored": summary["scored"] - skipped, "not_scored": skipped}
    statuses = ("scored", "not_scored", "unreadable", "missing", "unlabeled")
    counts = _counts(tally, *statuses, word=task.word)
    terminal.say(f"{task.describe(summary)}, {duration(summary['seconds'])}: {counts}")
    faulty = found.with_status("unreadable", "missing").nonzero()[0]
    if ids := found.table["id"].take(faulty).to_pylist():
        terminal.say(f"Could not be read: {listing(ids, _MAX_FILES)}.")
    if summary["held_out"] or summary["set_issues"]:
        terminal.say()
        _verdicts(terminal, summary, describe_split)
        terminal.say()
    is_starting = found.has_first_labels and unscored
    if not is_starting:
        _noise_rate(terminal, summary, labelled)
    if suggestions := describe_suggestions(summary):
        terminal.say(suggestions)
    if changes := describe_changes(summary["changes"]):
        terminal.say(changes)
    if summary["decided"]:
        terminal.say(f"Decided already, and not listed again: {summary['decided']:,}.")
    if labelled and not is_starting:
        views = ", ".join(
            f"{_VIEWS.get(name, task.word(name))} ({share:.0%})"
            for name, share in summary["views"].items()
        )
        terminal.say("Reliability: ", (summary["reliability"], "bold"), f". Scored by: {views}.")
    elif sides := summary["shorter_sides"]:
        terminal.say(
            f"Shorter sides: {sides[0]:,} to {sides[-1]:,} px, with a median of {sides[2]:,}."
        )
    if captions := describe_captions(summary):
        terminal.say(captions)
    _other_issues(terminal, found, but="label" if labelled else "outlier")
    pairs = summary["confusions"][:_MAX_PAIRS]
    lines = [(f"{p['count']:,}", p["label"], p["suggested_label"]) for p in pairs]
    terminal.table("Most confused", ("suspects", "label", "suggested"), lines)
    by_class = sorted(summary.get("suggestions", {}).items(), key=lambda item: -item[1]["sure"])
    counted = [(f"{n['sure']:,}", f"{n['unsure']:,}", name) for name, n in by_class[:_MAX_MATRIX]]
    terminal.table("Most suggested", ("sure", "unsure", "class"), counted)
    for table in task.terminal_tables(summary, found):
        terminal.table(table.title, table.header, table.rows)
    worst = found.worst_first(found.open_suspects)[:_MAX_SUSPECTS]
    title = "Worst suspects" if labelled else "Rejected, worst first"
    _rows(terminal, found, title, worst, ["id", "label", "suggested_label"] if labelled else ["id"])
    if not unscored:
        doubtful = found.most_doubtful(_MAX_SUSPECTS - len(worst))
        title = "Next most doubtful, not flagged" if labelled else "Least typical, but kept"
        _rows(terminal, found, title, doubtful, ["id", "label"] if labelled else ["id"])
    terminal.say()
    _next(terminal, "Review: ", "review", out)
    terminal.say("         or open ", (str(out / "report.html"), "cyan"))
    more = ["--label-unlabeled"] if found.has_first_labels else []
    _next(terminal, "Export: ", "export", out, "cleaned", *more)
    if task.suggests_for_images and not more and summary["settings"]["backbone"]:
        _next(terminal, "Train:  ", "train", _near(summary["settings"]["data"]), "--report", out)


def _noise_rate(terminal: Terminal, summary: dict[str, Any], labelled: bool) -> None:
    # A discriminator's losses rank the images, but do not show where the junk begins.
    unknown = (
        summary["reliability"] == "none" or summary["settings"].get("scorer") == "discriminator"
    )
    terminal.say(
        f"Estimated {'noise rate' if labelled else 'share of junk'}: ",
        ("unknown" if unknown else f"{summary['noise_rate']:.1%}", "bold"),
        "" if unknown else _noise_range(summary),
        " (a weak guess)" if summary["reliability"] == "weak" else "",
        ". Suspects: " if labelled else ". Rejected: ",
        (f"{summary['suspects']:,}", "bold"),
        f" ({summary['suspect_rate']:.1%}).",
    )


def _verdicts(
    terminal: Terminal, summary: dict[str, Any], describe: Callable[[Mapping[str, Any]], str]
) -> None:
    """On each held-out split, and each fault of the whole set."""
    from cleanlab_lite.report.set_issues import TITLES

    for split in summary["held_out"][:_MAX_VERDICTS]:
        terminal.say("Held out, ", (split["name"], "bold"), f": {describe(split)}")
    for issue in summary.get("set_issues", [])[:_MAX_VERDICTS]:
        terminal.say((f"{TITLES[issue['name']]}: ", "bold yellow"), issue["detail"])
    for key in ("held_out", "set_issues"):
        if more := summary.get(key, [])[_MAX_VERDICTS:]:
            terminal.say(f"The summary has {len(more):,} more under {key}.")


def _noise_range(summary: dict[str, Any]) -> str:
    low, high = summary["noise_low"], summary["noise_high"]
    return "" if high is None else f", and plausibly {low:.1%} to {high:.1%}"


def training(terminal: Terminal, result: Result) -> None:
    from cleanlab_lite.report.held_out import describe_leaks

    summary = result.summary
    terminal.say()
    terminal.say(
        f"Trained on {summary['trained_on']:,} of {plural(summary['samples'], 'image')}, "
        f"{duration(summary['seconds'])}: ",
        _counts(summary, "relabelled", "dropped", "held_back", "unreadable", "missing"),
    )
    if summary["relabelled"] or summary["dropped"]:
        terminal.say("Each change is listed in ", (str(result.out / "changes.csv"), "cyan"))
    _verdicts(terminal, summary, describe_leaks)
    if "accuracy" in summary:
        _accuracy(terminal, summary)
    else:
        terminal.say("Accuracy was not measured. Give --eval, or a test split.")
    if "gain" in summary:
        low, high = (100 * bound for bound in summary["gain_interval"])
        terminal.say()
        terminal.say(
            f"On the same {plural(summary['evaluated_unleaked'], 'image')}, a model of the labels "
            f"as given: {summary['baseline_accuracy']:.1%}"
        )
        terminal.say(
            "Gain from cleaning: ",
            (f"{100 * summary['gain']:+.1f} points", "bold"),
            f" (95% interval {low:+.1f} to {high:+.1f})",
            ", so no clear difference" if low < 0 < high else "",
        )
        gains = list(summary["class_gains"].items())
        moved = [pair for pair in gains[:_MAX_CLASSES] if pair[1] > 0]
        moved += [pair for pair in gains[-_MAX_CLASSES:] if pair[1] < 0]
        lines = [(f"{100 * gain:+.1f}", name) for name, gain in moved]
        terminal.table("Classes that gained or lost most", ("points", "class"), lines)
    terminal.say()
    _next(terminal, "Next:", "predict", result.out, "IMAGES")


def _accuracy(terminal: Terminal, summary: dict[str, Any]) -> None:
    accuracy, unleaked = (f"{summary['accuracy']:.1%}", "bold"), summary["evaluated_unleaked"]
    terminal.say(f"Accuracy on {plural(summary['evaluated'], 'held-out image')}: ", accuracy)
    if 0 < unleaked < summary["evaluated"]:
        accuracy = (f"{summary['accuracy_unleaked']:.1%}", "bold")
        terminal.say(f"Accuracy on the {unleaked:,} that have not leaked: ", accuracy)
    by_class, confusion = summary["accuracy_by_class"], summary["confusion"]
    names = sorted({*confusion, *(name for row in confusion.values() for name in row)})
    if summary["task"] != "tags" and len(names) <= _MAX_MATRIX:
        lines = [
            (f"{by_class[name]:.1%}", name, *(f"{row.get(each, 0):,}" for each in names))
            for name, row in confusion.items()
            if name in by_class
        ]
        title = "By class, with the number that was taken for each"
        terminal.table(title, ("accuracy", "class", *names), lines)
    else:
        worst = sorted(by_class, key=by_class.get)[:_MAX_MATRIX]
        title = "The least accurate. summary.json has all, and the confusion matrix"
        terminal.table(title, ("accuracy", "class"), [(f"{by_class[x]:.1%}", x) for x in worst])


def predictions(terminal: Terminal, summary: dict[str, Any]) -> None:
    terminal.say(
        f"Wrote {summary['file']}: {_counts(summary, 'predicted', 'unreadable', 'missing')}"
    )
    if summary["unknown"]:
        terminal.say(
            f"Unlike every class, and marked in the column unknown: {summary['unknown']:,}."
        )
    lines = [(f"{count:,}", name) for name, count in summary["classes"].items()]
    terminal.table("Most predicted", ("images", "class"), lines[:_MAX_SUSPECTS])


def export(terminal: Terminal, summary: dict[str, Any]) -> None:
    from cleanlab_lite.report.held_out import describe_leaks

    tasks = summary["format"] == "label-studio"
    count = plural(
        summary.get("pictures", summary["written"]), "Label Studio task" if tasks else "image"
    )
    terminal.say(f"Wrote {count} to {summary['dest']}.")
    if (selected := summary.get("selected")) is not None:
        rest = summary.get("pictures", summary["written"]) - selected
        whole = f" The other {rest:,} are held out, and not thinned." if rest else ""
        terminal.say(f"Selected for their variety: {selected:,}.{whole}")
    if splits := summary.get("splits"):
        terminal.say(f"New splits: {', '.join(f'{n:,} in {name}' for name, n in splits.items())}.")
    elif leaky := [split for split in summary.get("held_out", []) if split["leaked"]]:
        _verdicts(terminal, {"held_out": leaky}, lambda x: f"in the source, {describe_leaks(x)}")
    if tasks:
        terminal.say(
            "In Label Studio, paste the .xml file as the labelling config, then import the .json."
        )
    elif summary["changes"]:
        lines = [(f"{count:,}", change) for change, count in summary["changes"].items()]
        terminal.table(
            f"Changes, each listed in {summary['changes_file']}",
            ("rows" if "pictures" in summary else "images", "change"),
            lines,
        )


def audit(terminal: Terminal, out: Path, summary: dict[str, Any]) -> None:
    if summary["pending"]:
        terminal.say(
            f"The sample has {summary['size']:,} images, of which {summary['pending']:,} are still "
            "to be judged. Keep an image if its label is right, and else relabel or drop it."
        )
        _next(terminal, "Judge them:", "review", out)
        terminal.say("            or fill in ", (summary["file"], "cyan"))
        _next(terminal, "Then:      ", "audit", out)
        return
    terminal.say(f"From {summary['size']:,} judged images, the share that is wrong or off-topic:")
    for title, keys in (
        ("As scanned:        ", ("error_rate", "low", "high")),
        ("As export would be:", ("remaining_rate", "remaining_low", "remaining_high")),
    ):
        rate, low, high = (f"{summary[key]:.1%}" for key in keys)
        terminal.say(f"  {title} ", (rate, "bold"), f" (95% interval {low} to {high})")


def gate(terminal: Terminal, result: "GateResult", out: Path, baseline: Path | None) -> None:
    for check in result.checks:
        mark = ("pass", "green") if check.passed else ("FAIL", "bold red")
        terminal.say(mark, f"  {check.rule}: {check.message}")
        for case in check.cases:
            terminal.say("      - ", (case.id, "bold"), f": {case.reason}")
        if check.count > len(check.cases) > 0:
            terminal.say(f"      and {check.count - len(check.cases):,} more")
    terminal.say(
        ("The gate passed.", "bold green") if result.passed else ("The gate failed.", "bold red")
    )
    if not result.passed:
        _next(terminal, "To see the images:", "review", out)
    if not result.passed and baseline:
        accept = ("--baseline", baseline, "--update-baseline")
        _next(terminal, "If they are fine: ", "gate", out, *accept)


def _other_issues(terminal: Terminal, found: "Report", but: str) -> None:
    from cleanlab_lite.report.markdown import issue_counts

    counts, kinds = issue_counts(found), (k for k in found.task.issue_kinds if k.name != but)
    lines = [(f"{counts[k.name]:,}", k.title, k.name) for k in kinds if k.name in counts]
    terminal.table("Other issues", ("count", "issue", "name"), lines)


def _rows(terminal: Terminal, found: "Report", title: str, rows: Any, columns: list[str]) -> None:
    briefs = map(found.task.in_brief, found.table.take(rows).to_pylist())
    lines = [(f"{x['inlier_prob']:.4f}", *(x[name] or "" for name in columns)) for x in briefs]
    header = ["inlier_prob", *(name.removesuffix("_label") for name in columns)]
    terminal.table(title, header, lines)


def _counts(summary: dict[str, Any], *names: str, word: Callable[[str], str] = str) -> str:
    found = (name for name in names if summary[name])
    counts = ", ".join(f"{summary[name]:,} {word(name).replace('_', ' ')}" for name in found)
    ignored = f" {plural(summary['ignored'], 'other file')} ignored." if summary["ignored"] else ""
    return f"{counts or 'no changes'}.{ignored}"


def _near(data: str) -> Path | str:
    path = Path(data)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else data


def _next(terminal: Terminal, lead: str, *words: object) -> None:
    terminal.say(f"{lead} ", (shlex.join(["ilfb", *map(str, words)]), "cyan"))
