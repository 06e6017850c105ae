"""Prepare a detection set for fitting, with examples of background beside its boxes."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from cleanlab_lite.annotations import Corners
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.formats.detection.crops import Boxes, Regions
from cleanlab_lite.formats.detection.placement import areas, overlaps
from cleanlab_lite.images import memmap
from cleanlab_lite.images.folds import ReadableRows, content_order, seeded_hash
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.prepare.data import PreparedData, resolve_model
from cleanlab_lite.scoring.prepare.indexing import index_images
from cleanlab_lite.scoring.prepare.similar import with_similar
from cleanlab_lite.tasks.boxes.detector import DetectorView
from cleanlab_lite.vision.features import FeatureExtractor

_SHARE = 0.15  # Of the boxes get an example. These four were chosen by judgement.

_MIN_COUNT = 100  # A small set gets a larger share, to have this many.
_TRIES = 20  # Places that are tried for each example.
_MAX_COVERED = 0.2  # The share of an example, or of a box, that the two may have in common.


@dataclass(frozen=True, kw_only=True)
class BoxData(PreparedData):
    """An example of background was drawn beside each of `background_rows`.

    `layouts` has the readable rows, and then those examples. It holds patch tokens if the backbone
    has them, since they show whether an object is centred in its crop.
    """

    boxes: Boxes
    of_whole: Floats
    layouts: Floats
    background_rows: Ints
    detector: DetectorView

    @property
    def whole_features(self) -> Floats:
        return self.of_whole

    def image_features(self) -> Floats:
        """For each readable box, those of its whole image."""
        assert self.index.whole
        whole, position = self.index.whole.readable.rows, np.zeros(len(self.boxes.whole.first), int)
        position[whole] = np.arange(len(whole))
        numbers = self.boxes.image_numbers[self.index.readable.rows]
        return memmap.take(self.of_whole, position[numbers])


def prepare_boxes(
    boxes: Boxes, extractor: FeatureExtractor, run: Run, detector: DetectorView
) -> BoxData:
    """Embed the boxes, the whole images and some background in one pass over the images."""
    model, seed = resolve_model(run.model, extractor.backbone), run.selection.seed
    boxes.whole.require_mostly_readable()
    boxes.require_mostly_placed()
    size, numbers = cast(int, model.image_size), boxes.image_numbers
    rows, whole = boxes.box_rows(), boxes.whole.readable_rows()
    beside, places = draw_background(boxes, rows, seed)
    shares = [*(boxes.shares[row] for row in rows), *[None] * len(whole), *places]
    regions = Regions(boxes.whole, np.r_[numbers[rows], whole, numbers[beside]], shares)
    features = extractor.extract(regions, np.arange(len(shares)), size)
    of_whole = features[len(rows) :][: len(whole)]
    images = index_images(boxes.whole, extractor.runtime, run, (whole, of_whole))
    of_whole = memmap.take(of_whole, np.searchsorted(whole, images.readable.rows))
    index = _index(boxes, with_similar(images, of_whole, extractor.runtime), seed)
    readable, position = index.readable.rows, np.full(len(boxes.first), -1)
    position[readable] = np.arange(len(readable))
    kept = np.flatnonzero(position[beside] >= 0)
    kept = kept[np.argsort(position[beside[kept]])]
    own, layouts = np.searchsorted(rows, readable), features
    if extractor.backbone.has_patch_view:
        layouts = extractor.extract(regions, np.arange(len(shares)), size, patches=True)
    return BoxData(
        index,
        extractor.runtime,
        model,
        detector.warnings,
        extractor=extractor,
        features=memmap.take(features, own),
        boxes=boxes,
        detector=detector,
        of_whole=of_whole,
        layouts=memmap.take(layouts, np.r_[own, len(rows) + len(whole) + kept]),
        background_rows=position[beside[kept]],
    )


def _index(boxes: Boxes, images: DatasetIndex, seed: int) -> DatasetIndex:
    """The boxes of an image and of its duplicates form one group, and so share a fold."""
    samples, whole, rows = boxes.samples, images.readable, boxes.box_rows()
    rows = rows[content_order(boxes.digests(rows), [samples.labels[row] for row in rows], seed)]
    group_of = dict(zip(whole.rows.tolist(), map(str, whole.group_hash), strict=True))
    groups = [group_of.get(number) for number in boxes.image_numbers.tolist()]
    readable = ReadableRows.of(rows, boxes.digests(rows), groups, seed)
    return DatasetIndex(samples, boxes, readable, images)


def draw_background(boxes: Boxes, rows: Ints, seed: int) -> tuple[Ints, list[Corners]]:
    """Draw boxes the size of some `rows` at free places in their images. Returns both.

    A draw depends on that box and its image alone, so a rescan finds its features cached.
    """
    prob, found = max(_SHARE, _MIN_COUNT / max(len(rows), 1)), dict[int, Corners]()
    shares = np.array([boxes.shares[row] for row in rows]).reshape(-1, 4)
    numbers = boxes.image_numbers[rows]
    for at, entropy in enumerate(seeded_hash(boxes.digests(rows), seed + 1).tolist()):
        if entropy / 2**64 >= prob:
            continue
        size, rng = shares[at, 2:] - shares[at, :2], np.random.default_rng(entropy)
        starts = rng.random((_TRIES, 2)) * (1 - size)
        tries = np.c_[starts, starts + size]
        others = shares[slice(*np.searchsorted(numbers, [numbers[at], numbers[at] + 1]))]
        smaller = np.minimum(areas(tries)[:, None], areas(others))
        free = (overlaps(tries, others) <= _MAX_COVERED * smaller).all(axis=1)
        if free.any():
            found[int(rows[at])] = tuple(tries[free.argmax()].tolist())
    return np.array([*found], dtype=int), [*found.values()]
