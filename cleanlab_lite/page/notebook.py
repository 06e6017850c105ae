"""A result as Jupyter shows it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.thumbnails import data_uri
from cleanlab_lite.page.previews import Previews
from cleanlab_lite.page.render import templates
from cleanlab_lite.report.schema import Report

_SHOWN = 12


def render_notebook(out: Path, summary: dict[str, Any], report: Report | None) -> str:
    cards = []
    if report is not None:  # A model's folder has none.
        rows = report.worst_first(report.with_status("ok") & ~report.decided)[:_SHOWN]
        cards, previews = report.table.take(rows).to_pylist(), Previews(out, report)
        for card, row in zip(cards, rows.tolist(), strict=True):
            with suppress(ImageFault):
                content, kind = previews.encoded(row, full=False)
                card["preview"] = data_uri(content, kind.removeprefix("image/"))
    return templates.get_template("notebook.html").render(out=out, summary=summary, cards=cards)
