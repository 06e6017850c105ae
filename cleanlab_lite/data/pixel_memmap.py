"""A set's pixels, decoded once into a memory-mapped file, for training a whole network."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.data.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import file_to_map


@dataclass(frozen=True)
class PixelMemmap:
    """Decoded images. Indexing with rows gives an array (len(rows), image_size, image_size, 3)."""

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


def decode_to_memmap(images: Images, image_size: int, progress: Progress) -> PixelMemmap:
    """Decode every readable row at `image_size`."""
    rows = np.unique(images.first[images.readable_rows()])
    places = np.zeros(len(images.first), dtype=int)
    need = f"Training needs {len(rows) * image_size * image_size * 3 / 1e9:.1f} GB"
    with (
        progress.task(f"Decoding at {image_size} px", len(rows)) as advance,
        file_to_map(need, ", or lower --image-size") as file,
    ):
        count = 0
        for count, (row, square) in enumerate(images.pixels(rows, image_size), start=1):
            file.write(square.tobytes())
            places[row] = count - 1
            advance(1)
        file.flush()
        images.require_mostly_readable()
        pixels = np.memmap(file, np.uint8, "r", shape=(count, image_size, image_size, 3))
    return PixelMemmap(pixels, places[images.first])
