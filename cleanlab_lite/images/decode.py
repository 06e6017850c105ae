"""Decode image bytes into an upright 8-bit RGB image."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from cleanlab_lite.arrays import Pixels

DECODER_VERSION = 1
"""Part of every cache key. Raise it whenever a change here alters the decoded pixels."""

EXTENSIONS = frozenset(
    {".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg"}
    | {".jpg", ".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)

_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000"]
_DRAFT_SIDE = 320  # A JPEG is decoded no smaller than this, since sharpness is measured at 320 px.
# Limits on memory, chosen by judgement.
MAX_PIXELS = 250_000_000
_MAX_METADATA_BYTES = 64 * 2**20
_WORKING_SIDE = 4096
_GIANT_PIXELS = 40_000_000
_one_giant_at_a_time = threading.Lock()


@contextmanager
def pillow_settings() -> Iterator[None]:
    """Set Pillow's process-wide limits and silence its warnings, and restore both on exit."""
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = MAX_PIXELS, _MAX_METADATA_BYTES
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = before


@cache
def _formats() -> list[str]:
    """The formats that are read. The optional HEIC plugin is registered on first use."""
    with suppress(ImportError):
        import_module("pillow_heif").register_heif_opener()
        return [*_FORMATS, "HEIF"]
    return _FORMATS


class ImageFault(Exception):
    """Why one sample has no pixels. It becomes that row's `status` and `detail`."""

    def __init__(self, detail: str, status: str = "unreadable") -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status


@dataclass(frozen=True)
class DecodedImage:
    """`image` may be downsampled. `size` is the width and height in the file."""

    image: Image.Image
    size: tuple[int, int]

    def square(self, side: int) -> Pixels:
        """Resize to (side, side, 3). Nothing is cropped, since the subject may be at an edge."""
        return np.asarray(self.image.resize((side, side), Image.Resampling.BICUBIC))


def open_image(data: bytes) -> Image.Image:
    """Read the header alone. Raises Pillow's own errors."""
    return Image.open(io.BytesIO(data), formats=_formats())


@dataclass(frozen=True)
class Header:
    """The width and height in the file, and its EXIF orientation."""

    size: tuple[int, int]
    orientation: int

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation in (5, 6, 7, 8) else self.size


def read_header(data: bytes) -> Header | None:
    """None if `data` is not an image. `decode` gives the cause."""
    header = None
    with suppress(Exception):  # Pillow raises many kinds of error on other files and broken EXIF.
        image = open_image(data)
        header = Header(image.size, orientation=1)
        # A PNG's own getexif would decode the image, to look for EXIF after the pixels.
        exif = Image.Image.getexif(image)
        header = Header(image.size, int(exif.get(ExifTags.Base.Orientation, 1)))
    return header


def decode(data: bytes, side: int = 0) -> DecodedImage:
    """Read the first frame, at no less than `side` pixels a side if the file has that many."""
    try:
        image = open_image(data)
        size = image.size
        if math.prod(size) > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (max(side, _DRAFT_SIDE), max(side, _DRAFT_SIDE)))
        with _one_giant_at_a_time if math.prod(image.size) > _GIANT_PIXELS else nullcontext():
            image.load()
            image = _thin_out(image)
        with suppress(Exception):  # If the EXIF data is broken, the pixels are still usable.
            ImageOps.exif_transpose(image, in_place=True)
        return DecodedImage(_to_rgb(image), size)
    except Image.DecompressionBombError:
        raise ImageFault(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise ImageFault(_what_it_is(data)) from None
    except Exception as error:  # Decoders raise many kinds of error on damaged bytes.
        raise ImageFault(f"damaged image: {error or type(error).__name__}") from None


def _thin_out(image: Image.Image) -> Image.Image:
    """Downsample a huge image before conversions copy it. Only NEAREST works in every mode."""
    if max(image.size) <= _WORKING_SIDE:
        return image
    width, height = (side // math.ceil(side / _WORKING_SIDE) for side in image.size)
    return image.resize((width, height), Image.Resampling.NEAREST)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image.convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if np.asarray(flat).min() < 240:  # Something shows on white. The level is set by judgement.
        return flat
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep greyscale by the range that it seems to use. Pillow would clip it to white."""
    raw = np.asarray(image)
    values = np.nan_to_num(raw.astype(np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0.0), float(values.max())
    ranges = (1, 255, 1023, 4095, 16383, 65535)  # 0 to 1, and 8, 10, 12, 14 and 16 bits.
    top = next((limit for limit in ranges if high <= limit and low == 0), high)
    grey = Image.fromarray(np.rint((values - low) * (255 / (top - low or 1))).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(raw != image.info["transparency"]).convert("L"))
    return grey


def _what_it_is(data: bytes) -> str:
    head = data[:512].lstrip().lower()
    if not data:
        return "the file is empty"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the image: run `git lfs pull`"
    if b"<html" in head or b"<!doctype html" in head:
        return "a web page, not an image"
    if data[4:8] == b"ftyp" and data[8:11] in (b"hei", b"mif") and "HEIF" not in _formats():
        return "a HEIC image: install ilfb with its extra, cleanlab-lite[heic], to read it"
    return "not an image in a known format, or its header is damaged"
