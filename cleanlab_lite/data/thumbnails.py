"""Small JPEGs for people to look at, cached so that a second scan decodes nothing."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
from PIL import Image

from cleanlab_lite.data.boxes.crops import DECODE_SIDE, Boxes, region_key
from cleanlab_lite.data.boxes.drawing import draw_box
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.decode import ImageFault, decode, open_image
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.stream import each_image
from cleanlab_lite.progress import Progress

SIDE = 176
_MAX_BYTES = 7000


def as_jpeg(image: Image.Image, side: int, quality: int) -> bytes:
    small, buffer = Image.new("RGB", image.size), io.BytesIO()
    small.paste(image)  # Leaves the source's metadata behind.
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def data_uri(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnails(
    images: PictureSet, rows: Iterable[int], progress: Progress, side: int = SIDE
) -> dict[int, bytes]:
    """A JPEG of at most `max_bytes(side)` for each of `rows` that can be read.

    A box is shown in its picture: close up at the usual `side`, and whole at any larger one.
    """
    boxes = images if isinstance(images, Boxes) else None
    files = boxes.pictures if boxes else images
    keys, wanted = {}, defaultdict[int, dict[str, int]](dict)
    for row in rows:
        if not files.fault(number := int(boxes.picture[row]) if boxes else row):
            k = (boxes.layout.rows[row][1] or 0) if boxes else 0
            drawn = str((k, boxes.outlines(number))) if boxes else None
            keys[row] = region_key(files.hashes[number] or "", drawn)
            wanted[number][keys[row]] = k
    store = CacheStore("thumbnails", side, size := max_bytes(side))
    # A store's rows are all one length. No JPEG ends in a zero, so the padding comes off again.
    stored = store.lookup([*set(keys.values())])
    found = {key: jpeg.tobytes().rstrip(b"\0") for key, jpeg in stored.items()}
    if missing := [number for number, own in wanted.items() if not own.keys() <= found.keys()]:
        store.prepare()
        work = partial(decode, side=DECODE_SIDE if boxes else side)
        with progress.task("Making thumbnails", len(missing)) as advance:
            for number, picture in each_image(files.samples, missing, work):
                advance(1)
                if isinstance(picture, ImageFault):
                    continue
                for key, k in wanted[number].items():
                    image = picture.image
                    if boxes:
                        image = draw_box(image, boxes.outlines(number), k, side, side <= SIDE)
                    found[key] = small_jpeg(image, side)
                    store.add(key, np.frombuffer(found[key].ljust(size, b"\0"), np.uint8))
        store.flush()
    return {row: found[key] for row, key in keys.items() if key in found}


def max_bytes(side: int) -> int:
    return round(_MAX_BYTES * (side / SIDE) ** 1.6)


def small_jpeg(image: Image.Image, side: int) -> bytes:
    tries = ((side, 85), (side, 70), (side, 50), (side * 3 // 4, 50), (side // 4, 50))
    jpegs = (as_jpeg(image, each, quality) for each, quality in tries)
    return next(jpeg for jpeg in jpegs if len(jpeg) <= max_bytes(side))


def describe(data: bytes) -> dict[str, int]:
    """An image's width, height and file size, from its header."""
    width, height = open_image(data).size
    return {"width": width, "height": height, "bytes": len(data)}
