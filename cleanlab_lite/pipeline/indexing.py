"""Build a set's index: sort its readable rows by content, and group its copies."""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.boxes.crops import Boxes
from cleanlab_lite.data.folds import ReadableRows, content_order
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.memmap import take
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.pipeline.copies import find_copies
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.vision.runtime import Runtime


def index_images(
    images: Images, runtime: Runtime, run: Run, features: tuple[Ints, Floats] | None = None
) -> DatasetIndex:
    """Index the rows whose images decode. `features` are rising sample rows, and their vectors."""
    samples, seed, rows = images.samples, run.selection.seed, images.decoded().readable_rows()
    rows = rows[content_order(images.digests(rows), [samples.labels[row] for row in rows], seed)]
    distinct = np.sort(np.unique(images.first[rows], return_index=True)[1])
    vectors = features and take(features[1], np.searchsorted(features[0], rows[distinct]))
    leaders = find_copies(images, rows[distinct], vectors, runtime, run.progress)
    same, edited = (np.stack([distinct, distinct[each]]) for each in leaders)
    readable = ReadableRows.of(rows, images.digests(rows), samples.groups, seed, same, edited)
    return DatasetIndex(samples, images, readable)


def index_boxes(boxes: Boxes, pictures: DatasetIndex, seed: int) -> DatasetIndex:
    """The boxes of a picture and of its copies form one group, and so share a fold."""
    samples, whole, rows = boxes.samples, pictures.readable, boxes.box_rows()
    rows = rows[content_order(boxes.digests(rows), [samples.labels[row] for row in rows], seed)]
    group_of = dict(zip(whole.rows.tolist(), map(str, whole.group_hash), strict=True))
    groups = [group_of.get(number) for number in boxes.picture.tolist()]
    readable = ReadableRows.of(rows, boxes.digests(rows), groups, seed)
    return DatasetIndex(samples, boxes, readable, pictures)


def index_rows(samples: Samples, contents: list[str], run: Run) -> DatasetIndex:
    """Index a set that has no images. Rows with the same hash in `contents` are copies."""
    rows = content_order(contents, samples.labels, seed := run.selection.seed)
    readable = ReadableRows.of(rows, [contents[row] for row in rows], samples.groups, seed)
    return DatasetIndex(samples, None, readable)
