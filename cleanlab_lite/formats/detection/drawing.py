"""Show a box in its image, among the other boxes."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Floats
from cleanlab_lite.formats.detection.placement import window

_OWN, _OTHER, _SUGGESTED, _NEW = "#ff8a1e", "#39d0ff", "#5fe08f", "#ffe14d"
# Both are chosen by judgement.
_CLOSE_MARGIN = 0.6  # The view adds this share of the box on each side.
_MIN_SIDE_FOR_NAMES = 400  # In pixels. A smaller drawing shows no class names.


@dataclass(frozen=True)
class BoxOverlay:
    """`outlines` has each box as shares of its image, with its class. Box `own` is highlighted."""

    outlines: list[tuple[Corners | None, str | None]]
    own: int
    suggested: Corners | None = None
    """A better place for that box."""

    @property
    def key(self) -> str:
        return str((self.own, self.outlines, self.suggested))

    def draw(self, image: Image.Image, side: int) -> Image.Image:
        view = self._view(image.size)
        scale = side / (view[2:] - view[:2]).max()
        width, height = np.maximum(((view[2:] - view[:2]) * scale).round(), 1).astype(int).tolist()
        shown = image.resize((width, height), Image.Resampling.BICUBIC, tuple(view))
        draw, line = ImageDraw.Draw(shown), max(round(side / 600), 1)
        font = ImageFont.load_default(max(side // 56, 11))

        def draw_box(shares: Corners | None, colour: str, lines: int, text: str = "") -> None:
            if not shares:
                return
            pixels = np.multiply(shares, image.size * 2)
            corners = ((pixels - np.tile(view[:2], 2)) * scale).tolist()
            draw.rectangle(corners, outline=colour, width=line * lines)
            if text and side >= _MIN_SIDE_FOR_NAMES:
                text = text.splitlines()[0][:40]
                at = (corners[0], max(corners[1], font.getbbox("Ag")[3]))
                draw.rectangle(draw.textbbox(at, text, font, "ld"), colour)
                draw.text(at, text, "black", font, "ld")

        for k, (shares, name) in enumerate(self.outlines):
            if k != self.own:
                draw_box(shares, _OTHER if name else _NEW, 1, f"{k} {name or '?'}")
        draw_box(self.suggested, _SUGGESTED, 3)
        shares, name = self.outlines[self.own]
        draw_box(shares, _OWN, 3, f"{self.own} {name or '?'}")
        return shown

    def _view(self, size: tuple[int, int]) -> Floats:
        """The pixels to show: a square around the own box and its better place, or else all."""
        if not (shares := self.outlines[self.own][0]):
            return np.array((0, 0, *size), dtype=float)
        both = np.array([shares, self.suggested or shares])
        shares = (*both[:, :2].min(axis=0), *both[:, 2:].max(axis=0))
        x0, y0, x1, y1 = window(shares, size, _CLOSE_MARGIN)
        reach = max(x1 - x0, y1 - y0) / 2
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        return np.clip([x - reach, y - reach, x + reach, y + reach], 0, size * 2)
