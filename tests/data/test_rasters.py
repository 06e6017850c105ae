"""Deep and many-band images: how they are shown."""

import contextlib
import io
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cleanlab_lite.images.decode import ImageFault, decode, pillow_settings, read_header, square
from making import SMALL, clothes, encoded, report_of, scene, summary_of, tiff, write_tree

SCENE = scene(0, (96, 64))
RGB, GREY = np.asarray(SCENE), np.asarray(SCENE.convert("L"))
DEEP = RGB.astype("u2") * 16
BANDS = np.dstack([DEEP, *(np.asarray(scene(n, (96, 64)), "u2") for n in range(1, 4)), GREY])
FIRST = np.moveaxis(BANDS, 2, 0)
PLAIN = {"photometric": "minisblack", "planarconfig": "contig"}
CLIPPED = (GREY / np.median(GREY) * 255).clip(1, 255).astype("u1")
NOISE = np.random.default_rng(0).normal(size=GREY.shape)


def shown(data):
    return np.asarray(decode(data).image).astype(int)


def gap(data, wanted):
    return np.abs(shown(data) - np.atleast_3d(wanted)).mean()


def named(*names):
    item = '<Item name="COLORINTERP" sample="{}" role="colorinterp">{}</Item>'
    items = "".join(item.format(*each) for each in enumerate(names))
    return [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]


def with_overview():
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        writer.write(DEEP, metadata=None)
        writer.write(DEEP[::2, ::2], subfiletype=1, metadata=None)
    return buffer.getvalue()


COLOURED = {
    "12 bits": lambda: tiff(DEEP),
    "10 bits, big-endian": lambda: tiff(DEEP // 4, byteorder=">"),
    "packed 12 bits": lambda: tiff(DEEP, bitspersample=12),
    "signed": lambda: tiff(DEEP.astype("i2"), photometric="rgb"),
    "float64": lambda: tiff(RGB / 255, photometric="rgb"),
    "predicted floats": lambda: tiff(RGB.astype("f4"), **PLAIN, compression="lzw", predictor=3),
    "tiled BigTIFF": lambda: tiff(DEEP, bigtiff=True, tile=(48, 80), compression="zstd"),
    "JPEG inside": lambda: tiff(RGB, compression="jpeg", subsampling=(1, 1)),
    "CMYK": lambda: encoded(SCENE.convert("CMYK"), "TIFF", compression="tiff_lzw"),
    "YCbCr": lambda: encoded(SCENE.convert("YCbCr"), "TIFF"),
    "an overview": with_overview,
    "interleaved bands": lambda: tiff(BANDS, **PLAIN, compression="lzw", predictor=2),
    "planar bands": lambda: tiff(FIRST, photometric="minisblack", planarconfig="separate"),
    "an array as scikit-image saves it": lambda: tiff(BANDS),
    "ImageJ's channels": lambda: tiff(FIRST, imagej=True, metadata={"axes": "CYX"}),
    "OME's channels": lambda: tiff(FIRST, ome=True, metadata={"axes": "CYX"}),
    "GDAL's colours": lambda: tiff(
        BANDS[..., [5, 2, 1, 0]], **PLAIN, extratags=named("Gray", "Blue", "Green", "Red")
    ),
    "near-infrared": lambda: tiff(np.dstack([RGB, GREY]), extrasamples=["unspecified"]),
    "near-infrared tagged as alpha": lambda: tiff(np.dstack([RGB, GREY])),
    "clipped near-infrared": lambda: tiff(np.dstack([RGB, CLIPPED])),
    "clipped near-infrared of 12 bits": lambda: tiff(np.dstack([DEEP, CLIPPED.astype("u2") * 16])),
    "a band that marks clouds": lambda: tiff(np.dstack([DEEP, np.median(GREY) < GREY])),
    "PNG": lambda: imagecodecs.png_encode(DEEP),
    "PPM": lambda: b"P6 96 64 65535\n" + DEEP.astype(">u2").tobytes(),
    "PPM of 12 bits": lambda: b"P6 96 64 4095\n" + DEEP.astype(">u2").tobytes(),
    "JPEG 2000": lambda: imagecodecs.jpeg2k_encode(DEEP),
    "JPEG 2000 with bands": lambda: imagecodecs.jpeg2k_encode(BANDS, codecformat="j2k"),
}


@pytest.mark.parametrize("name", COLOURED)
def test_each_layout_gives_the_colours_of_8_bits(name):
    data = COLOURED[name]()
    assert gap(data, RGB) < (3 if name in ("JPEG inside", "YCbCr") else 1)
    assert read_header(data).size == decode(data).size == (96, 64)
    assert not decode(data).has_more_frames


@pytest.mark.parametrize("step", [4, 16, 256, 257])
def test_widened_8_bits_are_shown_exactly_even_if_they_are_dark(step):
    for values in (RGB, RGB // 5):
        assert gap(tiff(values.astype("u2") * step), values) == 0


@pytest.mark.parametrize("shape", [(64, 96, 33), (1, 64, 96, 13), (10, 10, 13), (20, 20, 200)])
def test_the_last_axis_of_an_array_is_its_bands_where_the_shape_shows_it(shape):
    *_, height, width, bands = shape
    values = RGB[:height, :width, np.arange(bands) % 3]
    data = tiff(values.reshape(shape))
    assert gap(data, RGB[:height, :width]) == 0
    assert (decode(data).bands, decode(data).has_more_frames) == (bands, False)


def test_an_array_of_unclear_shape_is_frames_unless_it_names_its_axes():
    values = RGB[:12, :16, np.arange(20) % 3]
    assert decode(tiff(values)).has_more_frames and gap(tiff(values), values[0]) == 0
    assert gap(tiff(values, metadata={"axes": "YXC"}), values[..., :3]) == 0


def test_a_description_of_other_data_is_passed_over():
    ome = tifffile.TiffFile(io.BytesIO(COLOURED["OME's channels"]())).pages.first.description
    imagej = "ImageJ=1.53\nimages=3\nchannels=3\n"
    for text in ('{"shape": "round", "id": 3}', "shape=round", imagej, ome):
        data = encoded(SCENE.convert("L"), "TIFF", description=text, compression="tiff_lzw")
        assert gap(data, GREY) == 0


def test_channels_that_follow_a_single_page_of_tags_are_read():
    assert gap(tiff(FIRST, imagej=True, truncate=True, metadata={"axes": "CYX"}), RGB) < 1


def test_no_data_is_black_at_8_bits_where_every_band_has_it():
    tags, values = [(42113, "s", 0, "255")], np.uint8([[[255, 255, 255], [255, 9, 9], [9, 9, 9]]])
    assert gap(tiff(values, extratags=tags), [[[0, 0, 0], [255, 9, 9], [9, 9, 9]]]) == 0
    palette = np.tile(np.arange(256, dtype="u2") * 257, (3, 1))
    for options in ({}, {"colormap": palette}):
        assert gap(tiff(values[..., 1], extratags=tags, **options), [[0, 9, 9]]) == 0


def test_white_at_zero_a_palette_and_a_fax_are_shown_as_declared():
    assert gap(tiff(255 - GREY, photometric="miniswhite"), GREY) == 0
    assert gap(tiff(~(GREY.astype("u2") * 257), photometric="miniswhite"), GREY) == 0
    for image, options in ((SCENE.quantize(), {}), (SCENE.convert("1"), {"compression": "group4"})):
        assert gap(encoded(image, "TIFF", **options), image.convert("RGB")) == 0


def test_two_bands_are_red_and_green_and_a_stack_gives_its_first_page():
    assert gap(tiff(DEEP[..., :2], **PLAIN), RGB * [1, 1, 0]) < 1
    assert gap(stack := tiff(FIRST), RGB[..., 0]) < 1
    assert decode(stack).has_more_frames


@pytest.mark.parametrize("write", [tiff, imagecodecs.png_encode])
def test_a_real_alpha_is_applied(write):
    alpha = np.full(GREY.shape, 65535, "u2")
    alpha[:, :8] = 0
    assert gap(write(np.dstack([DEEP, alpha])), np.where(alpha[..., None], RGB, 255)) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_upright(orientation):
    stored = SCENE.copy()
    stored.getexif()[274] = orientation
    upright, data = (
        ImageOps.exif_transpose(stored),
        tiff(DEEP, extratags=[(274, "H", 1, orientation)]),
    )
    assert gap(data, upright) < 1
    assert (read_header(data).size, read_header(data).upright_size) == (SCENE.size, upright.size)


@pytest.mark.parametrize(
    ("values", "fill", "declared"),
    [
        (GREY / np.float32(255), np.nan, None),
        (GREY / np.float32(255), -np.inf, None),
        (GREY / np.float32(255), -9999, None),
        (GREY / np.float32(255), 3.4028234e38, "3.4028234e+38"),
        (GREY.astype("i2") * 16, -32768, "-32768"),
        (BANDS, 65535, "65535"),
        (BANDS, 4000, "4000"),
    ],
)
def test_no_data_is_black_and_leaves_the_scale_alone(values, fill, declared):
    values, wanted = np.atleast_3d(values).copy(), (GREY if values.ndim == 2 else RGB).copy()
    wanted[values[..., :3].squeeze() == fill] = 0
    values[:30, :30], wanted[:30, :30] = fill, 0
    tags = [(42113, "s", 0, declared)] if declared else []
    assert (
        gap(
            tiff(
                values.squeeze(),
                photometric="minisblack",
                planarconfig="contig" if values.shape[2] > 1 else None,
                extratags=tags,
            ),
            wanted,
        )
        < 1
    )


def test_hot_pixels_leave_the_scale_alone():
    hot = GREY.astype("u2") * 4
    hot[::11, ::13] = np.random.default_rng(0).integers(2000, 65535, hot[::11, ::13].shape)
    assert np.median(np.abs(shown(tiff(hot))[..., 0] - GREY)) <= 1


@pytest.mark.parametrize(
    "values",
    [GREY.astype("u2") + 32768, GREY / 20 + 280, GREY / 10 - 30, GREY * 1e-12, GREY + 1e9],
    ids=["offset", "kelvin", "decibels", "tiny", "huge"],
)
def test_a_narrow_range_is_stretched(values):
    grey = shown(tiff(values))[..., 0]
    assert grey.std() > 25 and np.corrcoef(grey.ravel(), GREY.ravel())[0, 1] > 0.99


def test_bands_in_other_units_all_show():
    assert shown(tiff(RGB * [10, 0.001, 1] + [3000, 0, 0], **PLAIN)).std(axis=(0, 1)).min() > 25


@pytest.mark.parametrize(
    "values",
    [(100 + 5 * NOISE).astype("u2"), (NOISE > 1).astype("u2"), 0.2 + NOISE / 1000, NOISE * np.nan],
)
def test_a_blank_tile_stays_blank(values):
    assert shown(tiff(values)).std() < 1


def test_a_few_cells_show_on_a_dark_ground():
    values = 100 + 3 * NOISE
    values[20:26, 20:26] += 200
    grey = shown(tiff(values.astype("u2")))[..., 0]
    assert grey[20:26, 20:26].mean() - grey[30:].mean() > 100 and grey[30:].std() < 3


def test_a_tiff_that_cannot_be_read_names_the_cause_and_prints_nothing(capfd):
    with tifffile.TiffFile(huge := io.BytesIO(tiff(BANDS, **PLAIN, metadata=None))) as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[name].overwrite(12_000)
    packed = encoded(SCENE, "TIFF", compression="tiff_adobe_deflate")
    faults = {"truncated": tiff(DEEP)[:9000], "damaged": packed[:99] + bytes(99) + packed[198:]}
    for cause, data in (faults | {"limit of 2 GiB": huge.getvalue()}).items():
        with pillow_settings(), pytest.raises(ImageFault, match=cause):
            decode(data)
    assert capfd.readouterr().err == ""


@settings(max_examples=150)
@given(
    st.sampled_from(list(COLOURED)),
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_mutated_bytes_give_an_image_or_a_fault(name, changes):
    data = bytearray(COLOURED[name]())
    for place, value in changes:
        data[place] = value
    with pillow_settings(), contextlib.suppress(ImageFault):
        assert square(decode(bytes(data)).image, 8).shape == (8, 8, 3)


def test_every_command_reads_many_bands_and_says_which_it_used(ilfb):
    def bands(data):
        grey = np.asarray(Image.open(io.BytesIO(data)).convert("L"), "u2")
        return tiff(np.dstack([grey * 16] * 13), **PLAIN)

    files = {
        f"{name}/{n}": bands(clothes()[name][n]) for name in ("bag", "trouser") for n in range(8)
    }
    write_tree(Path("data"), files | {"bag/again": files["bag/0"]})
    said = "17 images with 13 bands, the model and the page see bands 1, 2 and 3"
    for _ in range(2):
        assert said in ilfb("scan data -o out --text-model none", *SMALL).err
    assert summary_of("out")["embedded"] == 0
    assert set(report_of("out").status) == {"ok"}
    assert "data:image/jpeg" in Path("out/report.html").read_text()
    ilfb("export out clean")
    assert Path("clean/trouser/1.tiff").read_bytes() == files["trouser/1"]
    ilfb("train data -o model --text-model none", *SMALL)
    assert said in ilfb("predict model data").err
    answers = pd.read_csv("predictions.csv")
    assert (answers.id.str.split("/").str[0] == answers.predicted_label).mean() > 0.9
