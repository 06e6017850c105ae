"""report-features.parquet: each row's features, with its image's size and statistics."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.cache import array_digest, fingerprint
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.report.schema import SCAN_AGAIN, Report, read_header, scan_folder
from cleanlab_lite.storage import FEATURES

FORMAT_VERSION = 1
OF_ROW, OF_IMAGE = "embedding", "image_embedding"

_STATISTICS = ("sharpness", "contrast", "highlight")
_GROUP_VALUES = 1 << 21  # In a row group, which is held in memory whole.


@dataclass(frozen=True)
class FeatureFile:
    """`features` follow `index.readable`. If rows are regions, `of_whole` follow their images."""

    index: DatasetIndex
    features: Floats
    of_whole: Floats

    @cached_property
    def key(self) -> str:
        """The report stores it too, so that neither is taken with another scan's."""
        arrays = array_digest(self.features, self.index.readable.rows)
        return fingerprint(arrays, self.index.samples.ids, self.index.hashes)

    def save(self, path: Path) -> None:
        index, count = self.index, len(self.index.samples)
        vectors = {OF_ROW: (self.features, _places(index.readable.rows, count))}
        if index.whole and index.images:  # The first row of each image holds that image's.
            first = np.unique(index.images.image_numbers, return_index=True)[1]
            vectors[OF_IMAGE] = self.of_whole, _places(first[index.whole.readable.rows], count)
        about = self._about()
        header = {"ilfb": json.dumps({"format_version": FORMAT_VERSION, "key": self.key})}
        fields = [*about.schema, *((name, pa.list_(pa.float32())) for name in vectors)]
        schema = pa.schema(fields, header)
        with (
            path.open("wb") as file,
            pq.ParquetWriter(
                file, schema, compression="none", use_dictionary=False, write_page_checksum=True
            ) as writer,
        ):
            for block in blocks(count, _GROUP_VALUES // self.features.shape[1]):
                lists = [_as_lists(values, places[block]) for values, places in vectors.values()]
                writer.write_table(pa.table([*about[block].columns, *lists], schema=schema))

    def _about(self) -> pa.Table:
        images, count = self.index.images, len(self.index.samples)
        sizes, values = np.zeros((count, 2), int), np.zeros((len(_STATISTICS), count), np.float32)
        if images:
            headers = map(images.whole.header, images.image_numbers.tolist())
            sizes[:] = [each.upright_size if each else (0, 0) for each in headers]
            stats = images.stats()
            values[:] = [stats[name] for name in _STATISTICS]
        numbers = zip(("width", "height", *_STATISTICS), (*sizes.T, *values), strict=True)
        names = {"id": self.index.samples.ids, "sha256": self.index.hashes}
        columns = {name: pa.array(texts, pa.string()) for name, texts in names.items()}
        return pa.table(columns | {n: pa.array(own, mask=sizes[:, 0] == 0) for n, own in numbers})


def has_features(out: Path, report: Report) -> bool:
    """Whether the folder holds the features that the report's scan wrote."""
    with suppress(InputError), _opened(out, report):
        return True
    return False


def read_features(out: Path, report: Report, column: str = OF_ROW) -> Floats:
    """(n, d) in the stored report's order, with NaN where a row has none."""
    with _opened(out, report) as file:
        features, start = np.empty((len(report), 0), np.float32), 0
        for group in range(file.num_row_groups):
            lists = file.read_row_group(group, [column], use_threads=False)[0].combine_chunks()
            rows = start + np.flatnonzero(lists.is_valid().to_numpy(zero_copy_only=False))
            if len(rows):
                values = lists.flatten().to_numpy().reshape(len(rows), -1)
                if not features.shape[1]:
                    features = np.full((len(report), values.shape[1]), np.nan, np.float32)
                features[rows] = values
            start += len(lists)
        return features


def read_quality(out: Path, report: Report) -> Floats:
    """The logarithm of each image's sharpness times its side, or 0. It says how much it shows."""
    with _opened(out, report) as file:
        table = file.read(["width", "height", "sharpness"], use_threads=False)
    width, height, sharpness = (column.to_numpy().astype(float) for column in table.columns)
    return np.nan_to_num(np.log1p(np.sqrt(width * height) * sharpness))


@contextmanager
def _opened(out: Path, report: Report) -> Iterator[pq.ParquetFile]:
    path = scan_folder(out) / FEATURES
    if "features" not in report.source:
        raise InputError(f"This report is from before ilfb stored features. {SCAN_AGAIN}")
    if report.source["features"] is None:
        raise InputError(
            "This scan had no features of the images. Scan with a pretrained backbone or "
            "--embeddings, and without --pred-probs and --scorer discriminator."
        )
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
            if read_header(file, path, FORMAT_VERSION).get("key") != report.source["features"]:
                raise InputError(f"{path} is not of the scan that made the report. {SCAN_AGAIN}")
            yield file
    except InputError:
        raise
    except (pa.ArrowException, LookupError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). {SCAN_AGAIN}") from error


def _places(rows: Ints, count: int) -> Ints:
    """Each of `count` rows' place in `rows`, or -1."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return places


def _as_lists(values: Floats, places: Ints) -> pa.Array:
    ends = np.cumsum(np.r_[0, places >= 0], dtype=np.int32) * values.shape[1]
    flat = values[places[places >= 0]].astype(np.float32).ravel()
    return pa.ListArray.from_arrays(ends, flat, mask=pa.array(places < 0))
