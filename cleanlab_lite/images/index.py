"""A set's samples, images and readable rows, before any model is fitted."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.images.folds import ReadableRows
from cleanlab_lite.images.images import Images
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import held_out, is_held_out


@dataclass(frozen=True)
class DatasetIndex:
    """`images` is None if the set has only the user's own features."""

    samples: Samples
    images: Images | None
    readable: ReadableRows
    whole: "DatasetIndex | None" = None
    """If the rows are regions: the index of the whole images, which has the duplicates."""
    similar: Ints | None = None
    """For each readable row, an id shared by images so alike that no split should part them."""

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

    def similar_sets(self) -> list[list[int]]:
        """The sample rows of each group of several similar images, in rising order."""
        assert self.similar is not None
        return self.readable.sets_of(self.similar)

    def rows_of_held_out_groups(self) -> dict[int, str]:
        """The training rows whose group a held-out row has too, and their duplicates.

        The keys are sample rows, and the values are those groups.
        """
        groups, splits = self.samples.groups, self.samples.splits
        tested = {g for g, split in zip(groups, splits, strict=True) if g and is_held_out(split)}
        if not tested:
            return {}
        rows = zip(self.readable.rows.tolist(), self.readable.near_duplicates.tolist(), strict=True)
        image_of = {row: image for row, image in rows if not is_held_out(splits[row])}
        group_of = {
            image: g for row, image in image_of.items() if (g := groups[row]) and g in tested
        }
        return {row: group_of[image] for row, image in image_of.items() if image in group_of}

    def leaked(self) -> Mask:
        """Mark the sample rows in training that share an image or a group with a held-out row."""
        rows = self.readable.rows
        images = self.readable.near_duplicates
        tested = held_out(self.splits)
        found = np.zeros(len(self.samples), dtype=bool)
        found[rows] = np.isin(images, images[tested]) & ~tested
        found[list(self.rows_of_held_out_groups())] = True
        return found
