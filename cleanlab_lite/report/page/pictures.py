"""The report's pictures, by row."""

import io
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

from cleanlab_lite.data import thumbnails
from cleanlab_lite.data.decode import ImageFault, decode
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.data.stream import read_bytes, sha256
from cleanlab_lite.errors import InputError
from cleanlab_lite.report.schema import Report
from cleanlab_lite.settings import Source

_CARD_SIDE = 320
_FULL_SIDE = 4096
_LOSSLESS_PIXELS = 1_000_000


class Pictures:
    """Only bytes that have the row's hash are served, and only after being encoded anew."""

    def __init__(self, out: Path, report: Report) -> None:
        self._out, self._report, self._opening = out, report, Lock()

    def picture(self, row: int, full: bool) -> tuple[bytes, str]:
        """The content and its media type. Raises ImageFault if the row has no picture."""
        image = decode(self._bytes(row), _FULL_SIDE if full else _CARD_SIDE).image
        if max(image.size) > _CARD_SIDE and not (
            full and image.width * image.height < _LOSSLESS_PIXELS
        ):
            return thumbnails.as_jpeg(image, _FULL_SIDE if full else _CARD_SIDE, 90), "image/jpeg"
        image.info.clear()
        image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue(), "image/png"

    def describe(self, row: int) -> dict[str, int]:
        with suppress(ImageFault):
            return thumbnails.describe(self._bytes(row))
        return {}

    def problem(self) -> str | None:
        """Why no picture can be shown."""
        with self._opening:
            source = self._source
        return f"No picture can be shown. {source}" if isinstance(source, InputError) else None

    def _bytes(self, row: int) -> bytes:
        with self._opening:
            source = self._source
        digest, status = (self._report.texts(name)[row] for name in ("sha256", "status"))
        if not isinstance(source, InputError) and status in ("ok", "unlabeled"):
            samples, row_with_id = source
            today = row_with_id.get(self._report.texts("id")[row])
            data = b"" if today is None else read_bytes(samples.location(today))
            if sha256(data) == digest:
                return data
        raise ImageFault("changed or gone since the scan")

    @cached_property
    def _source(self) -> tuple[Samples, dict[str, int]] | InputError:
        if not self._report.saw_images:
            return InputError("The scan had only features.")
        try:
            samples = read_samples(
                Source.from_record(self._report.settings), self._out, labels=False
            )
        except InputError as error:
            return error
        return samples, {name: row for row, name in enumerate(samples.ids)}
