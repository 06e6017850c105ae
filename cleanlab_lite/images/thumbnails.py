"""Small JPEGs for people to look at, cached so that a second scan decodes nothing."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from PIL import Image

from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import Header
from cleanlab_lite.images.images import REGION_DECODE_SIDE, Images, Overlay, OverlayOf
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress

SIDE, LARGE_SIDE = 176, 512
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
    images: Images,
    rows: Iterable[int],
    progress: Progress,
    side: int,
    overlay_of: OverlayOf,
) -> dict[int, bytes]:
    """A JPEG of at most `max_bytes(side)` for each of `rows` that can be read.

    Where `overlay_of` gives an overlay, that is drawn.
    """
    whole, keys = images.whole, {}
    wanted = defaultdict[int, dict[str, Overlay | None]](dict)
    for row in rows:
        number, overlay = int(images.image_numbers[row]), overlay_of(images, row)
        if not whole.fault(number):
            digest = whole.hashes[number] or ""
            keys[row] = sha256(f"{digest} {overlay.key}".encode()) if overlay else digest
            wanted[number][keys[row]] = overlay
    size = max_bytes(side)
    store = CacheStore("thumbnails", side, size)
    # A store's rows are all one length. No JPEG ends in a zero, so the padding comes off again.
    stored = store.lookup([*set(keys.values())])
    found = {key: jpeg.tobytes().rstrip(b"\0") for key, jpeg in stored.items()}
    if missing := [number for number, own in wanted.items() if not own.keys() <= found.keys()]:
        store.prepare()
        decode_side = whole.side if images is whole else REGION_DECODE_SIDE

        def make(number: int, image: Image.Image) -> dict[str, bytes]:
            shown = {
                key: own.draw(image, side) if own else image for key, own in wanted[number].items()
            }
            return {key: small_jpeg(each, side) for key, each in shown.items()}

        with progress.task("Making thumbnails", len(missing)) as advance:
            for _, jpegs in whole.each_decoded(np.array(missing), decode_side, make):
                advance(1)
                found |= jpegs
                for key, jpeg in jpegs.items():
                    store.add(key, np.frombuffer(jpeg.ljust(size, b"\0"), np.uint8))
        store.flush()
    return {row: found[key] for row, key in keys.items() if key in found}


def max_bytes(side: int) -> int:
    return round(_MAX_BYTES * (side / SIDE) ** 1.6)


def small_jpeg(image: Image.Image, side: int) -> bytes:
    tries = ((side, 85), (side, 70), (side, 50), (side * 3 // 4, 50), (side // 4, 50))
    jpegs = (as_jpeg(image, each, quality) for each, quality in tries)
    return next(jpeg for jpeg in jpegs if len(jpeg) <= max_bytes(side))


def describe(header: Header | None, size: int) -> dict[str, int]:
    """An image's width, height and file size."""
    if header is None:
        return {}
    return {"width": header.size[0], "height": header.size[1], "bytes": size}
