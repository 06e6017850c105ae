"""Decode image bytes into an upright 8-bit RGB image."""

import io
import logging
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError
from PIL.ImageSequence import Iterator as Frames

from cleanlab_lite.arrays import Pixels
from cleanlab_lite.images.rasters.deep import open_jpeg_2000, read_deep
from cleanlab_lite.images.rasters.raster import Frame, ImageFile, Raster

DECODER_VERSION = 5
"""Part of every cache key. Raise it whenever a change here alters the decoded pixels."""

EXTENSIONS = frozenset(
    {".apng", ".avif", ".bmp", ".gif", ".heic", ".heif", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg"}
    | {".jpg", ".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)

_FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000"]
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SIDEWAYS = (5, 6, 7, 8)  # The EXIF orientations that swap the width and the height.
MIN_SIDE, _MIN_LONG_SIDE = 320, 480
"""No image is reduced below these, so that one decoding serves every use. Sharpness is measured at
320 px, and 480 will do for the page's enlarged image. An eighth of 12 megapixels has both."""

_SHADE_LEVELS, _TITLE_SHARE, _CONTENT_SHARE, _MAX_TITLE_FRAMES = 16, 0.9, 0.5, 16
"""Judgements: one shade covers nearly all of a title or a page, and under half of real content."""

# Limits on memory, chosen by judgement.
MAX_PIXELS = 250_000_000
_MAX_METADATA_BYTES = 64 * 2**20
_WORKING_SIDE = 4096
_MAX_DECODED_BYTES = 2 << 30
_GIANT_BYTES = 160_000_000
_one_giant_at_a_time = threading.Lock()

AnyFrame = TypeVar("AnyFrame", Image.Image, Raster)


@contextmanager
def pillow_settings() -> Iterator[None]:
    """Set Pillow's process-wide limits and silence the decoders, and restore both on exit."""
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = MAX_PIXELS, _MAX_METADATA_BYTES
    # What a logger with no handler is given goes to stderr.
    loggers, quiet = ("PIL", "tifffile", "imagecodecs"), logging.NullHandler()
    for name in loggers:
        logging.getLogger(name).addHandler(quiet)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.|tifffile\.")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = before
        for name in loggers:
            logging.getLogger(name).removeHandler(quiet)


@cache
def readable_formats() -> list[str]:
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

    def detached(self) -> "ImageFault":
        """A copy to keep. The traceback of the one that was raised holds the file's bytes."""
        return ImageFault(self.detail, self.status)


@dataclass(frozen=True)
class DecodedImage:
    """`image` may be downsampled. `size` is the width and height in the file."""

    image: Image.Image
    size: tuple[int, int]
    has_more_frames: bool = False
    format: str = ""
    quantization: float = 0
    """As in ImageFile."""
    bands: int = 0
    """How many bands the file has, if they are not just grey or a colour, with or without alpha."""
    shown: tuple[int, ...] = ()
    """Which of those `image` shows, from 0."""

    def reduced(self, side: int = 0) -> Image.Image:
        """`image`, shrunk by the largest whole factor that `decode` allows at `side`."""
        factor = int(_spare_scale(self.image.size, side))
        return self.image.reduce(factor) if factor > 1 else self.image


def square(image: Image.Image, side: int) -> Pixels:
    """Resize to (side, side, 3). Nothing is cropped, since the subject may be at an edge."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def _spare_scale(size: tuple[int, int], side: int) -> float:
    """How many times larger an image is than it needs to be."""
    return min(min(size) / max(side, MIN_SIDE), max(size) / _MIN_LONG_SIDE)


def open_image(data: bytes, side: int | None = None) -> ImageFile:
    """Read the header alone. Raises the decoders' own errors.

    With `side`, a JPEG's frame may be smaller than its header says, down to that many pixels.
    """
    if data[:4] in _TIFF_STARTS:
        from cleanlab_lite.images.rasters.tiff import open_tiff  # tifffile is slow to import.

        if file := open_tiff(data):
            return file
    if file := open_jpeg_2000(data):
        return file
    image = Image.open(io.BytesIO(data), formats=readable_formats())
    size, orientation = image.size, 1
    with suppress(Exception):  # If the EXIF data is broken, the pixels are still usable.
        # A PNG's own getexif would decode the image, to look for EXIF after the pixels.
        orientation = int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    if image.format == "TIFF" and orientation in _SIDEWAYS:
        size = size[::-1]  # For a TIFF alone, Pillow gives the upright size.
    if side is not None and (spare := int(_spare_scale(image.size, side))) > 1:
        image.draft(None, (image.width // spare, image.height // spare))
    # The other frames of a camera's JPEG are previews, maps of depth or gain, or other views.
    is_animated = image.format != "MPO" and getattr(image, "is_animated", False)

    def frames() -> Iterator[Frame]:
        if not is_animated and (raster := read_deep(image, data)):
            yield raster.upright(orientation)
            return
        for frame in map(Image.Image.copy, Frames(image)) if is_animated else [image]:
            frame.load()
            with suppress(Exception):
                ImageOps.exif_transpose(frame, in_place=True)
            is_deep = frame.mode.startswith(("I", "F"))
            yield Raster(np.asarray(frame)[..., None]) if is_deep else frame

    memory = 4 * math.prod(image.size)
    steps = next(iter(getattr(image, "quantization", {}).values()), [0])
    return ImageFile(
        image.format or "", size, orientation, memory, is_animated, frames, float(np.mean(steps))
    )


@dataclass(frozen=True)
class Header:
    """The width and height in the file, and its EXIF orientation."""

    size: tuple[int, int]
    orientation: int

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation in _SIDEWAYS else self.size


def read_header(data: bytes) -> Header | None:
    """None if `data` is not an image. `decode` gives the cause."""
    with suppress(Exception):  # Decoders raise many kinds of error on other files.
        file = open_image(data)
        return Header(file.size, file.orientation)
    return None


def decode(data: bytes, side: int = 0) -> DecodedImage:
    """Read one frame, at no less than `side` pixels a side if the file has that many."""
    with decoding(data):
        file = open_image(data, side)
        with room_for(file):
            frames = file.frames()
            frame = next(frames)
            shown = _past_titles(to_rgb(frame), frames) if file.has_more_frames else to_rgb(frame)
        image = DecodedImage(shown, file.size, file.has_more_frames, file.format, file.quantization)
        if isinstance(frame, Raster) and frame.has_other_bands:
            return replace(image, bands=frame.values.shape[2], shown=frame.shown)
        return image


def _past_titles(first: Image.Image, later: Iterator[Frame]) -> Image.Image:
    """The first frame, unless it is blank or a title card and real content soon follows."""

    def plain_share(image: Image.Image) -> float:
        counts = image.convert("L").histogram()
        return np.convolve(counts, np.ones(_SHADE_LEVELS)).max() / sum(counts)

    if plain_share(first) > _TITLE_SHARE:
        with suppress(Exception):  # If a later frame is damaged, the first is still usable.
            for image in map(to_rgb, islice(later, _MAX_TITLE_FRAMES)):
                if image.size == first.size and plain_share(image) < _CONTENT_SHARE:
                    return image
    return first


def room_for(*files: ImageFile) -> AbstractContextManager[object]:
    """Refuse files that are too large to decode, and let only one thread hold giant ones."""
    for file in files:
        if math.prod(file.size) > MAX_PIXELS:
            raise Image.DecompressionBombError
        if file.memory > _MAX_DECODED_BYTES:
            raise ImageFault(f"over the limit of {_MAX_DECODED_BYTES >> 30} GiB of decoded bands")
    is_giant = any(file.memory > _GIANT_BYTES for file in files)
    return _one_giant_at_a_time if is_giant else nullcontext()


@contextmanager
def decoding(data: bytes) -> Iterator[None]:
    """Turn whatever a decoder raises on `data` into an ImageFault."""
    try:
        yield
    except ImageFault:
        raise
    except Image.DecompressionBombError:
        raise ImageFault(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise ImageFault(_what_it_is(data)) from None
    except Exception as error:  # Decoders raise many kinds of error on damaged bytes.
        raise ImageFault(f"damaged image: {str(error) or type(error).__name__}") from None


def thin_out(frame: AnyFrame) -> AnyFrame:
    """Downsample a huge frame before conversions copy it. Only NEAREST works in every mode."""
    if max(frame.size) <= _WORKING_SIDE:
        return frame
    across, down = (math.ceil(side / _WORKING_SIDE) for side in frame.size)
    if isinstance(frame, Raster):
        return replace(frame, values=frame.values[::down, ::across])
    return frame.resize((frame.width // across, frame.height // down), Image.Resampling.NEAREST)


def to_rgb(frame: Frame) -> Image.Image:
    image = thin_out(frame).to_image() if isinstance(frame, Raster) else thin_out(frame)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image.convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if np.asarray(flat).min() < 240:  # Something shows on white. The level is set by judgement.
        return flat
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")


def _what_it_is(data: bytes) -> str:
    head = data[:512].lstrip().lower()
    if not data:
        return "the file is empty"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the image: run `git lfs pull`"
    if b"<html" in head or b"<!doctype html" in head:
        return "a web page, not an image"
    if data[4:8] == b"ftyp" and data[8:11] in (b"hei", b"mif") and "HEIF" not in readable_formats():
        return "a HEIC image: install ilfb with its extra, cleanlab-lite[heic], to read it"
    return "not an image in a known format, or its header is damaged"
