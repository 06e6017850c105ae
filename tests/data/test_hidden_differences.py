"""Files that agree in what is shown of them, and may differ in the rest."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.duplicates.groups import Match
from cleanlab_lite.images.duplicates.matcher import Matcher
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from making import encoded, scene, tiff, write_tree

SCENES = [scene(seed, (120, 90)) for seed in range(4)]
A, B, C, D = (np.asarray(each) for each in SCENES)
BANDS, PLAIN = np.dstack([A, B]).astype("u2") * 16, {"photometric": 1, "planarconfig": 1}
HEIGHTS = A.sum(axis=2, dtype="f4") * np.float32(1.37) + 500
LABELS, LEFT = A[..., 0] // 86, np.broadcast_to(np.arange(120) < 30, (90, 120))


def film(kind, *frames, **options):
    first, *rest = (SCENES[n] for n in frames)
    return encoded(first, kind, save_all=True, append_images=rest, **options)


def mpo(second, **options):
    options |= {"save_all": True, "append_images": [second.copy()], "quality": 95}
    return encoded(SCENES[0].copy(), "MPO", **options)


def faintly_changed(kind, **options):
    patched = B.copy()
    patched[40:60, 40:60] = patched[40:60, 40:60].clip(0, 251) + 4
    later = ([Image.fromarray(each)] for each in (B, patched))
    return [
        encoded(SCENES[0], kind, save_all=True, append_images=each, **options) for each in later
    ]


def png(*planes):
    return encoded(Image.fromarray(np.dstack(planes).squeeze().astype("u1")))


def resized(values, size):
    return np.asarray(Image.fromarray(values).resize(size))


def cut_out(kind="PNG"):
    return encoded(Image.fromarray(np.dstack([A, 255 * ~LEFT]).astype("u1")), kind, quality=95)


def large(change):
    """4,200 pixels wide, so that only every other column is shown."""
    values = np.asarray(SCENES[0].convert("L").resize((4200, 300)))
    return encoded(Image.fromarray(values), "BMP"), change(values.copy())


def scribbled(values):
    values[:, 2000:2400:2] = scene(1, (200, 300)).convert("L")
    return encoded(Image.fromarray(values), "BMP")


WHITENED, MARKED = np.where(LEFT[..., None], 255, A), np.where(LEFT & (B[..., 0] > 99), 0, 255)
DIFFERENT = {
    "later frames": lambda: (film("GIF", 0, 1), film("GIF", 0, 2)),
    "a last page": lambda: (film("TIFF", 0, 1, 2), film("TIFF", 0, 1, 3)),
    "more frames": lambda: (film("PNG", 0, 1), encoded(SCENES[0])),
    "other bands": lambda: (
        tiff(BANDS, **PLAIN),
        tiff(np.dstack([A, C]).astype("u2") * 16, **PLAIN),
    ),
    "more bands": lambda: (tiff(BANDS, **PLAIN), encoded(SCENES[0])),
    "near-infrared": lambda: [tiff(np.dstack([A, each[..., 0]])) for each in (B, C)],
    "an offset": lambda: (tiff(HEIGHTS), tiff(HEIGHTS + 1)),
    "an offset, resized": lambda: (tiff(HEIGHTS), tiff(resized(HEIGHTS + 10, (80, 60)))),
    "low bits": lambda: [tiff(A.astype("u2") * 256 + each) for each in (B, C)],
    "labels": lambda: (png(LABELS * 80 + 1), png(LABELS * 80 + LEFT)),
    "alpha over white": lambda: (png(WHITENED, MARKED), png(WHITENED, 255 * ~LEFT)),
    "colours under alpha": lambda: [
        png(np.where(LEFT[..., None], x, A), 255 * ~LEFT) for x in (B, C)
    ],
    "columns that are not shown": lambda: large(scribbled),
}
SAME = {
    "a film saved again": lambda: (film("PNG", 0, 1), film("WEBP", 0, 1, quality=95)),
    "a camera's preview frame": lambda: (mpo(SCENES[0].reduce(2)), encoded(SCENES[0])),
    "a phone's gain maps": lambda: [mpo(SCENES[n].convert("L")) for n in (1, 2)],
    "both views again": lambda: (mpo(SCENES[1]), mpo(SCENES[1], comment=b"again")),
    "a view that was cut off": lambda: (
        mpo(SCENES[1]).partition(b"\xff\xd9")[0] + b"\xff\xd9",
        encoded(SCENES[0]),
    ),
    "a stack compressed": lambda: (
        tiff(np.stack([A, B])),
        tiff(np.stack([A, B]), compression="lzw"),
    ),
    "bands compressed": lambda: (tiff(BANDS, **PLAIN), tiff(BANDS, **PLAIN, compression="lzw")),
    "wider floats": lambda: (tiff(HEIGHTS), tiff(HEIGHTS.astype("f8"))),
    "heights resized": lambda: (tiff(HEIGHTS), tiff(resized(HEIGHTS, (80, 60)))),
    "8 bits stored in 16": lambda: (tiff(A.astype("u2") * 257), encoded(SCENES[0])),
    "labels saved again": lambda: (png(LABELS * 80 + LEFT), tiff(LABELS * 80 + LEFT)),
    "a cut-out as WebP": lambda: (cut_out(), cut_out("WEBP")),
    "a cut-out on white": lambda: (cut_out(), png(WHITENED)),
    "a large JPEG": lambda: large(lambda values: encoded(Image.fromarray(values), "JPEG")),
}
EDITED = {
    "a faint patch on a later page": lambda: faintly_changed("TIFF"),
    "a faint patch in a lossless WebP": lambda: faintly_changed("WEBP", lossless=True),
    "other second views": lambda: (mpo(SCENES[1]), mpo(SCENES[2])),
    "one view of two": lambda: (mpo(SCENES[1]), encoded(SCENES[0])),
    "bands mirrored": lambda: (tiff(BANDS, **PLAIN), tiff(BANDS[:, ::-1], **PLAIN)),
    "bands turned": lambda: (tiff(BANDS, **PLAIN), tiff(np.rot90(BANDS), **PLAIN)),
    "bands cropped": lambda: (tiff(BANDS, **PLAIN), tiff(BANDS[8:, 15:], **PLAIN)),
    "cut to 8 bits": lambda: (tiff(A.astype("u2") * 256 + B), encoded(SCENES[0])),
    "a film mirrored": lambda: (
        film("PNG", 0, 1),
        encoded(
            ImageOps.mirror(SCENES[0]), save_all=True, append_images=[ImageOps.mirror(SCENES[1])]
        ),
    ),
}


def match(files, folder):
    write_tree(folder, {f"{n}.png": data for n, data in enumerate(files)})
    images, both = WholeImages(read_samples(Source(folder), labels=False), SILENT), np.arange(2)
    return Matcher(images, both, images.stats()["thumb"], both, lambda _: None)([(0, 1)])[0]


@pytest.mark.parametrize("name", DIFFERENT)
def test_files_that_differ_out_of_sight_do_not_match(name, tmp_path):
    assert match(DIFFERENT[name](), tmp_path) == Match.NONE


@pytest.mark.parametrize("name", SAME)
def test_files_that_hold_the_same_are_duplicates(name, tmp_path):
    assert match(SAME[name](), tmp_path) == Match.SAME


@pytest.mark.parametrize("name", EDITED)
def test_an_edit_of_the_whole_file_is_a_near_duplicate(name, tmp_path):
    assert match(EDITED[name](), tmp_path) == Match.EDITED
