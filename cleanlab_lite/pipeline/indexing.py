"""Build a set's index: sort its readable rows by content, and group its copies."""

import numpy as np

from cleanlab_lite.data import copies
from cleanlab_lite.data.folds import ReadableRows, content_order
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime


def index_images(images: Images, runtime: Runtime, run: Run) -> DatasetIndex:
    """Index the rows whose images decode. Copies are found from their thumbnails."""
    stats, samples, seed = images.decoded().stats(), images.samples, run.selection.seed
    rows = images.readable_rows()
    rows = rows[content_order(images.digests(rows), [samples.labels[row] for row in rows], seed)]
    with run.progress.task("Finding copies"):
        distinct = np.sort(np.unique(images.first[rows], return_index=True)[1])
        thumbs, each = stats["thumb"][rows[distinct]], np.arange(len(distinct))
        candidates = nearest(copies.signatures(thumbs), each, copies.NEIGHBOURS, each, runtime)
        pairs = distinct[copies.copy_pairs(thumbs, *candidates)]
    readable = ReadableRows.of(rows, images.digests(rows), samples.groups, seed, pairs)
    return DatasetIndex(samples, images, readable)


def index_rows(samples: Samples, contents: list[str], run: Run) -> DatasetIndex:
    """Index a set that has no images. Rows with the same hash in `contents` are copies."""
    rows = content_order(contents, samples.labels, seed := run.selection.seed)
    readable = ReadableRows.of(rows, [contents[row] for row in rows], samples.groups, seed)
    return DatasetIndex(samples, None, readable)
