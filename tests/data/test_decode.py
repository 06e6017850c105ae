import contextlib
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from cleanlab_lite.images import decode as decoding
from cleanlab_lite.images.decode import ImageFault, decode, square
from cleanlab_lite.images.stats import measure
from cleanlab_lite.report.issues import BLURRY_SHARE
from making import encoded, photo, scene, shared

PHOTO = photo(0)
KINDS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000"]


def gap(data, wanted):
    return np.abs(
        square(decode(data).image, 32) - np.asarray(wanted.convert("RGB").resize((32, 32)), float)
    ).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_the_image(kind):
    assert gap(encoded(PHOTO, kind), PHOTO) < 6


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("P", "PNG"), ("1", "PNG"), ("LA", "PNG")]
)
def test_every_mode_gives_the_image(mode, kind):
    assert gap(encoded(PHOTO.convert(mode), kind), PHOTO.convert(mode)) < 4


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "TIFF"])
def test_several_frames_give_the_first(kind):
    assert gap(encoded(PHOTO, kind, save_all=True, append_images=[photo(1)]), PHOTO) < 6


@pytest.mark.parametrize("kind", ["GIF", "TIFF"])
def test_a_title_card_gives_way_to_a_picture_but_not_to_more_text(kind):
    card, page = (Image.new("RGB", PHOTO.size, "white") for _ in range(2))
    card.paste("black", (10, 10, 60, 14))
    page.paste("black", (10, 10, 80, 30))
    assert gap(encoded(card, kind, save_all=True, append_images=[page, PHOTO]), PHOTO) < 6
    assert gap(encoded(card, kind, save_all=True, append_images=[page]), card) < 1


@pytest.mark.parametrize(
    ("dtype", "top", "kind"),
    [("u2", 65535, "PNG"), ("u2", 65535, "TIFF"), ("u2", 4095, "PNG"), ("f4", 1, "TIFF")],
)
def test_deep_greyscale_is_scaled_and_not_clipped(dtype, top, kind):
    grey = PHOTO.convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * top).astype(dtype))
    assert gap(encoded(deep, kind), grey) < 1


@pytest.mark.parametrize("shade", [0, 255])
def test_ink_on_a_clear_ground_stays_visible(shade):
    drawing = Image.new("RGBA", (32, 32), (shade, shade, shade, 0))
    drawing.paste((shade, shade, shade, 255), (8, 8, 24, 24))
    pixels = square(decode(encoded(drawing)).image, 32)
    assert (pixels[16, 16, 0], pixels[0, 0, 0]) == (shade, 255 - shade)


def test_rotated_photo_matches_its_upright_copy():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert gap(encoded(PHOTO.rotate(90, expand=True), "JPEG", exif=exif), PHOTO) < 4


def test_broken_exif_leaves_the_pixels_readable():
    assert gap(encoded(PHOTO, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"), PHOTO) < 4


@pytest.mark.parametrize("size", [(1, 1), (20_000, 10), (10_000, 10_000)])
def test_extreme_sizes_are_read(size):
    decoded = decode(encoded(Image.new("L", size, 90), compress_level=1))
    assert decoded.size == size
    assert max(decoded.image.size) <= 4096
    assert (square(decoded.image, 8) == 90).all()


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encoded(PHOTO, "JPEG")[:900], "truncated"),
        (b"", "empty"),
        (b"<!DOCTYPE html><html>Not found</html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (png_header(16_000, 16_000), "limit of 250 megapixels"),
        (png_header(90_000, 90_000), "limit of 250 megapixels"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_names_its_cause(data, cause):
    with pytest.raises(ImageFault, match=cause):
        decode(data)


def test_heic_without_the_extra_names_the_extra(monkeypatch):
    monkeypatch.setattr(decoding, "readable_formats", lambda: KINDS)
    with pytest.raises(ImageFault, match=r"cleanlab-lite\[heic\]"):
        decode(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64))


def test_heic_is_read_with_the_extra():
    pytest.importorskip("pillow_heif").register_heif_opener()
    assert gap(encoded(PHOTO, "HEIF"), PHOTO) < 6


def test_png_suite_is_read_except_its_corrupt_files():
    unread = set()
    for path in shared("images/pngsuite").glob("*.png"):
        try:
            decode(path.read_bytes())
        except ImageFault:
            unread.add(path.name)
    assert all(name.startswith("x") for name in unread)


@settings(max_examples=400)
@given(
    st.sampled_from(KINDS),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=6),
    st.floats(0.1, 1),
)
def test_mutated_bytes_give_an_image_or_a_fault(kind, changes, share):
    data = bytearray(encoded(PHOTO.resize((24, 16)), kind))
    for place, value in changes:
        data[place % len(data)] = value
    with contextlib.suppress(ImageFault):
        assert square(decode(bytes(data[: int(len(data) * share)])).image, 8).shape == (8, 8, 3)


PILLOW_IS_UNCHANGED = """
import sys, warnings
from PIL import Image
Image.init()
Image.MAX_IMAGE_PIXELS, formats = 12345, set(Image.OPEN)
from cleanlab_lite import scan
assert (Image.MAX_IMAGE_PIXELS, set(Image.OPEN)) == (12345, formats)
scan(sys.argv[1], sys.argv[2], image_size=112)
assert Image.MAX_IMAGE_PIXELS == 12345
assert not any("PIL" in str(each) for each in warnings.filters)
"""


def test_a_program_that_uses_the_library_keeps_its_pillow_settings(scanned, tmp_path):
    command = [sys.executable, "-c", PILLOW_IS_UNCHANGED, scanned / "data", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_blur_of_three_pixels_shows_in_a_photo_of_500():
    sharp = scene(0, (500, 375))
    images = (sharp, sharp.filter(ImageFilter.GaussianBlur(3)))
    before, after = (measure(decode(encoded(each)))["sharpness"] for each in images)
    assert after < BLURRY_SHARE * before
