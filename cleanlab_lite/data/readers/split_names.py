"""Tell a split from the name of a file or of its folders."""

import re

from cleanlab_lite.data.archives import Place
from cleanlab_lite.data.samples import as_text, split_kind

SHARD_NAME = re.compile(r"(.*)-\d+-of-(\d+)")


def split_in(place: Place) -> str | None:
    """The split that a file's name gives, or else the innermost folder that is named after one."""
    for name in reversed(place):
        if split_kind(name):
            words = re.split(r"[-._ 0-9]", name)
            shard = SHARD_NAME.match(name)
            if shard and split_kind(shard[1]):
                return as_text(shard[1])
            return next((word for word in words if split_kind(word)), name)
    return None
