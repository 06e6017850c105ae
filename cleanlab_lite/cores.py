"""How many threads this process can keep busy."""

import os
from functools import cache


@cache
def usable_cores() -> int:
    """The cores within the CPU affinity and a container's quota. torchrun's ranks share them."""
    from joblib import cpu_count  # Imported late, since the light commands start no threads.

    return max(cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
