"""Fill the page's template."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import PurePath
from typing import Any

import jinja2

from cleanlab_lite.data.cache import fingerprint
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.thumbnails import data_uri, thumbnails
from cleanlab_lite.issues import Issues
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.decisions import HEADER
from cleanlab_lite.report.page.charts import confusion_map, histogram
from cleanlab_lite.report.page.gallery import MAX_PICTURES, choose_gallery
from cleanlab_lite.report.schema import Report

MAX_BYTES = 24_000_000

_CARD_COLUMNS = (
    *("id", "sha256", "label", "split", "status", "inlier_prob", "suspect", "issues"),
    *("suggested_label", "suggested_prob", "detail"),
)
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Cluster:
    """Similar images of an unlabeled corpus: all their `rows`, and a few `examples`."""

    rows: list[int]
    examples: list[int]


def render_page(
    report: Report,
    issues: Issues,
    summary: dict[str, Any],
    images: Images | None,
    progress: Progress,
    clusters: Sequence[Cluster] = (),
    grids: Sequence[bytes] = (),
) -> bytes:
    """`grids` are PNGs of a generator's samples, one for each round."""
    examples = [row for cluster in clusters for row in cluster.examples]
    gallery = choose_gallery(report, issues, MAX_PICTURES - len(examples))
    wanted = chain(gallery.rows, examples, *gallery.typical.values())
    pictures = thumbnails(images, wanted, progress) if images else {}
    cards = [{name: report.texts(name)[row] for name in _CARD_COLUMNS} for row in gallery.rows]
    ids, hashes, selected = map(report.texts, ("id", "sha256", "selected"))
    settings = report.settings

    def render(with_members: bool) -> bytes:
        data = {
            # Decisions are kept in the browser under this key, so they outlast a new scan too.
            "key": fingerprint(report.command, settings["data"], settings["label_column"]),
            "header": HEADER,
            "classes": list(summary["classes"]),
            "cards": dict(zip(gallery.rows, cards, strict=True)),
            "views": [asdict(view) for view in gallery.views],
            "typical": list(gallery.typical.items()),
            "pictures": {row: data_uri(jpeg) for row, jpeg in pictures.items()},
            "clusters": [
                {
                    "size": len(cluster.rows),
                    "kept": sum(selected[row] for row in cluster.rows),
                    "examples": cluster.examples,
                    "members": [(ids[row], hashes[row]) for row in cluster.rows if with_members],
                }
                for cluster in clusters
            ],
        }
        page = _templates.get_template("page.html").render(
            name=PurePath(settings["data"]).name,
            summary=summary,
            confusion=confusion_map(report),
            bars=histogram(report),
            grids=[data_uri(grid, "png") for grid in grids],
            data=data,
        )
        return page.encode(errors="backslashreplace")

    page = render(with_members=True)
    return page if len(page) <= MAX_BYTES else render(with_members=False)
