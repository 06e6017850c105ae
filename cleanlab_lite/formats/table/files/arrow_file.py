"""Arrow streams, and the JSON files that Hugging Face's `save_to_disk` writes beside them."""

import json
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.files import find_member, on_disk, read_file, read_text

ARROW_SUFFIX = ".arrow"
DESCRIPTIONS = STATE, INFO, SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"


def read_arrow(path: Path) -> pa.Table:
    """A file on disk is mapped, not loaded. As in `load_from_disk`, INFO has the class names."""
    try:
        is_own = (own := on_disk(path)).is_file()
        with pa.memory_map(os.fsencode(own)) if is_own else pa.BufferReader(read_file(path)) as f:
            table = pa.ipc.open_stream(f).read_all()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as an Arrow stream: {error}. If it is a download, fetch it "
            "again; in a Git clone, run `git lfs pull`."
        ) from None
    info = path.with_name(INFO)
    if (info.is_file() or find_member(info)) and (features := read_object(info).get("features")):
        declared = json.dumps({"info": {"features": features}})
        return table.replace_schema_metadata({"huggingface": declared})
    return table


def read_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (OSError, RecursionError, TypeError, ValueError):
        raise InputError(f"{path} is missing or damaged. Run save_to_disk again.") from None


def as_changed(path: Path, content: str) -> bytes:
    """One of the JSON files, for a copy of the set with other rows, whose hash is `content`.

    `datasets` would take cached results for the old fingerprint.
    """
    record = read_object(path)
    if path.name == STATE:
        record["_fingerprint"] = content[:16]
    elif path.name == INFO:
        for key in ("splits", "dataset_size", "size_in_bytes"):
            record.pop(key, None)
    return json.dumps(record, indent=2).encode()
