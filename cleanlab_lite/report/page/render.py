"""Fill the page's template. The offline page and the served one differ in one script."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import jinja2

from cleanlab_lite.data.thumbnails import data_uri
from cleanlab_lite.report.decisions.line import Line
from cleanlab_lite.report.page.charts import confusion_map, histogram
from cleanlab_lite.report.schema import Report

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
        labelled=report.command == "scan",
        summary=summary,
        served=served,
        confusion=confusion_map(report),
        bars=histogram(report),
        grids=[data_uri(grid, "png") for grid in grids],
        data=data | {"header": Line._fields},
    )
    return page.encode(errors="backslashreplace")
