"""The report's images by row, for the review server and for a notebook."""

import io
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from cleanlab_lite.errors import InputError, StoreError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images import thumbnails
from cleanlab_lite.images.decode import ImageFault, decode, read_header
from cleanlab_lite.images.images import REGION_DECODE_SIDE, Overlay
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.images.thumbnails import data_uri
from cleanlab_lite.page.render import templates
from cleanlab_lite.report.freshness import require_same_task
from cleanlab_lite.report.held_out import describe_leaks
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source

_CARD_SIDE = 320
_FULL_SIDE, _DRAWN_SIDE = 4096, 2048
_LOSSLESS_PIXELS = 1_000_000
_SHOWN = 12


class Previews:
    """Only bytes that have the row's hash are served, and only after being encoded anew."""

    def __init__(self, out: Path, report: Report) -> None:
        self._out, self._report, self._opening = out, report, Lock()

    def encoded(
        self, row: int, whole: bool = False, full: bool = False, blind: bool = False
    ) -> tuple[bytes, str]:
        """The content and its media type. Raises ImageFault if the row has no image.

        A region is drawn in its surroundings, unless the `whole` or the `full` image is wanted.
        A `blind` image shows nothing that the scan found.
        """
        task, (data, overlay) = self._report.task, self._open(row)
        side = _FULL_SIDE if full else max(_CARD_SIDE, round(1.5 * task.thumbnail_side))
        if overlay is None or ((whole or full) and not task.one_row_per_image):
            image = decode(data, side).image
        else:
            overlay = task.with_findings(overlay, self._report, None if blind else row)
            image = overlay.draw(decode(data, REGION_DECODE_SIDE).image, min(side, _DRAWN_SIDE))
        is_lossless = full and image.width * image.height < _LOSSLESS_PIXELS
        if max(image.size) > _CARD_SIDE and not is_lossless:
            return thumbnails.as_jpeg(image, side, 90), "image/jpeg"
        image.info.clear()
        image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue(), "image/png"

    def describe(self, row: int) -> dict[str, int]:
        with suppress(ImageFault, StoreError):
            data = self._open(row)[0]
            return thumbnails.describe(read_header(data), len(data))
        return {}

    def overlay(self, row: int) -> Overlay | None:
        with suppress(ImageFault):
            return self._open(row)[1]
        return None

    def samples(self) -> Samples:
        """The data as it was when first asked for. Raises InputError if it is out of reach."""
        with self._opening:
            if isinstance(self._source, InputError):
                raise InputError(str(self._source))
            return self._source[0]

    def problem(self) -> str | None:
        """Why no image can be shown."""
        if not self._report.saw_images:
            return "No image can be shown. The scan had only features."
        with self._opening:
            source = self._source
        return f"No image can be shown. {source}" if isinstance(source, InputError) else None

    def _open(self, row: int) -> tuple[bytes, Overlay | None]:
        if self.problem() is None and not isinstance(source := self._source, InputError):
            report = self._report
            name, stored, status = (report.texts(each)[row] for each in ("id", "sha256", "status"))
            if (today := source[1].get(name)) is not None:
                data = read_bytes(source[0].location(today))
                digest, overlay = report.task.identify(source[0], today, data)
                if digest == stored and (overlay or status in ("ok", "unlabeled")):
                    return data, overlay
        raise ImageFault("changed or gone since the scan")

    @cached_property
    def _source(self) -> tuple[Samples, dict[str, int]] | InputError:
        report = self._report
        try:
            source, labels = Source.from_record(report.settings), report.task.is_labelled
            samples = read_samples(source, self._out, labels=labels, images=report.saw_images)
            require_same_task(report, samples)
            samples = report.task.with_proposals(samples, report, {})
        except (InputError, StoreError) as error:
            return InputError(error)
        return samples, {name: row for row, name in enumerate(samples.ids)}


def render_notebook(out: Path, summary: dict[str, Any], report: Report | None) -> str:
    cards = []
    if report is not None:  # A model's folder has none.
        rows = report.worst_first(report.with_status("ok") & ~report.decided)[:_SHOWN]
        cards, previews = report.table.take(rows).to_pylist(), Previews(out, report)
        for card, row in zip(cards, rows.tolist(), strict=True):
            with suppress(ImageFault):
                content, kind = previews.encoded(row)
                card["preview"] = data_uri(content, kind.removeprefix("image/"))
    template = templates.get_template("notebook.html")
    return template.render(out=out, summary=summary, cards=cards, describe_leaks=describe_leaks)
