"""Read chosen images in any order, even from a source that can only be read from its start."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.samples import Samples
from cleanlab_lite.storage import file_to_map


class RandomAccess:
    """Image files are read where they lie. Embedded images are first put in a temporary file."""

    def __init__(self, samples: Samples, rows: Iterable[int]) -> None:
        wanted = set(map(int, rows))
        self._places: dict[int, Path | slice] = {}
        with file_to_map("The embedded images need room") as file:
            file.write(b"\0")  # An empty file cannot be mapped.
            last = max(wanted, default=-1)
            for row, location in zip(range(last + 1), samples.locations(), strict=False):
                if row in wanted and isinstance(location, Path):
                    self._places[row] = location
                elif row in wanted and isinstance(location, bytes):
                    self._places[row] = slice(file.tell(), file.tell() + len(location))
                    file.write(location)
            file.flush()
            self._bytes = np.memmap(file, np.uint8, "r")

    def read(self, row: int) -> bytes:
        """Raises ImageFault if the row has no bytes."""
        place = self._places.get(row)
        return self._bytes[place].tobytes() if isinstance(place, slice) else read_bytes(place)
