"""The flowers from each kind of source: whether the flags agree, and the time of a cold scan.

python benchmarks/sources.py

The S3 server is moto on loopback, with 30 ms added to each request. It shares the processor.
"""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Thread
from typing import Any

import boto3
import datasets
import pandas as pd
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

from cleanlab_lite import export, scan
from sets import column, load, print_table, scratch


def start_s3(root: Path) -> None:
    app, delay = create_backend_app("s3"), [0.0]
    server = make_server("127.0.0.1", 0, lambda *a: time.sleep(delay[0]) or app(*a), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    os.environ.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}", NO_PROXY="127.0.0.1")
    os.environ.update(
        AWS_ACCESS_KEY_ID="x", AWS_SECRET_ACCESS_KEY="x", AWS_DEFAULT_REGION="us-east-1"
    )
    (client := boto3.client("s3")).create_bucket(Bucket="sets")
    for path in root.glob("*/*"):
        client.put_object(Bucket="sets", Key=f"a/{path.relative_to(root)}", Body=path.read_bytes())
    delay[0] = 0.03


def rows(folder: Path) -> Iterator[list[object]]:
    table, root = load("flowers"), folder / "data"
    frame = pd.DataFrame({"image": table["image"].to_pylist(), "label": column(table, "sym10")})
    for row in frame.itertuples():
        (root / row.label).mkdir(parents=True, exist_ok=True)
        (root / row.label / f"{row.Index}.jpg").write_bytes(row.image["bytes"])
    keep = {"on_suspect": "keep", "keep_issue": ["duplicate", "conflict"]}
    export(scan(root, folder / "out"), folder / "shards", format="webdataset", **keep)
    start_s3(root)
    cold: dict[str, Any] = {"folder": root, "zip": shutil.make_archive(str(root), "zip", root)}
    cold |= {"shards": folder / "shards", "S3": "s3://sets/a"}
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
