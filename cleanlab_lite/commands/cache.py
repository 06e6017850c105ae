"""ilfb cache: measure the cache, or clear it."""

from contextlib import suppress
from typing import Any

from cleanlab_lite.images.cache import cached_files
from cleanlab_lite.storage import cache_folder


def run_cache(clear: bool) -> dict[str, Any]:
    size = 0
    for path in cached_files():
        with suppress(FileNotFoundError):  # Another run may be moving it into place.
            size += path.stat().st_size
            if clear:
                path.unlink()
    left, cleared = (0, size) if clear else (size, 0)
    return {"folder": str(cache_folder()), "bytes": left, "cleared": cleared}
