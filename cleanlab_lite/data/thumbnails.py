"""Small JPEGs for people to look at, cached so that a second scan decodes nothing."""

import base64
import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.decode import ImageFault, decode
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.stream import each_image
from cleanlab_lite.progress import Progress

SIDE = 176
MAX_BYTES = 7000


def as_jpeg(image: Image.Image, side: int, quality: int) -> bytes:
    small, buffer = Image.new("RGB", image.size), io.BytesIO()
    small.paste(image)  # Leaves the source's metadata behind.
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def data_uri(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnails(images: Images, rows: Iterable[int], progress: Progress) -> dict[int, bytes]:
    """A JPEG of at most MAX_BYTES for each of `rows` that can be read."""
    wanted = {row: images.hashes[row] or "" for row in rows if not images.fault(row)}
    row_of = {digest: row for row, digest in wanted.items()}
    store = CacheStore("thumbnails", SIDE, MAX_BYTES)
    # A store's rows are all one length. No JPEG ends in a zero, so the padding comes off again.
    found = {key: jpeg.tobytes().rstrip(b"\0") for key, jpeg in store.lookup([*row_of]).items()}
    if missing := [row for digest, row in row_of.items() if digest not in found]:
        store.prepare()
        with progress.task("Making thumbnails", len(missing)) as advance:
            for row, jpeg in each_image(images.samples, missing, _thumbnail):
                if not isinstance(jpeg, ImageFault):
                    found[wanted[row]] = jpeg
                    store.add(wanted[row], np.frombuffer(jpeg.ljust(MAX_BYTES, b"\0"), np.uint8))
                advance(1)
        store.flush()
    return {row: found[digest] for row, digest in wanted.items() if digest in found}


def _thumbnail(data: bytes) -> bytes:
    image = decode(data).image
    tries = ((SIDE, 85), (SIDE, 70), (SIDE, 50), (SIDE * 3 // 4, 50), (SIDE // 4, 50))
    jpegs = (as_jpeg(image, side, quality) for side, quality in tries)
    return next(jpeg for jpeg in jpegs if len(jpeg) <= MAX_BYTES)
