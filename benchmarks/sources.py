"""The flowers from each kind of source: whether the flags agree, and the time of a cold scan.

python benchmarks/sources.py
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import pandas as pd

from cleanlab_lite import export, scan
from sets import column, load, print_table, scratch


def rows(folder: Path) -> Iterator[list[object]]:
    table, root = load("flowers"), folder / "data"
    frame = pd.DataFrame({"image": table["image"].to_pylist(), "label": column(table, "sym10")})
    for row in frame.itertuples():
        (root / row.label).mkdir(parents=True, exist_ok=True)
        (root / row.label / f"{row.Index}.jpg").write_bytes(row.image["bytes"])
    keep = {"on_suspect": "keep", "keep_issue": ["duplicate", "conflict"]}
    export(scan(root, folder / "out"), folder / "shards", format="webdataset", **keep)
    cold: dict[str, Any] = {"folder": root, "zip": shutil.make_archive(str(root), "zip", root)}
    cold |= {"shards": folder / "shards"}
    warm = {"tar": shutil.make_archive(str(root), "tar", root), "frame": frame}
    warm["Hugging Face"] = datasets.Dataset.from_pandas(frame).cast_column(
        "image", datasets.Image()
    )
    first = None
    for name, data in (cold | warm).items():
        if name in cold:
            os.environ["ILFB_CACHE"] = str(folder / f"cache-{name}")
        result = scan(data, folder / f"out-{name}")
        found, seconds = result.to_pandas().query("suspect"), result.summary["seconds"]
        flags = set(zip(found.sha256, found.label, strict=True))
        first = first or (flags, seconds)
        timing = [round(seconds), seconds / first[1]] if name in cold else ["", ""]
        yield [name, len(flags), len(flags ^ first[0]), *timing]


if __name__ == "__main__":
    with scratch() as folder:
        header = ("Source", "Flags", "Differ from the folder's", "Seconds", "Ratio")
        print_table("The flowers", header, rows(folder))
