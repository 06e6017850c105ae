"""A set's samples, images and readable rows, before any model is fitted."""

from dataclasses import dataclass

from cleanlab_lite.data.folds import ReadableRows
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.samples import Samples


@dataclass(frozen=True)
class DatasetIndex:
    """`images` is None if the set has only the user's own features."""

    samples: Samples
    images: PictureSet | None
    readable: ReadableRows
    pictures: "DatasetIndex | None" = None
    """For a detection set: the index of its whole pictures, which has its copies."""

    @property
    def hashes(self) -> list[str | None]:
        """For every sample, the hash of its image, or of its features if there are no images."""
        if self.images:
            return self.images.hashes
        return [
            digest
            for _, digest in sorted(zip(self.readable.rows, self.readable.contents, strict=True))
        ]

    @property
    def labels(self) -> list[str | None]:
        """The label of each readable row."""
        return [self.samples.labels[row] for row in self.readable.rows]

    @property
    def splits(self) -> list[str | None]:
        return [self.samples.splits[row] for row in self.readable.rows]
