"""Prepare a detection set for fitting."""

import numpy as np

from cleanlab_lite.data import memmap
from cleanlab_lite.data.boxes.background import draw_background
from cleanlab_lite.data.boxes.crops import Boxes, Regions
from cleanlab_lite.pipeline.indexing import index_boxes, index_images
from cleanlab_lite.pipeline.prepared import BoxData
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.vision.features import FeatureExtractor


def prepare_boxes(boxes: Boxes, extractor: FeatureExtractor, run: Run, size: int) -> BoxData:
    """Embed the boxes, the whole pictures and some background in one pass over the pictures."""
    pictures, seed = boxes.pictures, run.selection.seed
    rows, whole = boxes.box_rows(), pictures.readable_rows()
    beside, places = draw_background(boxes, rows, seed)
    shares = [*(boxes.shares[row] for row in rows), *[None] * len(whole), *places]
    regions = Regions(pictures, np.r_[boxes.picture[rows], whole, boxes.picture[beside]], shares)
    features = extractor.extract(regions, np.arange(len(shares)), size)
    of_whole = features[len(rows) :][: len(whole)]
    index = index_boxes(
        boxes, index_images(pictures, extractor.runtime, run, (whole, of_whole)), seed
    )
    readable, position = index.readable.rows, np.full(len(boxes.first), -1)
    position[readable] = np.arange(len(readable))
    kept = np.flatnonzero(position[beside] >= 0)
    kept = kept[np.argsort(position[beside[kept]])]
    own, layouts = np.searchsorted(rows, readable), features
    if extractor.backbone.has_patch_view:
        layouts = extractor.extract(regions, np.arange(len(shares)), size, patches=True)
    return BoxData(
        *(index, extractor.runtime, run.model, [], boxes, extractor, size),
        features=memmap.take(features, own),
        picture_features=memmap.take(of_whole, np.searchsorted(whole, boxes.picture[readable])),
        layouts=memmap.take(layouts, np.r_[own, len(rows) + len(whole) + kept]),
        background_rows=position[beside[kept]],
    )
