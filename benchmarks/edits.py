"""The edits and re-encodings that duplicates.py plants. Each takes an image and a seed."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

Rng = np.random.Generator


def mirrored(image: Image.Image, rng: Rng) -> Image.Image:
    return ImageOps.mirror(image) if rng.random() < 0.7 else ImageOps.flip(image)


def turned(image: Image.Image, rng: Rng) -> Image.Image:
    if rng.random() < 0.4:
        return image.rotate(90 * rng.integers(1, 4), expand=True)
    angle = rng.choice([-1, 1]) * rng.uniform(4, 20)
    return image.rotate(angle, Image.Resampling.BILINEAR, expand=rng.random() < 0.3)


def cropped(image: Image.Image, rng: Rng) -> Image.Image:
    size = np.array(image.size) * rng.uniform(0.65, 0.95, 2)
    corner = (image.size - size) * rng.random(2)
    return image.crop((*corner, *(corner + size)))


def padded(image: Image.Image, rng: Rng) -> Image.Image:
    border = round(min(image.size) * rng.uniform(0.04, 0.2))
    return ImageOps.expand(image, border, rng.choice(["black", "white", "grey"]))


def brightened(image: Image.Image, rng: Rng) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.15, 1.5) ** rng.choice([-1, 1]))


def overprinted(image: Image.Image, rng: Rng) -> Image.Image:
    image, font = image.copy(), ImageFont.load_default(min(image.size) * rng.uniform(0.06, 0.12))
    place = tuple(image.size * rng.random(2) * (0.4, 0.85))
    ink, outline = rng.choice(["white", "black", "red", "yellow"]), int(rng.random() < 0.25)
    ImageDraw.Draw(image).text(
        place, "Sample 2026", ink, font, stroke_width=outline, stroke_fill="black"
    )
    return image


def encoded(image: Image.Image, kind: str = "JPEG", quality: int = 85, scale: float = 1) -> bytes:
    buffer = io.BytesIO()
    image.resize([round(side * scale) for side in image.size]).save(buffer, kind, quality=quality)
    return buffer.getvalue()


EDITS: list[Callable[[Image.Image, Rng], Image.Image]]
EDITS = [mirrored, turned, cropped, padded, brightened, overprinted]
ENCODINGS = [
    ("JPEG", 90, 0.5),
    ("JPEG", 30, 1),
    ("PNG", 0, 0.3),
    ("WEBP", 60, 1.5),
    ("JPEG", 50, 0.7),
]
