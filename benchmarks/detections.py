"""Missing and loose boxes, from DETR's predictions on COCO's photos, beside cleanlab.

python benchmarks/detections.py [val2017] [train2017]

DETR was trained on train2017. Its output is kept in the cache's folder, since it takes minutes.
"""

import io
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from cleanlab.object_detection import rank
from PIL import Image
from sklearn.metrics import average_precision_score

from cleanlab_lite import scan
from cleanlab_lite.formats.detection.placement import ious
from cleanlab_lite.storage import cache_folder
from sets import DATA, print_table, scratch

DETECTOR, SEEDS = "facebook/detr-resnet-50", range(3)
ARCHIVE = zipfile.ZipFile(DATA / "everyday_yolo.zip")
CLASSES = list(yaml.safe_load(ARCHIVE.read("data.yaml"))["names"].values())


def images_of(split: str) -> dict[int, str]:
    names = (name for name in ARCHIVE.namelist() if name.startswith(f"images/{split}/"))
    return {int(Path(name).stem): name for name in sorted(names)}


def predictions(split: str) -> list[dict]:
    """As COCO results, with COCO's own class numbers."""
    if (path := cache_folder() / f"detr-{split}.json").exists():
        return json.loads(path.read_bytes())
    import torch
    from transformers import AutoImageProcessor, DetrForObjectDetection

    processor, results = AutoImageProcessor.from_pretrained(DETECTOR), []
    model = DetrForObjectDetection.from_pretrained(DETECTOR).eval()
    for number, name in images_of(split).items():
        image = Image.open(io.BytesIO(ARCHIVE.read(name))).convert("RGB")
        with torch.inference_mode():
            output = model(**processor(images=image, return_tensors="pt"))
        [found] = processor.post_process_object_detection(output, 0.05, [image.size[::-1]])
        for score, label, (x0, y0, x1, y1) in zip(
            *(found[key].tolist() for key in ("scores", "labels", "boxes")), strict=True
        ):
            ids = {"image_id": number, "category_id": label, "name": model.config.id2label[label]}
            results.append(ids | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": score})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results))
    return results


def plant(split: str, folder: Path, share: float, shift: tuple, seed: int) -> pd.DataFrame:
    """Write the split as YOLO, with a `share` of its boxes removed and as many shifted."""
    rng, boxes = np.random.default_rng(seed), []
    for number, name in images_of(split).items():
        content, lines = ARCHIVE.read(name), []
        size = np.array(Image.open(io.BytesIO(content)).size * 2)
        label_file = name.replace("images", "labels").replace(".jpg", ".txt")
        own = ARCHIVE.read(label_file) if label_file in ARCHIVE.NameToInfo else b""
        for label, *values in map(bytes.split, own.splitlines()):
            centre, sides = np.array(values, float).reshape(2, 2)
            fault = rng.choice(["removed", "shifted", ""], p=[share, share, 1 - 2 * share])
            if fault == "shifted":
                turn = rng.uniform(0, 2 * np.pi)
                centre = centre + rng.uniform(*shift) * sides * (np.cos(turn), np.sin(turn))
            corners = np.r_[centre - sides / 2, centre + sides / 2].clip(0, 1)
            box_id = None if fault == "removed" else f"{name}#{len(lines)}"
            boxes.append((number, name, box_id, int(label), corners * size, fault))
            cells = (int(label), *(corners[:2] + corners[2:]) / 2, *(corners[2:] - corners[:2]))
            lines += [" ".join(map(str, cells)) + "\n"] if box_id else []
        for place, own in ((name, content), (label_file, "".join(lines).encode())):
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_bytes(own)
    (folder / "data.yaml").write_text(yaml.safe_dump({"train": "images", "names": CLASSES}))
    return pd.DataFrame(boxes, columns=["number", "image_id", "id", "label", "box", "fault"])


def by_cleanlab(boxes: pd.DataFrame, split: str) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Its scores of overlooked predictions, of badly placed boxes, and of images. High is bad."""
    results, labels, found = pd.DataFrame(predictions(split)), [], []
    kept, images = boxes[boxes.id.notna()], images_of(split)
    for number in images:
        own, seen = kept[kept.number == number], results[results.image_id == number]
        corners = np.reshape([*own.box], (-1, 4)).astype(np.float32)
        labels.append({"bboxes": corners, "labels": own.label.to_numpy()})
        found.append(np.empty(len(CLASSES), object))
        for at, name in enumerate(CLASSES):
            values = np.reshape([*seen.bbox[seen.name == name]], (-1, 4))
            ends = values[:, :2] + values[:, 2:]
            found[-1][at] = np.c_[values[:, :2], ends, seen.score[seen.name == name]]
    overlooked = rank.compute_overlooked_box_scores(labels=labels, predictions=found)
    proposed = [
        (name, box[:4], 1 - score)
        for name, own, scores in zip(images.values(), found, overlooked, strict=True)
        for box, score in zip(np.concatenate(own), scores, strict=True)
        if not np.isnan(score)
    ]
    badly_placed = rank.compute_badloc_box_scores(labels=labels, predictions=found)
    of_images = rank.get_label_quality_scores(labels, found, verbose=False)
    loose = pd.Series(1 - np.concatenate(badly_placed), kept.id)
    return pd.DataFrame(proposed, columns=["image_id", "box", "score"]), loose, 1 - of_images


def hits(proposed: pd.DataFrame, removed: pd.DataFrame) -> np.ndarray:
    """Whether each proposal, the likeliest first, is the first at a removed box."""
    left, found = removed, []
    for each in proposed.sort_values("score", ascending=False).itertuples():
        own = left[left.image_id == each.image_id]
        near = ious(np.array([each.box]), np.reshape([*own.box], (-1, 4)))[0] >= 0.5
        left = left.drop(own.index[near][:1])
        found.append(near.any())
    return np.array(found, bool)


def average_precision(ranked: np.ndarray, count: int) -> float:
    """A fault that is not among the `ranked` adds nothing."""
    return float((np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked].sum() / max(count, 1))


def figures(split: str, share: float, shift: tuple, seed: int) -> list[float]:
    with scratch() as home:
        boxes = plant(split, home / "data", share, shift, seed)
        (home / "results.json").write_text(json.dumps(predictions(split)))
        frame = scan(home / "data", home / "out", predictions=home / "results.json").to_pandas()
    removed, shifted = boxes[boxes.fault == "removed"], {*boxes.id[boxes.fault == "shifted"]}
    proposed = frame[frame.issues.map(lambda own: "missing_box" in own)]
    ours = hits(proposed.assign(score=proposed.suggested_prob), removed)
    overlooked, loose, of_images = by_cleanlab(boxes, split)
    flagged = frame.id[frame.issues.map(lambda own: "loose_box" in own)].isin(shifted)

    def of_loose(scores: pd.Series) -> float:
        ranked = scores[scores > 0].sample(frac=1, random_state=0).sort_values(ascending=False)
        return average_precision(ranked.index.isin(shifted), len(shifted))

    names = [*images_of(split).values()]
    is_faulty = np.isin(names, boxes.image_id[boxes.fault != ""])
    worst = (1 - frame.groupby("image_id").inlier_prob.min()).reindex(names).fillna(0)
    own = frame.set_index("id")[(frame.status == "ok").to_numpy()]
    return [
        *(average_precision(x, len(removed)) for x in (ours, hits(overlooked, removed))),
        *(len(ours), ours.sum()),
        *map(of_loose, (own.loose_prob, 1 - own.inlier_prob, loose)),
        *(len(flagged), flagged.sum()),
        *(average_precision_score(is_faulty, x) if share else 0 for x in (worst, of_images)),
    ]


def rows(split: str) -> Iterator[list[object]]:
    for share, shift in ((0.1, (0.2, 0.5)), (0.1, (0.1, 0.25)), (0.02, (0.2, 0.5)), (0, (0, 0))):
        means = np.mean(
            [figures(split, share, shift, n) for n in (SEEDS if share else [0])], axis=0
        )
        yield [f"{share:.0%}", "{:.0%} to {:.0%}".format(*shift), *means.tolist()]


if __name__ == "__main__":
    header = ("Of each fault", "Shifted by", "Missing: AP", "cleanlab", "Proposed", "Right")
    header += ("Loose: AP", "By inlier_prob", "cleanlab", "Flagged", "Right")
    header += ("Images: AP", "cleanlab")
    for split in sys.argv[1:] or ("val2017", "train2017"):
        print_table(f"Boxes removed and shifted in {split}", header, rows(split))
