"""Random detection sets keep every box through a scan and an export, as other tools load them."""

import json
import random
import shutil
from pathlib import Path
from xml.sax.saxutils import escape

import datasets
import numpy as np
import pandas as pd
import pytest
import supervision as sv
import yaml
from pycocotools.coco import COCO

from making import decide, encoded, report_of, scene
from making_boxes import trainer_finds, tree

STEMS = ["a b", "ü.v1", "x#1", "100%", "[0]", "-n", "a,b", "猫", "it's", "A&B", "1", "shot 1"]
CLASSES = ["no", "traffic light", "é<&>", "1.0x", "a: b"]


def random_set(rng):
    """For each file name: its split, its size, and its boxes as a class and whole corners."""
    made, splits = {}, ["train", *rng.sample(["val", "test"], rng.randint(0, 2))]
    for number, stem in enumerate(rng.sample(STEMS, 8)):
        width, height, boxes = rng.randint(60, 300), rng.randint(60, 300), []
        for left in range(rng.randint(number < 4, 3)):
            x0, x1 = sorted(rng.sample(range(left * width // 3, (left + 1) * width // 3 + 1), 2))
            y0, y1 = sorted(rng.sample(range(height + 1), 2))
            boxes.append((CLASSES[(number + left) % 5], x0, y0, x1, y1))
        made[f"{stem}.png"] = (splits[number % len(splits)], (width, height), boxes)
    return made


def with_fractions(made, rng):
    def moved(name, x0, y0, x1, y1):
        return name, x0 + rng.random() / 2, y0 + rng.random() / 2, x1 - rng.random() / 3, y1

    return {n: (split, size, [moved(*b) for b in own]) for n, (split, size, own) in made.items()}


def pixels(name, size):
    return encoded(scene(STEMS.index(name[:-4]), size))


def as_coco(root, made):
    categories, files = [{"id": 9 - n, "name": name} for n, name in enumerate(CLASSES)], {}
    for split in {each[0] for each in made.values()}:
        images, boxes = [], []
        for number, (name, (own, size, found)) in enumerate(made.items()):
            if own == split:
                files[f"{split}/{name}"] = pixels(name, size)
                images.append(
                    {"id": number, "file_name": name, "width": size[0], "height": size[1]}
                )
                for label, x0, y0, x1, y1 in found:
                    ids = {
                        "id": len(boxes),
                        "image_id": number,
                        "category_id": 9 - CLASSES.index(label),
                    }
                    boxes.append(
                        ids | {"bbox": [x0, y0, x1 - x0, y1 - y0], "iscrowd": 0, "area": 1}
                    )
        document = {"images": images, "annotations": boxes, "categories": categories}
        files[f"{split}/_annotations.coco.json"] = json.dumps(document)
    return tree(root, files)


def as_yolo(root, made):
    files, lists = {}, {}
    for name, (split, size, boxes) in made.items():
        files[f"images/{name}"] = pixels(name, size)
        lists[f"{split}.txt"] = lists.get(f"{split}.txt", "") + f"{root}/images/{name}\n"
        files[f"labels/{name[:-4]}.txt"] = "".join(
            "{} {} {} {} {}\n".format(
                CLASSES.index(label),
                *np.divide(((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0), size * 2),
            )
            for label, x0, y0, x1, y1 in boxes
        )
    config = {"path": str(root), "names": CLASSES} | {name[:-4]: name for name in lists}
    return tree(root, files | lists | {"data.yaml": yaml.safe_dump(config)})


def as_voc(root, made):
    files, sides = {}, "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    for name, (split, size, boxes) in made.items():
        objects = "".join(
            f"<object><name>{escape(label)}</name><bndbox>{sides.format(*corners)}</bndbox></object>"
            for label, *corners in boxes
        )
        text = f"<annotation><filename>{escape(name)}</filename>{objects}</annotation>"
        files |= {f"JPEGImages/{name}": pixels(name, size), f"Annotations/{name[:-4]}.xml": text}
        listed = f"ImageSets/Main/{split}.txt"
        files[listed] = files.get(listed, "") + f"{name[:-4]}\n"
    return tree(root, files)


def as_csv(root, made):
    rows = [(n, split, *box) for n, (split, _, own) in made.items() for box in own or [[None] * 5]]
    columns = ["filename", "split", "class", "xmin", "ymin", "xmax", "ymax"]
    text = pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=0).to_csv(index=False)
    return tree(
        root, {n: pixels(n, size) for n, (_, size, _) in made.items()} | {"boxes.csv": text}
    )


def as_objects(root, made):
    fields = {"bbox": [datasets.Value("float64")], "category": datasets.ClassLabel(names=CLASSES)}
    features = datasets.Features(
        image=datasets.Image(), name=datasets.Value("string"), objects=datasets.Sequence(fields)
    )
    splits = {}
    for name, (split, size, boxes) in made.items():
        objects = {"bbox": [[x0, y0, x1 - x0, y1 - y0] for _, x0, y0, x1, y1 in boxes]}
        objects["category"] = [CLASSES.index(box[0]) for box in boxes]
        image = {"bytes": pixels(name, size), "path": name}
        splits.setdefault(split, []).append({"image": image, "name": name, "objects": objects})
    parts = {split: datasets.Dataset.from_list(own, features) for split, own in splits.items()}
    datasets.DatasetDict(parts).save_to_disk(root)
    return root


def from_supervision(found, split_of):
    return {
        Path(path).name: (
            split_of(path),
            [
                (found.classes[n], *box)
                for n, box in zip(own.class_id, own.xyxy.tolist(), strict=True)
            ],
        )
        for path, own in found.annotations.items()
    }


def load_coco(root):
    found = {}
    for path in root.glob("*/_annotations.coco.json"):
        coco = COCO(path)
        for number, image in coco.imgs.items():
            assert (path.parent / image["file_name"]).is_file()
            own = coco.loadAnns(coco.getAnnIds([number]))
            boxes = [(coco.cats[a["category_id"]]["name"], *a["bbox"]) for a in own]
            corners = [(name, x, y, x + w, y + h) for name, x, y, w, h in boxes]
            found[image["file_name"]] = (path.parent.name, corners)
    return found


def load_yolo(root):
    splits, found = trainer_finds(root / "data.yaml"), {}
    split_of = {str(path): key for key, own in reversed(splits.items()) for path in own}
    for folder in {Path(path).parent for path in split_of}:
        assert folder.is_relative_to(root)
        paths = (folder, folder.with_name("labels"), root / "data.yaml")
        found |= from_supervision(sv.DetectionDataset.from_yolo(*map(str, paths)), split_of.get)
    return found


def load_voc(root):
    lists = (root / "ImageSets/Main").iterdir()
    split_of = {name: path.stem for path in lists for name in path.read_text().splitlines()}
    found = sv.DetectionDataset.from_pascal_voc(str(root / "JPEGImages"), str(root / "Annotations"))
    return from_supervision(found, lambda path: split_of[Path(path).stem])


def load_csv(root):
    found = {}
    for name, split, *box in pd.read_csv(root / "boxes.csv", dtype={"class": str}).itertuples(
        False
    ):
        assert (root / name).is_file()
        found.setdefault(name, (split, []))[1].extend([] if pd.isna(box[0]) else [box])
    return found


def load_objects(root):
    return {
        row["name"]: (
            split,
            [
                (CLASSES[n], x, y, x + w, y + h)
                for n, (x, y, w, h) in zip(
                    row["objects"]["category"], row["objects"]["bbox"], strict=True
                )
            ],
        )
        for split, own in datasets.load_from_disk(root).items()
        for row in own
    }


FORMATS = {
    "coco": (as_coco, load_coco),
    "yolo": (as_yolo, load_yolo),
    "voc": (as_voc, load_voc),
    "csv": (as_csv, load_csv),
    "objects": (as_objects, load_objects),
}


def by_place(boxes):
    return sorted(boxes, key=lambda box: box[1] + box[3])


def assert_same(found, meant):
    assert found.keys() == meant.keys()
    for name, (split, _, boxes) in meant.items():
        assert found[name][0] == split
        for one, other in zip(by_place(found[name][1]), by_place(boxes), strict=True):
            assert one[0] == other[0] and one[1:] == pytest.approx(list(other[1:]), abs=1.01)


@pytest.mark.parametrize(("seed", "form"), [*enumerate(FORMATS)])
def test_every_box_comes_through_within_a_pixel(ilfb, tmp_path, seed, form):
    rng = random.Random(seed)
    made = random_set(rng) if form == "voc" else with_fractions(random_set(rng), rng)
    ilfb("scan", FORMATS[form][0](tmp_path / "data", made))
    report, choices = report_of("ilfb-scan"), {}
    decided = {name: (split, size, []) for name, (split, size, _) in made.items()}
    for row in report[report.box.notna()].itertuples():
        own = decided[row.image_id.rpartition("/")[2]][2]
        # In a table with a row for each box, an image is listed only while it has one.
        choice = rng.choice([*CLASSES[:2], row.label, *["drop"] * 2 * (form != "csv" or bool(own))])
        choices |= {} if choice == row.label else {row.Index: choice}
        own += [] if choice == "drop" else [(choice, *row.box)]
    for meant in (made, decided):
        for target in dict.fromkeys(("source", "coco", "yolo", "voc")).keys() - {form}:
            ilfb("export ilfb-scan clean --format", target)
            assert_same(FORMATS.get(target, FORMATS[form])[1](tmp_path / "clean"), meant)
            shutil.rmtree("clean")
        decide("ilfb-scan/decisions.csv", "ilfb-scan", choices)
