"""Comparing two images, and grouping the matches."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from cleanlab_lite.images.decode import decode
from cleanlab_lite.images.duplicates.alignment import best_direction
from cleanlab_lite.images.duplicates.comparison import compare
from cleanlab_lite.images.duplicates.groups import Match, confirm, find_leaders
from cleanlab_lite.images.stats import measure
from ilfb import terminal
from making import encoded, scene


def match(*images):
    decoded = [decode(encoded(image)) for image in images]
    flipped, warp = best_direction(np.stack([measure(each)["thumb"] for each in decoded]))
    outer, inner = decoded[::-1] if flipped else decoded
    return compare(np.asarray(outer.image), np.asarray(inner.image), warp)


def saved(image, kind="JPEG", quality=85):
    return Image.open(io.BytesIO(encoded(image, kind, quality=quality)))


def printed(image, text, place=(20, 100), ink="white", size=16):
    image = image.copy()
    ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(size))
    return image


def pasted(image, seed):
    image = image.copy()
    image.paste(scene(seed, (24, 24)), (20 + 37 * seed % 150, 10 + 23 * seed % 110))
    return image


CHANGES = {
    "re-encoded": (lambda image: saved(image, "WEBP", 60), Match.SAME),
    "halved": (lambda image: saved(image.reduce(2)), Match.SAME),
    "32 pixels": (lambda image: image.resize((32, 32)), Match.SAME),
    "mirrored": (ImageOps.mirror, Match.EDITED),
    "a quarter turn": (lambda image: image.rotate(90, expand=True), Match.EDITED),
    "rotated": (lambda image: saved(image.rotate(12, Image.Resampling.BILINEAR)), Match.EDITED),
    "cropped": (lambda image: saved(image.crop((35, 8, 190, 125))), Match.EDITED),
    "both": (lambda image: ImageOps.mirror(image.crop((10, 20, 170, 150))), Match.EDITED),
    "padded": (lambda image: saved(ImageOps.expand(image, 20, "white")), Match.EDITED),
    "brightened": (lambda image: ImageEnhance.Brightness(image).enhance(1.3), Match.EDITED),
    "grey": (lambda image: image.convert("L"), Match.EDITED),
    "overprinted": (lambda image: saved(printed(image, "Sample 2026")), Match.EDITED),
    "another hue": (lambda image: Image.merge("RGB", image.split()[::-1]), Match.NONE),
    "a subject added": (lambda image: pasted(image, 7), Match.NONE),
    "another image": (lambda image: scene(99), Match.NONE),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_gives_its_kind_of_match(name):
    change, expected = CHANGES[name]
    assert [match(scene(seed), change(scene(seed))) for seed in range(4)] == [expected] * 4


def test_frames_of_one_camera_are_no_duplicates():
    frames = [saved(pasted(scene(0), seed)) for seed in range(1, 7)]
    assert {match(frames[0], frame) for frame in frames[1:]} == {Match.NONE}


def test_pages_on_one_letterhead_are_no_duplicates():
    form = Image.new("RGB", (620, 877), "white")
    form.paste(scene(0, (500, 120)), (60, 30))
    bodies = ("Two valves\nand a filter\nare due", "One panel\nwith cable\nwas sent")
    assert match(*(printed(form, body, (60, 300), "black") for body in bodies)) == Match.NONE
    numbers = [printed(form, f"Invoice {n}", (60, 300), "black") for n in (1041, 1047)]
    assert match(*numbers) != Match.SAME


def test_one_product_in_two_colours_is_no_duplicate():
    shade = scene(0).convert("L")
    shirts = [ImageOps.colorize(shade, dark, "white") for dark in ("#b02020", "#2058c0")]
    assert match(*shirts) == Match.NONE


def test_a_chain_of_matches_does_not_join_its_ends():
    def near(pairs):
        return [Match.SAME if abs(a - b) <= 2 else Match.NONE for a, b in pairs]

    steps = np.stack([np.arange(29), np.arange(1, 30)])
    same, edited = find_leaders(confirm(steps, np.ones(29), near), np.zeros(30, bool), near)
    assert np.abs(same - np.arange(30)).max() == 2
    assert list(edited) == list(same)


def test_images_that_all_propose_each_other_cost_two_comparisons_each():
    asked = []

    def never(pairs):
        asked.extend(pairs)
        return [Match.NONE] * len(pairs)

    pairs = np.array(np.triu_indices(200, 1))
    assert confirm(pairs, np.random.default_rng(0).random(pairs.shape[1]), never) == {}
    assert len(asked) == 400


@pytest.mark.parametrize(("kind", "limit"), [(Match.SAME, 3), (Match.EDITED, 12)])
def test_images_that_all_match_cost_a_few_comparisons_each(kind, limit):
    asked = set()

    def always(pairs):
        asked.update(map(frozenset, pairs))
        return [kind] * len(pairs)

    pairs = np.array(np.triu_indices(200, 1))
    matches = confirm(pairs, np.random.default_rng(0).random(pairs.shape[1]), always)
    assert len(set(find_leaders(matches, np.zeros(200, bool), always)[1])) == 1
    assert len(asked) < limit * 200


def test_a_log_counts_the_pairs_that_have_been_compared(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", -1)
    with terminal.Terminal().task("Comparing", unit="pairs") as advance:
        advance(1200)
    assert "Comparing: 1,200 pairs so far" in capsys.readouterr().err
