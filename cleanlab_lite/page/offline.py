"""report.html: the page with its images inside, within a fixed budget."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from cleanlab_lite.cleaning.plan import default_export
from cleanlab_lite.decisions.matching import as_line
from cleanlab_lite.decisions.open_findings import group_leaks
from cleanlab_lite.images import thumbnails
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.thumbnails import LARGE_SIDE
from cleanlab_lite.page.counts import Counts, outcome
from cleanlab_lite.page.data import Card, PageData
from cleanlab_lite.page.render import render_page
from cleanlab_lite.page.tabs import ALL
from cleanlab_lite.progress import Progress
from cleanlab_lite.redaction import Redactor, without_folders
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import ExportCleaningConfig
from cleanlab_lite.storage import PAGE, real_path

MAX_BYTES = 24_000_000
MAX_IMAGES = 2000

_MAX_TYPICAL_CLASSES = 200
_MAX_WITH_NEIGHBOURS = 60
_MAX_PER_SET = 12
_MAX_LARGE = 150
_MIN_MEMBER_BYTES = 200
_PLAN_COLUMNS = ("area", "copy_group", "duplicate_group")


def render_offline(
    page: PageData,
    redactor: Redactor,
    summary: dict[str, Any],
    images: Images | None,
    progress: Progress,
    grids: Sequence[bytes],
) -> bytes:
    report, every_row, counts = page.report, Rows.of(page.report), Counts(page, page.decisions)
    summary = summary | {"warnings": [*map(redactor.text, summary["warnings"])]}
    summary["settings"] = without_folders(summary["settings"])
    stored = [as_line(every_row, *decision, PAGE) for decision in page.decisions.items()]
    typical, areas = _typical_in_use(page), report.numbers("area")
    examples = [*chain(*typical.values(), *map(page.examples, page.clusters), _neighbours(page))]
    examples += page.set_issue_examples
    side = report.task.thumbnail_side
    most = MAX_IMAGES * thumbnails.max_bytes(thumbnails.SIDE) // thumbnails.max_bytes(side)
    sets = _choose_sets(page, most - len(set(examples)))
    rows = list(dict.fromkeys(chain.from_iterable(chain(*sets.values()))))
    decoded = [row for row in rows + examples if areas[row] > 0]
    small = thumbnails.thumbnails(images, decoded, progress, side, report.overlay) if images else {}
    linked = _with_linked(report, rows)
    in_clusters = [row for own in page.clusters.values() for row in own.tolist()]
    members = sorted(set(in_clusters).difference(linked))
    fits = len(members) < MAX_BYTES // _MIN_MEMBER_BYTES
    cards = _cards(counts, linked + members if fits else linked)
    if fits:
        cards |= {row: _short(cards[row]) for row in members}
    duplicates = {row for tab in page.tabs if tab.grouped for row in chain(*sets[tab.name])}
    for row in duplicates:
        cards[row] |= page.siblings(row)
        if images and (file := images.whole.files[images.image_numbers[row]]):
            cards[row] |= thumbnails.describe(file.header, file.size)
    data = page.outline() | _browser_keys(report)
    data |= {
        "cards": cards,
        "sets": sets,
        "typical": list(typical.items()),
        "thumbnails": {row: thumbnails.data_uri(jpeg) for row, jpeg in small.items()},
        "large": {},
        "complete": True,
        "stored": [line._asdict() for line in stored],
        "left": {"": counts.left(), "new": counts.left(report.new)},
        "totals": counts.totals,
    }
    text = render_page(report, summary, data, grids)
    if not fits or len(text) > MAX_BYTES:
        data |= {"cards": {row: cards[row] for row in rows}, "complete": False}
        return render_page(report, summary, data, grids)
    if images is None:
        return text
    _add_large(page, data, images, rows, MAX_BYTES - len(text), progress)
    return render_page(report, summary, data, grids) if data["large"] else text


def _add_large(
    page: PageData,
    data: dict[str, Any],
    images: Images,
    rows: list[int],
    room: int,
    progress: Progress,
) -> None:
    """Add the first whole images that `room` bytes hold, and the outlines of their regions."""
    report, has_regions = page.report, images is not images.whole
    side = max(LARGE_SIDE, 2 * report.task.thumbnail_side)
    count, areas = room * 3 // 4 // (thumbnails.max_bytes(side) + 5000), report.numbers("area")
    wanted = (row for row in rows if areas[row] > (0 if has_regions else thumbnails.SIDE**2))
    row_of = {int(images.image_numbers[row]): row for row in wanted}
    numbers = [*row_of][: min(count, _MAX_LARGE)]
    shown = images if report.task.one_row_per_image else images.whole
    large = thumbnails.thumbnails(shown, numbers, progress, side, report.overlay)
    for number, jpeg in large.items():
        row = row_of[number]
        data["large"][data["cards"][row]["image"]] = thumbnails.data_uri(jpeg)
        for each, corners in page.outlines(row, images.overlay(row)).items():
            data["cards"][each]["outline"] = corners and np.round(corners, 4).tolist()


def _cards(counts: Counts, rows: list[int]) -> dict[int, Card]:
    """With what plan.js needs to follow the decisions that are made in the page.

    `planned` is the row's outcome now, and `alone` the one with no decision and no duplicates.
    """
    page, report = counts.page, counts.page.report
    lenient = ExportCleaningConfig(keep_issue=["duplicate", "conflict", "leak"])
    alone = default_export(page.unaided, {}, page.keep_unlabeled, lenient)
    leaks, single = group_leaks(report), [tab.name for tab in page.tabs if not tab.grouped]
    more = report.table.take(np.array(rows, int)).select(_PLAN_COLUMNS).to_pylist()
    cards = {}
    for row, card, columns in zip(rows, page.cards(rows), more, strict=True):
        card |= columns | {"planned": outcome(counts.plan, row), "alone": outcome(alone, row)}
        card["tabs"] = [name for name in single if counts.open_rows[name][row]]
        cards[row] = card | {"group_leak": bool(leaks[row])}
    return cards


def _short(card: Card) -> Card:
    """For a member of a cluster that is not shown."""
    blank: tuple[object, ...] = (None, [], {})
    return {
        key: value
        for key, value in card.items()
        if key not in ("detail", "neighbours") and value is not False and value not in blank
    }


def _with_linked(report: Report, rows: list[int]) -> list[int]:
    """`rows`, and all others of their images and of their images' duplicates."""
    groups, numbers = report.numbers("duplicate_group"), report.image_numbers
    linked = np.isin(groups, groups[rows]) | np.isin(numbers, numbers[rows])
    return np.flatnonzero(linked).tolist()


def _choose_sets(page: PageData, budget: int) -> dict[str, list[list[int]]]:
    """Take the worst of each tab in turn, so that no kind of finding crowds out the others."""
    candidates = {
        tab.name: [rows[:_MAX_PER_SET] for rows in tab.split(np.flatnonzero(tab.sets < budget))]
        for tab in page.tabs
    }
    report, every, shown = page.report, candidates.pop(ALL), set[int]()
    decided = [[row] for row in np.flatnonzero(report.decided).tolist()]
    new = [[row] for row in report.worst_first(report.new)[:budget].tolist()]
    # Any image of a corpus may need overruling, so those fill the rest of the budget.
    rest = [] if report.task.is_labelled else every
    for rows in chain(*zip_longest(*candidates.values(), new, fillvalue=[]), decided, rest):
        if len(shown) + len(rows) > budget:
            break
        shown.update(rows)
    return {
        tab.name: [*filter(shown.issuperset, candidates[tab.name])]
        if tab.grouped
        else [[row] for row in tab.rows.tolist() if row in shown]
        for tab in page.tabs
    }


def _neighbours(page: PageData) -> list[int]:
    """Those of the first off-topic images."""
    rows = [tab.rows[:_MAX_WITH_NEIGHBOURS].tolist() for tab in page.tabs if tab.name == "outlier"]
    return [each["row"] for card in page.cards([*chain(*rows)]) for each in card["neighbours"]]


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
    return {
        "key": fingerprint(report.task.command, real_path(data), column),
        "spelled_key": fingerprint(report.task.command, data, column),
    }
