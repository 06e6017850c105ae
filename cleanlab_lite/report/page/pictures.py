"""The report's pictures, by row."""

import io
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

from PIL import Image

from cleanlab_lite.data import thumbnails
from cleanlab_lite.data.boxes.annotations import DetectionLayout
from cleanlab_lite.data.boxes.crops import DECODE_SIDE, box_key
from cleanlab_lite.data.boxes.drawing import Outline, draw_box
from cleanlab_lite.data.boxes.placement import place_boxes
from cleanlab_lite.data.decode import ImageFault, decode, read_header
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stream import read_bytes, sha256
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source

_CARD_SIDE = 320
_FULL_SIDE = 4096
_MIN_BOX_SIDE = 1024
_LOSSLESS_PIXELS = 1_000_000


class Pictures:
    """Only bytes that have the row's hash are served, and only after being encoded anew."""

    def __init__(self, out: Path, report: Report) -> None:
        self._out, self._report, self._opening = out, report, Lock()

    def picture(self, row: int, full: bool) -> tuple[bytes, str]:
        """The content and its media type. Raises ImageFault if the row has no picture."""
        image = self.image(row, _FULL_SIDE if full else _CARD_SIDE, close=not full)
        if max(image.size) > _CARD_SIDE and not (
            full and image.width * image.height < _LOSSLESS_PIXELS
        ):
            return thumbnails.as_jpeg(image, _FULL_SIDE if full else _CARD_SIDE, 90), "image/jpeg"
        image.info.clear()
        image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue(), "image/png"

    def image(self, row: int, side: int, close: bool) -> Image.Image:
        """A box is drawn in its picture: whole, or with `close` only its surroundings."""
        data, outlines, k = self._open(row)
        image = decode(data, max(side, DECODE_SIDE * bool(outlines))).image
        side = min(side, max(*image.size, _MIN_BOX_SIDE))
        return draw_box(image, outlines, k, side, close) if outlines else image

    def describe(self, row: int) -> dict[str, int]:
        with suppress(ImageFault):
            return thumbnails.describe(self._open(row)[0])
        return {}

    def problem(self) -> str | None:
        """Why no picture can be shown."""
        with self._opening:
            source = self._source
        return f"No image can be shown. {source}" if isinstance(source, InputError) else None

    def _open(self, row: int) -> tuple[bytes, list[Outline], int]:
        """The row's file. In a detection set, also its picture's boxes and its own number."""
        with self._opening:
            source = self._source
        name, digest, status = (
            self._report.texts(each)[row] for each in ("id", "sha256", "status")
        )
        if not isinstance(source, InputError) and (today := source[1].get(name)) is not None:
            data, layout = read_bytes(source[0].location(today)), source[0].layout
            if isinstance(layout, DetectionLayout):
                number, k = layout.rows[today]
                picture = layout.pictures[number]
                placed = place_boxes(picture, read_header(data), layout.format == "yolo")
                labels = [box.label for box in picture.boxes] or [None]
                if box_key(sha256(data), placed[k or 0]) == digest:
                    return data, [*zip((p.shares for p in placed), labels, strict=True)], k or 0
            elif sha256(data) == digest and status in ("ok", "unlabeled"):
                return data, [], 0
        raise ImageFault("changed or gone since the scan")

    @cached_property
    def _source(self) -> tuple[Samples, dict[str, int]] | InputError:
        if not self._report.saw_images:
            return InputError("The scan had only features.")
        try:
            samples = read_samples(
                Source.from_record(self._report.settings),
                self._out,
                labels=self._report.command == "scan",
            )
        except InputError as error:
            return error
        return samples, {name: row for row, name in enumerate(samples.ids)}
