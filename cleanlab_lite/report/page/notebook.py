"""A result as Jupyter shows it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cleanlab_lite.data.decode import ImageFault
from cleanlab_lite.data.thumbnails import data_uri
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.page.pictures import Pictures
from cleanlab_lite.report.page.render import templates
from cleanlab_lite.report.schema import load_report

_SHOWN = 12


def render_notebook(out: Path, summary: dict[str, Any]) -> str:
    cards = []
    with suppress(InputError):  # A model's folder has no report.
        report = load_report(out)
        rows = report.worst_first(report.with_status("ok") & ~report.decided)[:_SHOWN]
        cards, pictures = report.table.take(rows).to_pylist(), Pictures(out, report)
        for card, row in zip(cards, rows.tolist(), strict=True):
            with suppress(ImageFault):
                content, kind = pictures.picture(row, full=False)
                card["picture"] = data_uri(content, kind.removeprefix("image/"))
    return templates.get_template("notebook.html").render(out=out, summary=summary, cards=cards)
