"""A set's pixels, decoded once into a memory-mapped file, for training a whole network."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite import executor, ranks
from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import file_to_map


@dataclass(frozen=True)
class PixelMemmap:
    """Decoded images. Indexing with rows gives an array (len(rows), image_size, image_size, 3).

    `places` gives each row's index in `pixels`, or -1 if another rank holds its image.
    """

    pixels: Pixels
    places: Ints

    def __getitem__(self, rows: Ints) -> Pixels:
        return np.asarray(self.pixels[self.places[rows]])

    def __len__(self) -> int:
        return len(self.places)

    @property
    def image_size(self) -> int:
        return self.pixels.shape[1]

    def subset(self, rows: Ints) -> "PixelMemmap":
        return PixelMemmap(self.pixels, self.places[rows])

    def own(self, rows: Ints) -> Ints:
        """Those of `rows` that this rank holds."""
        return rows[self.places[rows] >= 0]

    def training_share(self, rows: Ints) -> tuple[Ints, float]:
        """This rank's part of `rows`, and the weight that makes a mean over the ranks unbiased."""
        own = self.own(rows)
        if not len(own):  # The rank must still take every step, so it gets other rows at weight 0.
            return np.flatnonzero(self.places >= 0), 0.0
        return own, len(own) * ranks.world_size() / len(rows)


def decode_to_memmap(
    images: Images, image_size: int, progress: Progress, whole: bool = False
) -> PixelMemmap:
    """Decode this rank's share of the readable rows at `image_size`, or with `whole` all."""
    rows = np.unique(images.first[images.readable_rows()])
    if not whole:
        rows = executor.share(rows[np.argsort(images.digests(rows))])
    places = np.full(len(images.first), -1)
    need = f"Training needs {len(rows) * image_size * image_size * 3 / 1e9:.1f} GB"
    with (
        progress.task(f"Decoding at {image_size} px", len(rows)) as advance,
        file_to_map(need, ", or lower --image-size") as file,
    ):
        count = 0
        for row, square in images.pixels(rows, image_size):
            file.write(square.tobytes())
            places[row] = count
            count += 1
            advance(1)
        file.flush()
        if not whole:
            images.whole.decoded()  # This finds the faults in the shares of the other ranks.
        if not count:
            raise InputError("There are too few images for every rank to have some. Use fewer.")
        pixels = np.memmap(file, np.uint8, "r", shape=(count, image_size, image_size, 3))
    return PixelMemmap(pixels, places[images.first])
