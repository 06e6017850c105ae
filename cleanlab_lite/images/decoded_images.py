"""Keep decoded images for the length of a run, so that later steps need not decode again."""

import io
import shutil
import threading
import weakref
from typing import IO

from PIL import Image

from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import cache_folder, scratch_file

MAX_BYTES = 1 << 30
"""About 1,900 camera photos. A judgement: of a larger set, later steps want only a small share."""

_MAX_SHARE_OF_FREE = 0.25


class DecodedImages:
    """RGB images by a key. Threads may share it. Once it is full, it ignores further images.

    The images of a bucket are kept `in_memory`, since that set may not fit on the disk.
    """

    def __init__(self, in_memory: bool = False) -> None:
        self._places: dict[object, tuple[int, tuple[int, int]]] = {}
        self._file: IO[bytes] | None = io.BytesIO() if in_memory else None
        self._lock, self._end, self._limit = threading.Lock(), 0, MAX_BYTES

    @property
    def has_room(self) -> bool:
        return self._end < self._limit

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def add(self, key: object, image: Image.Image) -> None:
        if not self.has_room:
            return
        content = image.tobytes()
        with self._lock:
            try:
                file = self._file or self._open()
                file.seek(self._end)
                if file.write(content) < len(content):
                    raise OSError
            except (InputError, OSError):  # The images can still be decoded again.
                self._limit = 0
                return
            self._places[key] = self._end, image.size
            self._end += len(content)

    def get(self, key: object) -> Image.Image:
        start, size = self._places[key]
        assert self._file
        with self._lock:
            self._file.seek(start)
            content = self._file.read(3 * size[0] * size[1])
        return Image.frombytes("RGB", size, content)

    def _open(self) -> IO[bytes]:
        self._file = scratch_file(buffering=0)
        weakref.finalize(self, self._file.close)
        free = shutil.disk_usage(cache_folder()).free
        self._limit = min(self._limit, int(_MAX_SHARE_OF_FREE * free))
        return self._file
