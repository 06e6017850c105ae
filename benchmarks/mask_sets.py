"""Sets of masks for the benchmark, and the faults that are planted in them.

Only the streets have masks that people drew. The others are made from sets that have none.
"""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from sets import DATA, column, load

Pair = tuple[str, bytes, np.ndarray]
"""An image's path below `images`, its bytes, and its mask."""

MIN_AREA = 0.01
VOID = {"streets": 11}


def _jpeg(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def _photos(name: str) -> tuple[list[Image.Image], np.ndarray]:
    table = load(name)
    images = [Image.open(io.BytesIO(each["bytes"])) for each in table["image"].to_pylist()]
    return images, np.unique(column(table, "truth"), return_inverse=True)[1]


def streets() -> Iterator[Pair]:
    with zipfile.ZipFile(DATA / "streets.zip") as archive:
        for name in sorted(n for n in archive.namelist() if n.startswith("images/")):
            mask = archive.read(f"masks/{name[7:-4]}.png")
            yield name[7:], archive.read(name), np.array(Image.open(io.BytesIO(mask)))


def land(count: int = 150) -> Iterator[Pair]:
    """Mosaics of six aerial tiles, in 7 classes. No tile is used twice."""
    (tiles, classes), rng = _photos("aerial"), np.random.default_rng(0)
    grid = np.indices((256, 256)).transpose(1, 2, 0)
    for number, chosen in enumerate(rng.permutation(len(tiles))[: 6 * count].reshape(-1, 6)):
        cell = np.linalg.norm(grid[:, :, None] - rng.random((6, 2)) * 256, axis=3).argmin(axis=2)
        layers = np.stack([tiles[each].convert("RGB").resize((256, 256)) for each in chosen])
        image = Image.fromarray(layers[cell, grid[..., 0], grid[..., 1]])
        yield f"train/{number}.jpg", _jpeg(image), classes[chosen][cell].astype(np.uint8)


def clothes(count: int = 150) -> Iterator[Pair]:
    """Up to three garments, in 10 classes, on a photo of flowers."""
    (grounds, _), (items, classes) = _photos("flowers"), _photos("fashion")
    rng = np.random.default_rng(0)
    for number in range(count):
        image, mask = grounds[number].convert("RGB").resize((256, 256)), Image.new("L", (256, 256))
        for item in range(3 * number, 3 * number + rng.integers(1, 4)):
            side = int(rng.integers(60, 130))
            shown = items[item].convert("L").resize((side, side), Image.Resampling.BICUBIC)
            shape = Image.fromarray(ndimage.binary_fill_holes(np.asarray(shown) > 25))
            place = tuple(rng.integers(0, 256 - side, 2).tolist())
            image.paste(shown, place, shape)
            mask.paste(int(classes[item]) + 1, place, shape)
        yield f"train/{number}.jpg", _jpeg(image), np.array(mask)


def boards() -> Iterator[Pair]:
    """Circuit boards against their background, from the polygons that people drew."""
    with zipfile.ZipFile(DATA / "boards_coco.zip") as archive:
        document = json.loads(archive.read("valid/_annotations.coco.json"))
        for image in document["images"]:
            mask = Image.new("L", (image["width"], image["height"]))
            for each in (x for x in document["annotations"] if x["image_id"] == image["id"]):
                for polygon in each["segmentation"]:
                    ImageDraw.Draw(mask).polygon(polygon, fill=1)
            name = image["file_name"]
            yield f"train/{name}", archive.read(f"valid/{name}"), np.array(mask)


SETS = {each.__name__: each for each in (streets, land, clothes, boards)}


def change_region(
    mask: np.ndarray, classes: int, swallowed: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """The mask with one region changed, and that region. None if it has no region to change.

    The region gets another of the first `classes`, or is `swallowed` by its commonest neighbour.
    """
    regions = []
    for value in np.unique(mask[mask < classes]):
        parts, _ = ndimage.label(mask == value)
        shares = np.bincount(parts.ravel()) / mask.size
        large = np.flatnonzero((shares >= MIN_AREA) & (shares < 0.5))
        regions += [parts == each for each in large if each]
    if not regions:
        return None
    region = regions[rng.integers(len(regions))]
    new = (mask[region][0] + rng.integers(1, classes)) % classes
    around = mask[ndimage.binary_dilation(region, iterations=3) & ~region]
    around = around[(around < classes) & (around != mask[region][0])]
    if swallowed and len(around):
        new = np.bincount(around).argmax()
    return np.where(region, new, mask).astype(np.uint8), region


def plant(
    name: str, share: float, seed: int = 0
) -> tuple[list[Pair], dict[str, tuple[np.ndarray, bool]]]:
    """A set with a region changed in a `share` of its masks, and by path each of those regions."""
    pairs, rng, planted = [*SETS[name]()], np.random.default_rng(seed), {}
    classes = VOID.get(name) or max(int(mask.max()) for *_, mask in pairs) + 1
    for at in rng.permutation(len(pairs)):
        (path, content, mask), swallowed = pairs[at], len(planted) % 2 == 1
        if len(planted) >= round(share * len(pairs)):
            break
        if changed := change_region(mask, classes, swallowed, rng):
            pairs[at] = path, content, changed[0]
            planted[f"images/{path}"] = changed[1], swallowed
    return pairs, planted


def write(name: str, pairs: Iterable[Pair], folder: Path) -> Path:
    for path, content, mask in pairs:
        image, own = folder / "images" / path, (folder / "masks" / path).with_suffix(".png")
        for each in (image, own):
            each.parent.mkdir(parents=True, exist_ok=True)
        image.write_bytes(content)
        Image.fromarray(mask).save(own)
    if name == "streets":
        with zipfile.ZipFile(DATA / "streets.zip") as archive:
            (folder / "classes.txt").write_bytes(archive.read("classes.txt"))
    return folder
