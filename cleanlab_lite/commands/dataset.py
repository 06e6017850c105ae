"""Result.dataset(): open a scan's data again, cleaned as `train` would clean it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cleanlab_lite.annotations import Corners, Tags
from cleanlab_lite.cleaning.training import with_final_labels
from cleanlab_lite.decisions.reopen import reopen
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.crops import Regions
from cleanlab_lite.formats.detection.placement import window
from cleanlab_lite.images.decode import MAX_PIXELS, decode, pillow_settings
from cleanlab_lite.images.stream import RandomAccess
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from cleanlab_lite.tasks import open_report
from cleanlab_lite.vision.dataset import CleanedDataset


@dataclass(frozen=True)
class _Loader:
    """Item `n` is the image `numbers[n]`, or a region of it. It can be sent to a worker."""

    files: RandomAccess
    numbers: Sequence[int]
    regions: Sequence[Corners | None]

    @pillow_settings()
    def __call__(self, index: int) -> Image.Image:
        image = decode(self.files.read(self.numbers[index]), MAX_PIXELS).image  # At its full size.
        if (region := self.regions[index]) is None:
            return image
        left, top, right, bottom = window(region, image.size)
        return image.crop((int(left), int(top), int(np.ceil(right)), int(np.ceil(bottom))))


@pillow_settings()
def open_dataset(out: Path, transform: Callable[[Image.Image], Any] | None) -> CleanedDataset:
    stored = open_report(out)
    if not stored.task.labels_rows:
        raise InputError("dataset() gives images with classes. For masks, load an export.")
    now = reopen(stored, out, Source.from_record(stored.settings), None, out, SILENT)
    assert now.report
    report, images = with_final_labels(now.report, now.decisions), now.images
    rows, labels = np.flatnonzero(report.numbers("weight")).tolist(), report.texts("final_label")
    known = {
        *compress(labels, ~report.held_out),
        *compress(report.texts("label"), ~report.held_out),
    }
    classes = sorted({name for label in known for name in report.names_in(label)})
    number = {name: at for at, name in enumerate(classes)}
    names = [[number[name] for name in report.names_in(labels[row])] for row in rows]
    targets = names if report.task.annotation is Tags else [own[0] if own else 0 for own in names]
    numbers = images.image_numbers[rows].tolist()
    regions = [images.shares[row] if isinstance(images, Regions) else None for row in rows]
    load = _Loader(RandomAccess(images.whole.samples, numbers), numbers, regions)
    ids, weights = [report.texts("id")[row] for row in rows], report.numbers("weight")[rows]
    return CleanedDataset(classes, ids, targets, weights.tolist(), load, transform)
