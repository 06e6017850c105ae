"""Small JPEGs for people to look at, cached so that a second scan decodes nothing."""

import base64
import io
from collections.abc import Iterable
from functools import partial

import numpy as np
from PIL import Image

from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.decode import ImageFault, decode, open_image
from cleanlab_lite.data.images import Images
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
    images: Images, rows: Iterable[int], progress: Progress, side: int = SIDE
) -> dict[int, bytes]:
    """A JPEG of at most `max_bytes(side)` for each of `rows` that can be read."""
    wanted = {row: images.hashes[row] or "" for row in rows if not images.fault(row)}
    row_of, size = {digest: row for row, digest in wanted.items()}, max_bytes(side)
    store = CacheStore("thumbnails", side, size)
    # A store's rows are all one length. No JPEG ends in a zero, so the padding comes off again.
    found = {key: jpeg.tobytes().rstrip(b"\0") for key, jpeg in store.lookup([*row_of]).items()}
    if missing := [row for digest, row in row_of.items() if digest not in found]:
        store.prepare()
        with progress.task("Making thumbnails", len(missing)) as advance:
            for row, jpeg in each_image(images.samples, missing, partial(thumbnail, side=side)):
                if not isinstance(jpeg, ImageFault):
                    found[wanted[row]] = jpeg
                    store.add(wanted[row], np.frombuffer(jpeg.ljust(size, b"\0"), np.uint8))
                advance(1)
        store.flush()
    return {row: found[digest] for row, digest in wanted.items() if digest in found}


def max_bytes(side: int) -> int:
    return round(_MAX_BYTES * (side / SIDE) ** 1.6)


def thumbnail(data: bytes, side: int = SIDE) -> bytes:
    image = decode(data, side).image
    tries = ((side, 85), (side, 70), (side, 50), (side * 3 // 4, 50), (side // 4, 50))
    jpegs = (as_jpeg(image, each, quality) for each, quality in tries)
    return next(jpeg for jpeg in jpegs if len(jpeg) <= max_bytes(side))


def describe(data: bytes) -> dict[str, int]:
    """An image's width, height and file size, from its header."""
    width, height = open_image(data).size
    return {"width": width, "height": height, "bytes": len(data)}
