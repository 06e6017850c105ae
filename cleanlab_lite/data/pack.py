"""A set's pixels, decoded once into a memory-mapped file, for training a whole network."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.data.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import file_to_map


@dataclass(frozen=True)
class Pack:
    """Index it with rows to get (len(rows), side, side, 3)."""

    pixels: Pixels
    places: Ints

    def __getitem__(self, rows: Ints) -> Pixels:
        return np.asarray(self.pixels[self.places[rows]])

    def __len__(self) -> int:
        return len(self.places)

    @property
    def side(self) -> int:
        return self.pixels.shape[1]

    def subset(self, rows: Ints) -> "Pack":
        return Pack(self.pixels, self.places[rows])


def pack_images(images: Images, side: int, progress: Progress) -> Pack:
    """Pack every sound row."""
    rows = np.unique(images.first[images.sound()])
    places = np.zeros(len(images.first), dtype=int)
    need = f"Training needs {len(rows) * side * side * 3 / 1e9:.1f} GB"
    with (
        progress.task(f"Decoding at {side} px", len(rows)) as advance,
        file_to_map(need, ", or lower --image-size") as file,
    ):
        count = 0
        for count, (row, square) in enumerate(images.pixels(rows, side), start=1):
            file.write(square.tobytes())
            places[row] = count - 1
            advance(1)
        file.flush()
        images.require_mostly_sound()
        pixels = np.memmap(file, np.uint8, "r", shape=(count, side, side, 3))
    return Pack(pixels, places[images.first])
