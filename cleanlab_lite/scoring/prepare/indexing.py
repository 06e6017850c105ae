"""Build a set's index: sort its readable rows by content, and group its duplicates."""

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, first_equal
from cleanlab_lite.images.folds import ReadableRows, content_order
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import take
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.prepare.duplicates import find_duplicates
from cleanlab_lite.vision.runtime import Runtime


def index_images(
    images: WholeImages, runtime: Runtime, run: Run, features: tuple[Ints, Floats] | None = None
) -> DatasetIndex:
    """Index the rows whose images decode. `features` are rising sample rows, and their vectors."""
    samples, seed, rows = images.samples, run.selection.seed, images.decoded().readable_rows()
    rows = rows[content_order(images.digests(rows), [samples.labels[row] for row in rows], seed)]
    distinct = np.unique(first_equal(images.digests(rows)))
    vectors = features and take(features[1], np.searchsorted(features[0], rows[distinct]))
    leaders = executor.on_driver(
        lambda: find_duplicates(images, rows[distinct], vectors, runtime, run.progress)
    )
    same, edited = (np.stack([distinct, distinct[each]]) for each in leaders)
    readable = ReadableRows.of(rows, images.digests(rows), samples.groups, seed, same, edited)
    return DatasetIndex(samples, images, readable)


def index_rows(samples: Samples, contents: list[str], run: Run) -> DatasetIndex:
    """Index a set that has no images. Rows with the same hash in `contents` are duplicates."""
    rows = content_order(contents, samples.labels, seed := run.selection.seed)
    readable = ReadableRows.of(rows, [contents[row] for row in rows], samples.groups, seed)
    return DatasetIndex(samples, None, readable)
