"""Show a box in its image, among the other boxes."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cleanlab_lite.annotations import Corners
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
        outlines, own = self.outlines, self.own
        view = np.array((0, 0, *image.size), dtype=float)
        if shares := outlines[own][0]:
            both = np.array([shares, self.suggested or shares])
            shares = (*both[:, :2].min(axis=0), *both[:, 2:].max(axis=0))
            x0, y0, x1, y1 = window(shares, image.size, _CLOSE_MARGIN)
            reach = max(x1 - x0, y1 - y0) / 2
            x, y = (x0 + x1) / 2, (y0 + y1) / 2
            view = np.clip([x - reach, y - reach, x + reach, y + reach], 0, image.size * 2)
        scale = side / (view[2:] - view[:2]).max()
        width, height = np.maximum(((view[2:] - view[:2]) * scale).round(), 1).astype(int).tolist()
        shown = image.resize((width, height), Image.Resampling.BICUBIC, tuple(view))
        draw, line = ImageDraw.Draw(shown), max(round(side / 600), 1)
        font = ImageFont.load_default(max(side // 56, 11))
        if self.suggested:
            outlines = [*outlines, (self.suggested, None)]
        for k in sorted(range(len(outlines)), key=lambda k: (k == own, k >= len(self.outlines))):
            (shares, name), is_suggested = outlines[k], k >= len(self.outlines)
            if shares:
                pixels = np.multiply(shares, image.size * 2)
                corners = ((pixels - np.tile(view[:2], 2)) * scale).tolist()
                colour = (
                    _OWN if k == own else _SUGGESTED if is_suggested else _OTHER if name else _NEW
                )
                draw.rectangle(
                    corners, outline=colour, width=line * (3 if k == own or is_suggested else 1)
                )
                if side >= _MIN_SIDE_FOR_NAMES and not is_suggested:
                    text = f"{k} {name or '?'}".splitlines()[0][:40]
                    at = (corners[0], max(corners[1], font.getbbox("Ag")[3]))
                    draw.rectangle(draw.textbbox(at, text, font, "ld"), colour)
                    draw.text(at, text, "black", font, "ld")
        return shown
