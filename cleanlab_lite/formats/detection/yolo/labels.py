"""Read and edit the lines of one label file."""

import re
from pathlib import Path

import numpy as np

from cleanlab_lite.annotations import Box, Corners
from cleanlab_lite.formats.detection.reader import (
    MAX_SHARE,
    around,
    from_centre,
    lines_of,
    numbers,
    outline_of,
)
from cleanlab_lite.formats.detection.yolo.config import MAX_CLASSES
from cleanlab_lite.images.sources.files import read_file

LINE = re.compile(rb"^\W*\d+(\.0*)?([ \t]+-?[\d.e-]+){4}", re.MULTILINE)


def read_boxes(path: Path, names: dict[int, str] | None, keypoints: bool) -> list[Box]:
    lines = enumerate(lines_of(path))
    return [_box(entry, line, names, keypoints) for entry, line in lines if line.strip()]


def spelled(corners: Corners) -> list[str]:
    """The centre and the size of a box whose corners are shares of its image."""
    start, end = np.reshape(corners, (2, 2))
    return [f"{value:.6f}" for value in (*(start + end) / 2, *np.maximum(end - start, 1e-6))]


def new_line(number: int, corners: Corners, like: Box | None) -> str:
    """A trainer wants every line alike, so it has a polygon or keypoints if the box `like` does."""
    if like and like.outline:
        x0, y0, x1, y1 = corners
        return " ".join([str(number), *(f"{x:.6f}" for x in (x0, y0, x1, y0, x1, y1, x0, y1))])
    further = like.extras.count(",") + 1 if like and like.extras else 0
    return " ".join([str(number), *spelled(corners), *["0"] * further])


def edited(
    path: Path | None, edits: dict[int, int | None], moved: list[Box], added: list[str]
) -> bytes:
    """`edits` have new class numbers. `moved` boxes get their corners, cut off at the edges."""
    if path and not (edits or moved or added):
        return read_file(path)
    lines = lines_of(path) if path else []
    end = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    for box in moved:
        assert box.corners
        number, *values = (line := lines[box.entry]).split()
        if box.outline:
            values = [f"{min(max(float(value), 0), 1):.6f}" for value in values]
        else:
            values[:4] = spelled(tuple(np.clip(box.corners, 0, 1)))
        lines[box.entry] = " ".join([number, *values]) + line[len(line.rstrip()) :]
    for entry, new in edits.items():
        lines[entry] = "" if new is None else re.sub(r"\S+", str(new), lines[entry], count=1)
    if added and (text := "".join(lines)) and not text.endswith(("\r", "\n")):
        lines.append(end)
    return "".join([*lines, *(each + end for each in added)]).encode(errors="surrogateescape")


def is_oversized(box: Box) -> bool:
    """Ultralytics skips an image that has a box which is wider or taller than itself."""
    x0, y0, x1, y1 = box.corners or (0, 0, 0, 0)
    return max(x1 - x0, y1 - y0) > MAX_SHARE and 0 < x0 + x1 < 2 and 0 < y0 + y1 < 2


def _box(entry: int, line: str, names: dict[int, str] | None, keypoints: bool) -> Box:
    """A box may be followed by keypoints. A box or a polygon may end in a confidence or angle."""
    number, *values = numbers(line.split()) or [0.0]
    if len(values) < 4 or not number.is_integer():
        shown = line.strip()[:40].encode(errors="replace").decode()
        return Box(entry, None, None, f"line {entry + 1} does not parse: {shown}")
    unnamed = str(int(number)) if 0 <= number < MAX_CLASSES else None
    label = names.get(int(number)) if names else unnamed
    problem = None if label else f"has the unknown class number {number:g}"
    visible = set(values[6::3])  # Each keypoint may end in 0, 1 or 2.
    keypoints |= len(values) % 3 == 1 and 2 in visible and visible <= {0, 1, 2}
    if len(values) > 5 and not keypoints:
        points = values[: len(values) // 2 * 2]
        return Box(entry, label, around(points), problem, outline=outline_of([points]))
    corners, rest = from_centre(*values[:4]), values[4:]
    return Box(entry, label, corners, problem, extras=str(rest) if rest else "")
