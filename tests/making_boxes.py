"""Make detection sets: the demo's clothes on patterned grounds, in each format."""

import io
import json
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.registry import choose_writer
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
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
    val = "val" if any(name.startswith("val/") for name in made) else "train"
    paths = f"train: ../train/images\nval: ../{val}/images"
    files = {"data.yaml": f"{paths}\nnc: 3\nnames: {CLASSES}\n".encode()}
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


def detected(made):
    """Each box a pixel or so off, and an unsure one on the ground: (class, x, y, w, h, score)."""
    rng, found = np.random.default_rng(0), {}
    for name, (_, boxes) in made.items():
        found[name] = [
            (n, *(box + rng.normal(0, 0.6, 4)), rng.uniform(0.8, 0.95)) for n, *box in boxes
        ]
        found[name].append((0, 50.0, 52.0, 20.0, 18.0, rng.uniform(0.06, 0.3)))
    return found


def as_yolo(folder, found):
    def line(n, x, y, w, h, score):
        return "{} {} {} {} {} {}\n".format(
            n, *np.divide((x + w / 2, y + h / 2, w, h), SIZE * 2), score
        )

    texts = {
        f"labels/{Path(x).stem}.txt": "".join(line(*box) for box in own) for x, own in found.items()
    }
    return write_tree(folder, {name: text.encode() for name, text in texts.items()})


def as_results(path, found, image_id=lambda number, name: int(Path(name).stem), class_id=int):
    results = [
        {
            "image_id": image_id(number, name),
            "category_id": class_id(n),
            "bbox": box,
            "score": score,
        }
        for number, (name, own) in enumerate(found.items())
        for n, *box, score in own
    ]
    path.write_text(json.dumps(results))
    return path


def boxes_of(path, **options):
    return Boxes(read_samples(Source(path, **options)), SILENT)


def splits_of(path, **options):
    """Each image's id and split."""
    whole = read_samples(Source(path, **options)).whole
    return dict(zip(whole.ids, whole.splits, strict=True))


def tree(root, files):
    """`files` maps paths to text or bytes. None is an image that is like no other."""
    made = {
        name: encoded(photo(n)) if own is None else own.encode() if isinstance(own, str) else own
        for n, (name, own) in enumerate(files.items())
    }
    return write_tree(root, made)


def written(path, dest, form=None, without=(), labels=None):
    """Write a set with no scan, `without` some images or boxes. Gives the writer's warnings."""
    boxes = boxes_of(path)
    ids, image_ids = boxes.samples.ids, np.array(boxes.whole.samples.ids)[boxes.image_numbers]
    gone = {row for row, name in enumerate(image_ids) if name in without}
    rows = [row for row, name in enumerate(ids) if row not in gone and name not in without]
    new = [
        (labels or {}).get(name, old) for name, old in zip(ids, boxes.samples.labels, strict=True)
    ]
    cleaned = CleanedSet(boxes, np.array(rows), new, SILENT, gone)
    dest.mkdir(parents=True)
    choose_writer(form, boxes.samples)[1](cleaned, Target(dest, dest, None))
    return cleaned.warnings


def trainer_finds(config):
    """The images of each split of a data.yaml, by the rules that Ultralytics documents."""
    values, found = yaml.safe_load(config.read_bytes()), {}
    assert "path" not in values and len(values["names"]) == values.get("nc", len(values["names"]))
    for key in ("train", "val", *(["test"] if "test" in values else [])):
        found[key] = []
        for entry in values[key] if isinstance(values[key], list) else [values[key]]:
            path = (config.parent / entry).resolve()
            if not path.exists() and entry == values[key]:
                path = config.parent / entry.removeprefix("../")
            if path.is_dir():
                found[key] += sorted(path.rglob("*.png"))
            else:
                lines = filter(None, path.read_text().splitlines())
                found[key] += [path.parent / x if x.startswith("./") else Path(x) for x in lines]
        assert found[key] and all(each.is_file() for each in found[key])
    return {key: [each.resolve() for each in own] for key, own in found.items()}
