"""Make detection sets: the demo's clothes on patterned grounds, in each format."""

import io
import json

import numpy as np
from PIL import Image

from making import clothes, encoded, photo, write_tree

CLASSES = ["trouser", "bag", "sneaker"]
SIZE = (256, 192)
SLOTS = [(x, y) for x in (8, 72, 136, 200) for y in (8, 72, 136)]


def pictures(count, split="train", start=0):
    """For each path: the bytes, and five boxes as (class number, x, y, width, height)."""
    made = {}
    for number in range(start, start + count):
        rng, image, boxes = np.random.default_rng(number), photo(number, SIZE), []
        for k, slot in enumerate(rng.permutation(len(SLOTS))[:5]):
            label, side = (number + k) % 3, int(rng.integers(36, 48))
            item = Image.open(io.BytesIO(clothes()[CLASSES[label]][(5 * number + k) // 3]))
            image.paste(item.resize((side, side)), SLOTS[slot])
            boxes.append((label, *SLOTS[slot], side, side))
        made[f"{split}/{number}.png"] = (encoded(image), boxes)
    return made


def yolo(root, made):
    files = {"data.yaml": f"train: ../train/images\nnc: 3\nnames: {CLASSES}\n".encode()}
    for name, (content, boxes) in made.items():
        lines = (
            "{} {} {} {} {}\r\n".format(n, *np.divide((x + w / 2, y + h / 2, w, h), SIZE * 2))
            for n, x, y, w, h in boxes
        )
        files[name.replace("/", "/images/")] = content
        files[name.replace("/", "/labels/").replace(".png", ".txt")] = "".join(lines).encode()
    return write_tree(root, files)


def coco(root, made):
    files, documents = {}, {}
    categories = [
        {"id": 10 - n, "name": name, "supercategory": "x"} for n, name in enumerate(CLASSES)
    ]
    for number, (name, (content, boxes)) in enumerate(made.items()):
        split, file_name = name.split("/")
        own = documents.setdefault(
            split, {"images": [], "annotations": [], "categories": categories}
        )
        size = {"width": SIZE[0], "height": SIZE[1]}
        own["images"].append({"id": 7 * number, "file_name": file_name, **size})
        for k, (n, x, y, w, h) in enumerate(boxes):
            ids = {"id": 100 * number + k, "image_id": 7 * number, "category_id": 10 - n}
            mask = {"segmentation": [[x, y, x + w, y, x + 0.123456789, y + h]], "iscrowd": 0}
            own["annotations"].append(ids | mask | {"bbox": [x, y, w, h], "area": w * h})
        files[f"{split}2017/{file_name}"] = content
    for split, own in documents.items():
        files[f"annotations/instances_{split}2017.json"] = json.dumps(own, indent=1).encode()
        files[f"annotations/captions_{split}2017.json"] = b'{"images": [], "annotations": []}'
    return write_tree(root, files)


def voc(root, made):
    files = {}
    for name, (content, boxes) in made.items():
        split, stem = name.removesuffix(".png").split("/")
        objects = "".join(
            f"<object><name>{CLASSES[n]}</name><pose>Left</pose><bndbox><xmin>{x}</xmin><ymin>{y}"
            f"</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for n, x, y, w, h in boxes
        )
        size = f"<size><width>{SIZE[0]}</width><height>{SIZE[1]}</height></size>"
        text = (
            f"<annotation><!-- kept --><filename>{stem}.png</filename>{size}{objects}</annotation>"
        )
        files |= {f"JPEGImages/{stem}.png": content, f"Annotations/{stem}.xml": text.encode()}
        listed = f"ImageSets/Main/{split}.txt"
        files[listed] = files.get(listed, b"") + f"{stem}\n".encode()
    return write_tree(root, files)


FORMATS = {"coco": coco, "yolo": yolo, "voc": voc}
