"""Fill the page's template. The offline page and the served one differ in one script."""

import inspect
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import jinja2

from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.thumbnails import data_uri
from cleanlab_lite.page.charts import confusion_map, histogram
from cleanlab_lite.report.schema import Report
from cleanlab_lite.task import Task

templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(
    report: Report,
    summary: dict[str, Any],
    data: dict[str, Any],
    served: bool,
    grids: Sequence[bytes] = (),
) -> bytes:
    """`data` goes to the page's scripts. `grids` are PNGs of a generator's samples."""
    page = templates.get_template("page.html").render(
        name=PurePath(report.settings["data"]).name,
        task=report.task,
        labelled=report.task.is_labelled,
        scripts=_task_files(report.task, "card.js"),
        styles=_task_files(report.task, "card.css"),
        summary=summary,
        served=served,
        confusion=confusion_map(report),
        bars=histogram(report),
        grids=[data_uri(grid, "png") for grid in grids],
        data=data | {"header": Line._fields},
    )
    return page.encode(errors="backslashreplace")


def _task_files(task: Task, name: str) -> str:
    """The files of this name in the task's folder, after those of the tasks that it extends."""
    kinds = (kind for kind in reversed(type(task).__mro__) if issubclass(kind, Task))
    paths = (Path(inspect.getfile(kind)).with_name(name) for kind in kinds)
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.is_file())
