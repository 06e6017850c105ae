"""Make sets of masks: a chequered and a striped patch on a smooth ground."""

import json

import numpy as np
from PIL import Image

from making import encoded, photo, write_tree

NAMES = ["ground", "checks", "stripes"]
COLOURS = np.array([(0, 0, 0), (200, 30, 30), (30, 30, 200)], np.uint8)
SIZE = (160, 120)


def pair(seed):
    """An image, and its mask of class numbers."""
    rng, pixels = np.random.default_rng(seed), np.array(photo(seed, SIZE))
    (down, across), mask = np.indices(SIZE[::-1]), np.zeros(SIZE[::-1], np.uint8)
    patterns = {1: (down // 5 + across // 5) % 2, 2: down // 3 % 2}
    for number, left in zip(rng.permutation([1, 2]), (0, 80), strict=True):
        (width, height), (x, y) = rng.integers(36, 52, 2), rng.integers((2, 2), (26, 66))
        mask[y : y + height, left + x : left + x + width] = number
        shades = np.array([rng.integers(0, 70, 3), rng.integers(180, 256, 3)], np.uint8)
        pixels[mask == number] = shades[patterns[number][mask == number]]
    return Image.fromarray(pixels), mask


def png(values, palette=None):
    image = Image.fromarray(values)
    if palette is not None:
        image.putpalette(np.asarray(palette, np.uint8).tobytes())
    return encoded(image)


def folders(count, start=0, image="images/{}.jpg", mask="masks/{}.png", encode=png):
    """Files for `write_tree`. {} stands for each pair's number."""
    files = {}
    for number in range(start, start + count):
        picture, values = pair(number)
        kind = "PNG" if image.endswith(".png") else "JPEG"
        files[image.format(number)] = encoded(picture, kind)
        files[mask.format(number)] = encode(values)
    return files


def panoptic(root, splits):
    """`splits` gives each one's numbers. A segment's id is far from its class's."""
    files = {}
    for split, numbers in splits.items():
        document = {"images": [], "annotations": []}
        document["categories"] = [{"id": 10 + n, "name": name} for n, name in enumerate(NAMES)]
        for number in numbers:
            picture, mask = pair(number)
            ids = np.random.default_rng(number).integers(1, 1 << 24, 3)
            files[f"{split}2017/{number}.jpg"] = encoded(picture, "JPEG")
            colours = np.stack([ids & 255, ids >> 8 & 255, ids >> 16], axis=1).astype(np.uint8)
            files[f"annotations/panoptic_{split}2017/{number}.png"] = png(colours[mask])
            size = dict(zip(("width", "height"), SIZE, strict=True))
            document["images"].append({"id": number, "file_name": f"{number}.jpg", **size})
            segments = [
                {"id": int(own), "category_id": 10 + n, "bbox": [0, 0, 9, 9], "iscrowd": 0}
                for n, own in enumerate(ids)
            ]
            names = {"image_id": number, "file_name": f"{number}.png"}
            document["annotations"].append(names | {"segments_info": segments})
        files[f"annotations/panoptic_{split}2017.json"] = json.dumps(document).encode()
    return write_tree(root, files)
