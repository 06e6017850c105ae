"""A set's pixels, decoded once into a memory-mapped file, for training a whole network."""

import tempfile
from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Ints, Pixels
from cleanlab_lite.data.images import Images
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.storage import cache_folder, ensure_cache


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
    """Pack every sound row. The file has no name, so it goes when the run ends in any way."""
    rows = np.unique(images.first[images.sound()])
    places = np.zeros(len(images.first), dtype=int)
    ensure_cache(cache_folder())
    with (
        progress.task(f"Decoding at {side} px", len(rows)) as advance,
        tempfile.TemporaryFile(dir=cache_folder()) as file,
    ):
        count = 0
        try:
            for count, (row, square) in enumerate(images.pixels(rows, side), start=1):
                file.write(square.tobytes())  # A write to a map would crash on a full disk.
                places[row] = count - 1
                advance(1)
            file.flush()
        except OSError as error:
            raise InputError(
                f"Training needs {len(rows) * side * side * 3 / 1e9:.1f} GB in {cache_folder()}: "
                f"{error.strerror}. Set ILFB_CACHE to a larger disk, or lower --image-size."
            ) from error
        images.require_mostly_sound()
        pixels = np.memmap(file, np.uint8, "r", shape=(count, side, side, 3))
    return Pack(pixels, places[images.first])
