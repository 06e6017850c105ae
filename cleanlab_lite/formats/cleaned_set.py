"""The samples that an export writes, and safe file names for them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

import pyarrow as pa

from cleanlab_lite.annotations import Corners, Tags, Unlabeled
from cleanlab_lite.arrays import Ints
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.columns.values import UNSURE_COLUMN
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.images.decode import EXTENSIONS, ImageFault, open_image
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.stream import each_image, sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.redaction import Redactor
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_pool, split_kind

CAPTION = "caption"

_MAX_NAME_BYTES = 200  # File systems allow 255, and a cut name gains a hash and a suffix.
_SUFFIXES = {"jpeg": "jpg", "jpeg2000": "jp2"}
_TORCHVISION_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# What would leave the folder, hide the name, or be refused by the file system.
_UNSAFE = re.compile(
    r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$' if os.name == "nt" else r"[\x00-\x1f/\\]|^\."
)


@dataclass(frozen=True)
class Item:
    """`file` is where the source keeps the bytes, if they are a file of their own."""

    row: int
    label: str | None
    split: str | None
    name: str
    data: bytes
    file: Path | None


@dataclass(frozen=True)
class Target:
    """Writers fill `folder`, whose content then moves to `home`. A single file has a `name`."""

    folder: Path
    home: Path
    name: str | None
    stands_alone: bool = False
    """Whether it must hold all of its images, and point at no file outside, as a zip must."""

    def require_folder(self, what: str) -> None:
        if self.name:
            path = self.home / self.name
            raise InputError(f"{what} is written to a folder, and {path} names a file.")


@dataclass(frozen=True)
class CleanedSet:
    """The `rows` to write, in rising order. `labels` has an item for every sample."""

    images: Images
    rows: Ints
    labels: list[str | None]
    progress: Progress
    without_image: Collection[int] = ()
    """In a detection set, the dropped rows whose whole image is dropped too."""
    warnings: list[str] = field(default_factory=list)
    """Writers add to these."""
    new_splits: Sequence[str] = ()
    """For every sample, if they replace those of the source."""
    adjusted: Mapping[int, Corners] = field(default_factory=dict)
    """In a detection set, the new corners of some rows, in pixels."""

    @cached_property
    def splits(self) -> Sequence[str | None]:
        """An image that has gained a label leaves the split `unlabeled`, for the training split."""
        own = self.new_splits or self.samples.splits
        pools = {name for name in set(own) if name and is_pool(name)}
        if not pools:
            return own
        training = min((x for x in set(own) if x and split_kind(x) == "train"), default="train")
        rows = zip(own, self.samples.labels, self.labels, strict=True)
        return [training if x in pools and new and not old else x for x, old, new in rows]

    @property
    def samples(self) -> Samples:
        return self.images.samples

    @cached_property
    def classes(self) -> list[str]:
        labels = {self.labels[row] for row in self.rows}
        return sorted({name for label in labels for name in self.names_in(label)})

    @cached_property
    def ids(self) -> list[str]:
        """Every sample's id, without the start of an absolute path."""
        return Redactor(self.samples.ids).ids()

    def names_in(self, label: str | None) -> tuple[str, ...]:
        return self.samples.annotation_type.names_in(label)

    @property
    def has_tags(self) -> bool:
        return self.samples.annotation_type is Tags

    @property
    def differs(self) -> bool:
        """Whether any row is dropped or relabelled."""
        return len(self.rows) < len(self.labels) or self.labels != self.samples.labels

    @property
    def has_splits(self) -> bool:
        return bool(self.new_splits) or (any(self.splits) and not self.samples.is_one_split)

    def files(self) -> list[Path | None]:
        """Every sample's file, if its image is a file of its own."""
        return [where if isinstance(where, Path) else None for where in self.samples.locations()]

    def items(self) -> Iterator[Item]:
        samples, files = self.samples, self.files()
        with self.progress.task("Writing", len(self.rows)) as advance:
            for row, data in each_image(samples, self.rows, bytes):
                if isinstance(data, ImageFault) or sha256(data) != self.images.hashes[row]:
                    raise InputError(f"{samples.ids[row]} changed during the export. Run it again.")
                file = files[row]
                own = file.name if file else re.sub(r"#\d+$", "", samples.ids[row])
                name = _with_extension(PurePosixPath(own), data)
                yield Item(row, self.labels[row], self.splits[row], name, data, file)
                advance(1)

    @cached_property
    def captions(self) -> dict[int, str | None]:
        """For each of `rows`, if there are any. A labelled table's are just one of its columns."""
        is_labelled = self.samples.annotation_type is not Unlabeled
        found = self.samples.captions
        if not any(found.texts) or (is_labelled and found.column):
            return {}
        return {row: found.texts[row] for row in self.rows.tolist()}

    def other_columns(self) -> dict[str, pa.ChunkedArray]:
        """A manifest's further columns for `rows`, by their `exported_name`, with any captions and
        unsure tags."""
        table = self.samples.other_columns()
        columns = {}
        if table is not None:
            if self.new_splits and self.samples.layout:
                old = self.samples.layout.split_columns().intersection(table.column_names)
                table = table.drop_columns([*old])
            names = map(exported_name, table.column_names)
            columns = {n: own.take(self.rows) for n, own in zip(names, table.columns, strict=True)}
        if self.captions and self.samples.captions.column != CAPTION:
            columns = {f"source_{n}" if n == CAPTION else n: own for n, own in columns.items()}
            columns[CAPTION] = pa.chunked_array([[*self.captions.values()]], pa.string())
        own = ((self.samples.annotations[row], self.labels[row]) for row in self.rows)
        unsure = [tags.unsure_under(label) if isinstance(tags, Tags) else [] for tags, label in own]
        if any(unsure):
            columns[UNSURE_COLUMN] = pa.chunked_array([unsure], pa.list_(pa.string()))
        return columns

    def check_extensions(self, names: Iterable[str]) -> None:
        """Warn if torchvision would skip some of the files in the class folders."""
        suffixes = (PurePosixPath(name).suffix.lower() for name in names)
        skipped = Counter(suffix for suffix in suffixes if suffix not in _TORCHVISION_SUFFIXES)
        if skipped and self.classes:
            self.warnings.append(
                f"torchvision's ImageFolder skips {skipped.total():,} of these files, for their "
                f"extension ({listing(sorted(skipped))}). Give it is_valid_file, or export as "
                "parquet."
            )


def exported_name(column: str) -> str:
    """A further column's name, changed if it would clash with one of ours."""
    return f"source_{column}" if column_key(column) in ("image", "label", "split") else column


class Names:
    """Makes file names that are unique in each folder, even ignoring letter case."""

    def __init__(self) -> None:
        self._taken: set[tuple[Path, str]] = set()
        self._repeats: dict[tuple[Path, str], int] = {}

    def reserve(self, path: Path) -> None:
        self._taken.add((path.parent, path.name.casefold()))

    def new(self, folder: Path, wanted: str) -> Path:
        stem, suffix = os.path.splitext(safe_name(wanted, keep_suffix=True))  # noqa: PTH122
        name, first = stem + suffix, (folder, (stem + suffix).casefold())
        while (folder, name.casefold()) in self._taken:
            self._repeats[first] = self._repeats.get(first, 1) + 1
            name = f"{stem}-{self._repeats[first]}{suffix}"
        self._taken.add((folder, name.casefold()))
        return folder / name

    def new_stem(self, folder: Path, stem: str, suffix: str) -> Path:
        """Unique even without its `suffix`, for an image that other files are named after."""
        path = self.new(folder, stem)
        return path.with_name(path.name + suffix)


def safe_name(text: str, keep_suffix: bool = False) -> str:
    """One part of a path. Unsafe characters become %XX, and a very long name is cut."""
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)
    encoded = os.fsencode(name)
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    suffix = PurePosixPath(name).suffix[:8] if keep_suffix else ""
    return f"{encoded[:_MAX_NAME_BYTES].decode(errors='ignore')}-{sha256(encoded)[:8]}{suffix}"


def _with_extension(name: PurePosixPath, data: bytes) -> str:
    if name.suffix.lower() in EXTENSIONS:
        return name.name
    try:
        kind = open_image(data).format.lower()
    except Exception:  # Decoders raise many kinds of error on other files.
        return name.name or "image"
    return f"{name.name or 'image'}.{_SUFFIXES.get(kind, kind)}"
