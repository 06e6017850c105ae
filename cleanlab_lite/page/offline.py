"""report.html: the page with its images inside, within a fixed budget."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from cleanlab_lite.decisions.matching import as_line
from cleanlab_lite.images import thumbnails
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.stream import each_image
from cleanlab_lite.page.render import render_page
from cleanlab_lite.page.tabs import PageData
from cleanlab_lite.progress import Progress
from cleanlab_lite.redaction import Redactor, without_folders
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.storage import PAGE, real_path

MAX_BYTES = 24_000_000
MAX_IMAGES = 2000

_MAX_TYPICAL_CLASSES = 200
_MAX_PER_SET = 12
_LARGE_SIDE = 512
_MAX_LARGE = 150


def render_offline(
    page: PageData,
    redactor: Redactor,
    summary: dict[str, Any],
    images: Images | None,
    progress: Progress,
    grids: Sequence[bytes],
) -> bytes:
    report, every_row = page.report, Rows.of(page.report)
    summary = summary | {"warnings": [*map(redactor.text, summary["warnings"])]}
    summary["settings"] = without_folders(summary["settings"])
    stored = [as_line(every_row, *decision, PAGE) for decision in page.decisions.items()]
    typical = _typical_in_use(page)
    examples = [*chain(*typical.values(), *map(page.examples, page.clusters))]
    sets = _choose_sets(page, MAX_IMAGES - len(examples))
    rows = list(dict.fromkeys(chain.from_iterable(chain(*sets.values()))))
    cards = dict(zip(rows, page.cards(rows), strict=True))
    small = thumbnails.thumbnails(images, rows + examples, progress) if images else {}
    duplicates = {row for each in chain(*sets.values()) if len(each) > 1 for row in each}
    if images:
        for row, facts in each_image(images.samples, duplicates, thumbnails.describe):
            if not isinstance(facts, ImageFault):
                cards[row] |= facts | page.siblings(row)
    data = page.outline() | _browser_keys(report)
    data |= {
        "cards": cards,
        "sets": sets,
        "typical": list(typical.items()),
        "pictures": {row: thumbnails.data_uri(jpeg) for row, jpeg in small.items()},
        "large": {},
        "members": {number: page.members(number) for number in page.clusters},
        "stored": [line._asdict() for line in stored],
        "written": int(page.exported.sum()),
    }
    text = render_page(report, summary, data, False, grids)
    if len(text) > MAX_BYTES:
        return render_page(report, summary, data | {"members": None}, False, grids)
    if images is None:
        return text
    room = (MAX_BYTES - len(text)) * 3 // 4 // (thumbnails.max_bytes(_LARGE_SIDE) + 100)
    areas = images.stats()["area"]
    has_overlays = images is not images.whole
    worst = [row for row in rows if areas[row] > thumbnails.SIDE**2 or has_overlays]
    large = thumbnails.thumbnails(images, worst[: min(room, _MAX_LARGE)], progress, _LARGE_SIDE)
    data["large"] = {row: thumbnails.data_uri(jpeg) for row, jpeg in large.items()}
    return render_page(report, summary, data, False, grids) if large else text


def _choose_sets(page: PageData, budget: int) -> dict[str, list[list[int]]]:
    """Take the worst of each tab in turn, so that no kind of finding crowds out the others."""
    candidates = {
        tab.name: [rows[:_MAX_PER_SET] for rows in tab.split(np.flatnonzero(tab.sets < budget))]
        for tab in page.tabs
    }
    every, shown = candidates.pop("all"), set[int]()
    decided = [[row] for row in np.flatnonzero(page.report.decided).tolist()]
    # Any image of a corpus may need overruling, so those fill the rest of the budget.
    rest = [] if page.report.task.is_labelled else every
    for rows in chain(*zip_longest(*candidates.values(), fillvalue=[]), decided, rest):
        if len(shown) + len(rows) > budget:
            break
        shown.update(rows)
    chosen = {name: [*filter(shown.issuperset, sets)] for name, sets in candidates.items()}
    return chosen | {"all": [[row] for row in page.tabs[-1].rows.tolist() if row in shown]}


def _typical_in_use(page: PageData) -> dict[str, list[int]]:
    """Those of the classes that the first rows to review are labelled as or taken for."""
    report = page.report
    rows = chain.from_iterable(tab.rows[:MAX_IMAGES].tolist() for tab in page.tabs[:-1])
    labels = (report.texts(name)[row] for row in rows for name in ("label", "suggested_label"))
    names = chain.from_iterable(map(report.names_in, labels))
    wanted = [name for name in dict.fromkeys(names) if name in page.typical]
    return {name: page.typical[name] for name in wanted[:_MAX_TYPICAL_CLASSES]}


def _browser_keys(report: Report) -> dict[str, str]:
    """The browser keeps decisions under `key`, so they outlast a new scan of the same data.

    Decisions that it holds under the path as it was spelled are taken over.
    """
    data, column = report.settings["data"], report.settings["label_column"]
    keys = (fingerprint(report.task.command, path, column) for path in (real_path(data), data))
    return dict(zip(("key", "spelled_key"), keys, strict=True))
