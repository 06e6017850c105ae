"""Each command's result, in words."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cleanlab_lite.pipeline.run import Result
from cleanlab_lite.report.text import plural
from ilfb.terminal import Terminal, duration

if TYPE_CHECKING:
    from cleanlab_lite.commands.gate import GateResult

_MAX_PAIRS = 5
_MAX_SUSPECTS = 10
_MAX_CLASSES = 3
_BOX_STATUSES = {"unreadable": "broken or unreadable", "unlabeled": "with no box"}
_VIEWS = {
    "features": "features",
    "patch_tokens": "patch tokens",
    "pixel_cnn": "a CNN on the pixels",
    "class_names": "the class names",
    "pred_probs": "your probabilities",
    "context": "size and surroundings",
    "network": "the trained network",
}


def report(terminal: Terminal, result: Result) -> None:
    summary, out = result.summary, result.out
    labelled, void = summary["command"] == "scan", summary["reliability"] == "none"
    terminal.say()
    classes = f" in {len(summary['classes']):,} classes" if labelled else ""
    classes = f" with {plural(len(summary['tags']), 'tag')}" if "tags" in summary else classes
    skipped = summary["label_not_scored"]
    tally = summary | {"scored": summary["scored"] - skipped, "not_scored": skipped}
    counts = _counts(tally, "scored", "not_scored", "unreadable", "missing", "unlabeled")
    size = plural(summary["samples"], "row" if "pictures" in summary else "image")
    size += f" of {plural(summary['pictures'], 'image')}" if "pictures" in summary else ""
    terminal.say(f"{size}{classes}, {duration(summary['seconds'])}: {counts}")
    # A discriminator's losses rank the images, but do not show where the junk begins.
    unknown = void or summary["settings"].get("scorer") == "discriminator"
    terminal.say(
        f"Estimated {'noise rate' if labelled else 'share of junk'}: ",
        ("unknown" if unknown else f"{summary['noise_rate']:.1%}", "bold"),
        "" if unknown else _noise_range(summary),
        " (a weak guess)" if summary["reliability"] == "weak" else "",
        ". Suspects: " if labelled else ". Rejected: ",
        (f"{summary['suspects']:,}", "bold"),
        f" ({summary['suspect_rate']:.1%}).",
    )
    if summary["decided"]:
        terminal.say(f"Decided already, and not listed again: {summary['decided']:,}.")
    if labelled:
        views = ", ".join(
            f"{_VIEWS[name]} ({share:.0%})" for name, share in summary["views"].items()
        )
        terminal.say("Reliability: ", (summary["reliability"], "bold"), f". Scored by: {views}.")
    elif sides := summary["shorter_sides"]:
        terminal.say(
            f"Shorter sides: {sides[0]:,} to {sides[-1]:,} px, with a median of {sides[2]:,}."
        )
    _other_issues(terminal, result, but="label" if labelled else "outlier")
    if pairs := summary["confusions"][:_MAX_PAIRS]:
        lines = [(f"{p['count']:,}", p["label"], p["suggested_label"]) for p in pairs]
        terminal.table("Most confused", ("suspects", "label", "suggested"), lines)
    _rates(terminal, summary)
    if summary["issues"].get("needs_vote"):
        _least_sure(terminal, result)
    if summary["suspects"]:
        _worst(terminal, result, ["id", "label", "suggested_label"] if labelled else ["id"])
    if not void and summary["suspects"] < _MAX_SUSPECTS:
        _next_most_doubtful(terminal, result, _MAX_SUSPECTS - summary["suspects"], labelled)
    terminal.say()
    _next(terminal, "Review: ", "review", out)
    terminal.say("         or open ", (str(out / "report.html"), "cyan"))
    _next(terminal, "Export: ", "export", out, "cleaned")
    if labelled and summary["settings"]["backbone"] and "pictures" not in summary:
        _next(terminal, "Train:  ", "train", _near(summary["settings"]["data"]), "--report", out)


def _noise_range(summary: dict[str, Any]) -> str:
    low, high = summary["noise_low"], summary["noise_high"]
    return "" if high is None else f", and plausibly {low:.1%} to {high:.1%}"


def training(terminal: Terminal, result: Result) -> None:
    summary = result.summary
    terminal.say()
    terminal.say(
        f"Trained on {summary['trained_on']:,} of {plural(summary['samples'], 'image')}, "
        f"{duration(summary['seconds'])}: ",
        _counts(summary, "relabelled", "dropped", "held_back", "unreadable", "missing"),
    )
    if summary["leaked"]:
        terminal.say(
            f"Of those dropped, {summary['leaked']:,} share an image or a group with held-out data."
        )
    if "accuracy" in summary:
        accuracy = (f"{summary['accuracy']:.1%}", "bold")
        terminal.say(f"Accuracy on {plural(summary['evaluated'], 'held-out image')}: ", accuracy)
    else:
        terminal.say("Accuracy was not measured. Give --eval, or a test split.")
    if "gain" in summary:
        low, high = (100 * bound for bound in summary["gain_interval"])
        terminal.say(f"Trained on the data as given: {summary['baseline_accuracy']:.1%}")
        terminal.say(
            "Gain from cleaning: ",
            (f"{100 * summary['gain']:+.1f} points", "bold"),
            f" (95% interval {low:+.1f} to {high:+.1f})",
            ", so no clear difference" if low < 0 < high else "",
        )
        gains = list(summary["class_gains"].items())
        moved = [pair for pair in gains[:_MAX_CLASSES] if pair[1] > 0]
        moved += [pair for pair in gains[-_MAX_CLASSES:] if pair[1] < 0]
        if moved:
            lines = [(f"{100 * gain:+.1f}", name) for name, gain in moved]
            terminal.table("Classes that gained or lost most", ("points", "class"), lines)
    terminal.say()
    _next(terminal, "Next:", "predict", result.out, "IMAGES")


def predictions(terminal: Terminal, summary: dict[str, Any]) -> None:
    terminal.say(
        f"Wrote {summary['file']}: {_counts(summary, 'predicted', 'unreadable', 'missing')}"
    )
    lines = [(f"{count:,}", name) for name, count in summary["classes"].items()]
    terminal.table("Most predicted", ("images", "class"), lines[:_MAX_SUSPECTS])


def export(terminal: Terminal, summary: dict[str, Any]) -> None:
    tasks = summary["format"] == "label-studio"
    count = plural(summary.get("pictures", summary["written"]), "task" if tasks else "image")
    terminal.say(f"Wrote {count} to {summary['dest']}.")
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
            "to be judged. Confirm an image if its label is right, and else relabel or drop it."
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


def _other_issues(terminal: Terminal, result: Result, but: str) -> None:
    """With the page's titles. In a detection set, an issue of a whole image counts once."""
    from cleanlab_lite.issues import KINDS  # Late, since --help needs none of it.

    counts, lines = result.summary["issues"], []
    frame = result.to_pandas() if "pictures" in result.summary else None
    for kind in (kind for kind in KINDS if counts.get(kind.name) and kind.name != but):
        count = counts[kind.name]
        if frame is not None and kind.about == "picture":
            count = frame.image_id[[kind.name in issues for issues in frame.issues]].nunique()
        lines.append((f"{count:,}", kind.title, kind.name))
    if lines:
        terminal.table("Other issues", ("count", "issue", "name"), lines)


def _rates(terminal: Terminal, summary: dict[str, Any]) -> None:
    tags = [tag for tag in summary.get("tags", ()) if tag["missed"] is not None]
    tags.sort(key=lambda tag: -tag["missed"])
    if lines := [(f"{t['missed']:.1%}", f"{t['added']:.1%}", t["name"]) for t in tags]:
        terminal.table("Tags most often missed", ("missed", "added", "tag"), lines[:_MAX_PAIRS])
    rated = [each for each in summary.get("annotators", ()) if each["accuracy"] is not None]
    if lines := [(f"{a['accuracy']:.1%}", f"{a['count']:,}", a["name"]) for a in rated]:
        terminal.table(
            "Annotators, least accurate first", ("accuracy", "votes", "name"), lines[:_MAX_SUSPECTS]
        )


def _least_sure(terminal: Terminal, result: Result) -> None:
    frame = result.to_pandas()
    doubted = frame[["needs_vote" in issues for issues in frame.issues]]
    worst = doubted.nsmallest(_MAX_PAIRS, "suggested_prob")[
        ["suggested_prob", "id", "suggested_label"]
    ]
    lines = [(f"{prob:.2f}", *texts) for prob, *texts in worst.itertuples(index=False)]
    terminal.table("Most in need of another vote", ("sure", "id", "best label"), lines)


def _worst(terminal: Terminal, result: Result, columns: list[str]) -> None:
    frame = result.to_pandas()
    frame.loc[["outlier" in issues for issues in frame.issues], "suggested_label"] = "(off-topic)"
    worst = frame[frame.suspect & frame.decision.isna()].sort_values(
        ["inlier_prob", "loss"], ascending=[True, False]
    )
    rows = worst[["inlier_prob", *columns]].head(_MAX_SUSPECTS).itertuples(index=False)
    header = ["inlier_prob", *(name.removesuffix("_label") for name in columns)]
    title = "Worst suspects" if "label" in columns else "Rejected, worst first"
    terminal.table(title, header, [(f"{prob:.4f}", *texts) for prob, *texts in rows])


def _next_most_doubtful(terminal: Terminal, result: Result, count: int, labelled: bool) -> None:
    frame = result.to_pandas()
    doubted = frame[
        frame.selected & frame.decision.isna() & ((frame.inlier_prob < 1) | (not labelled))
    ]
    columns = ["id", "label"] if labelled else ["id"]
    worst = doubted.sort_values(["inlier_prob", "loss"], ascending=[True, False]).head(count)
    rows = worst[["inlier_prob", *columns]].itertuples(index=False)
    if lines := [(f"{prob:.4f}", *texts) for prob, *texts in rows]:
        title = "Next most doubtful, not flagged" if labelled else "Least typical, but kept"
        terminal.table(title, ("inlier_prob", *columns), lines)


def _counts(summary: dict[str, Any], *names: str) -> str:
    words = {name: name.replace("_", " ") for name in names}
    words |= _BOX_STATUSES if "pictures" in summary else {}
    counts = ", ".join(f"{summary[name]:,} {words[name]}" for name in names if summary[name])
    ignored = f" {plural(summary['ignored'], 'other file')} ignored." if summary["ignored"] else ""
    return f"{counts or 'no changes'}.{ignored}"


def _near(data: str) -> Path | str:
    path = Path(data)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else data


def _next(terminal: Terminal, lead: str, *words: object) -> None:
    terminal.say(f"{lead} ", (shlex.join(["ilfb", *map(str, words)]), "cyan"))
