"""Fill the page's template and its charts."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import jinja2
import numpy as np

from cleanlab_lite.decisions.sources import CLUSTER
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.thumbnails import data_uri
from cleanlab_lite.report.changes import describe_changes
from cleanlab_lite.report.held_out import describe_split, is_sound
from cleanlab_lite.report.schema import Report
from cleanlab_lite.report.summary import confusions, describe_captions, describe_suggestions
from cleanlab_lite.settings import DEFAULT_AUDIT_SIZE
from cleanlab_lite.task import Task

templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_MAX_CLASSES = 12
_BINS = 20


def render_page(
    report: Report,
    summary: dict[str, Any],
    data: dict[str, Any],
    grids: Sequence[bytes],
    served: bool = False,
) -> bytes:
    """`data` goes to the page's scripts. `grids` are PNGs of a generator's samples."""
    page = templates.get_template("page.html").render(
        name=PurePath(report.settings["data"]).name,
        task=report.task,
        labelled=report.task.is_labelled,
        scripts=_task_files(report.task, "card.js"),
        plan_scripts=_task_files(report.task, "plan.js"),
        styles=_task_files(report.task, "card.css"),
        summary=summary,
        changes=describe_changes(report.changes),
        splits=[(x["name"], describe_split(x), is_sound(x)) for x in report.held_out_splits],
        suggestions=describe_suggestions(summary),
        captions=describe_captions(summary),
        set_issues=report.set_issues,
        served=served,
        audit_size=DEFAULT_AUDIT_SIZE,
        confusion=confusion_map(report),
        bars=histogram(report),
        grids=[data_uri(grid, "png") for grid in grids],
        data=data | {"header": Line._fields, "cluster_source": CLUSTER},
    )
    return page.encode(errors="backslashreplace")


def _task_files(task: Task, name: str) -> str:
    """The files of this name in the task's folder, after those of the tasks that it extends."""
    kinds = (kind for kind in reversed(type(task).__mro__) if issubclass(kind, Task))
    paths = (Path(inspect.getfile(kind)).with_name(name) for kind in kinds)
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.is_file())


@dataclass(frozen=True)
class ConfusionMap:
    """`counts[i][j]` suspects are labelled `names[i]` and taken for `names[j]`."""

    names: list[str]
    counts: list[list[int]]
    highest: int


@dataclass(frozen=True)
class Bar:
    """The rows with an inlier probability from `low` to `high`. `height` is 0 to 1, by logs."""

    low: float
    high: float
    count: int
    suspects: int
    height: float


def confusion_map(report: Report) -> ConfusionMap:
    """For the classes of the most confused pairs."""
    pairs = confusions(report)
    ranked = dict.fromkeys(name for pair, _ in pairs.most_common() for name in pair)
    names = sorted(list(ranked)[:_MAX_CLASSES])
    counts = [[pairs[label, suggested] for suggested in names] for label in names]
    return ConfusionMap(names, counts, max(pairs.values(), default=0))


def histogram(report: Report) -> list[Bar]:
    inlier_prob = report.numbers("inlier_prob")
    counts, edges = np.histogram(inlier_prob[~np.isnan(inlier_prob)], _BINS, (0, 1))
    suspects, _ = np.histogram(inlier_prob[report.suspects()], edges)
    heights = np.log1p(counts) / np.log1p(max(counts.max(), 1))
    return list(map(Bar, edges[:-1], edges[1:], counts, suspects, heights))
