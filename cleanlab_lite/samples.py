"""A data set as rows. Every reader returns this, and later steps keep its row numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path

import pyarrow as pa

from cleanlab_lite.annotations import Annotation, ClassLabel
from cleanlab_lite.splits import held_out

Location = Path | bytes | str | None
"""A file, the image's own bytes, a web address (never fetched), or nothing."""


@dataclass(frozen=True)
class Captions:
    """`texts` has an item for each row. `origin` says where they are, such as in a `column`."""

    texts: Sequence[str | None]
    origin: str = ""
    column: str | None = None
    warnings: Sequence[str] = ()
    suffixes: Sequence[str] = ()
    """That of each file beside an image which gave a caption."""
    are_listed: bool = False
    """Whether they lie apart from their images, in files that name those."""

    @property
    def count(self) -> int:
        return sum(map(bool, self.texts))


class Layout:
    """How a source is laid out, so that `export` can write the cleaned set in the same way."""

    def stamps(self) -> list[tuple[int, int]]:
        """If rows are regions: each row's image, and a checksum of that image's annotations."""
        return []

    def split_columns(self) -> set[str]:
        """The columns or keys that the splits were read from, which new splits outdate."""
        return set()


@dataclass(frozen=True)
class Samples:
    """Each list has one item for each row."""

    ids: list[str]
    annotations: Sequence[Annotation | None]
    splits: list[str | None]
    groups: list[str | None]
    locations: Callable[[], Iterator[Location]]
    """Yields every row's image in order. Embedded images can only be streamed."""
    other_columns: Callable[[], pa.Table | None] = lambda: None
    """Loads a manifest's columns, except those of the image and the label, and `split`."""
    ignored: Counter[str] = field(default_factory=Counter)
    """Files that are not samples, counted by kind."""
    warnings: list[str] = field(default_factory=list)
    layout: Layout | None = None
    description: str = "a list of images"
    """What the source was taken for, and which of its columns are used."""
    locate: Callable[[int], Location] | None = None
    """Gives one row's image, where that is quicker than streaming up to it."""
    annotation_type: type[Annotation] = ClassLabel
    whole: "Samples | None" = None
    """If the rows are regions of images: the same set with a row for each image."""
    masks: "Samples | None" = None
    """If the images have masks: the same rows, located at those."""
    format: str = ""
    """The name of the format that read the set."""
    tables: list[Path] = field(default_factory=list)
    """The manifest files that the rows are from."""
    is_one_split: bool = False
    """Whether `splits` only repeats the set's own name, as for `data/test`."""
    named_classes: Sequence[str] = ()
    """If the set needs first labels: the classes of --class-names, which may have no row."""
    find_captions: Callable[[], Captions] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def labels(self) -> list[str | None]:
        return [each.label if each else None for each in self.annotations]

    @cached_property
    def captions(self) -> Captions:
        """They are read on first use, since only `filter` and `export` need them."""
        return self.find_captions() if self.find_captions else Captions([None] * len(self))

    @cached_property
    def unlabeled_share(self) -> float:
        """In a set of classes. Held-out splits do not count, since they may withhold labels."""
        if self.annotation_type is not ClassLabel:
            return 0
        pool = [*compress(self.labels, ~held_out(self.splits))]
        return pool.count(None) / max(len(pool), 1) if any(self.labels) else 1

    @property
    def is_mostly_unlabeled(self) -> bool:
        return self.unlabeled_share > 0.5

    @property
    def names_images(self) -> bool:
        return any(location is not None for location in self.locations())

    def class_sizes(self) -> Counter[str]:
        """The number of rows of each class."""
        return Counter(chain.from_iterable(map(self.annotation_type.names_in, self.labels)))

    def is_one_table(self, kind: str | None) -> bool:
        """Whether the set was read from one table with this suffix, such as "csv"."""
        return [path.suffix.lower() for path in self.tables] == [f".{kind}"]

    def location(self, row: int) -> Location:
        return self.locate(row) if self.locate else next(islice(self.locations(), row, None))
