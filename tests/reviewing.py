"""Serve a scan from this process, and make a small set of each task to review."""

import json
import socket
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import uvicorn

from cleanlab_lite import filter_corpus, scan
from cleanlab_lite.progress import SILENT
from cleanlab_lite.server.app import ReviewServer
from making import blobs, encoded, photo, write_tree
from making_boxes import pictures, yolo

TASKS = ("classes", "tags", "votes", "boxes", "corpus")
NAMES = np.array(["cat", "dog", "fox"])


class Served:
    """As `ilfb review`, but a rescore need not import torch again."""

    def __init__(self, out):
        self.review = ReviewServer(out, SILENT)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={self.review.token}"
        config = uvicorn.Config(self.review.app(), log_config=None, lifespan="off")
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


def ask(address, path, body=None, **headers):
    """With the token, if `address` has it."""
    connection = HTTPConnection(urlsplit(address).netloc)
    headers = {"Content-Type": "application/json"} | {
        k.replace("_", "-"): v for k, v in headers.items()
    }
    path += f"{'&' if '?' in path else '?'}{urlsplit(address).query}"
    content = None if body is None else json.dumps(body)
    connection.request("GET" if body is None else "POST", path, content, headers)
    response = connection.getresponse()
    return response.status, response.read()


def saved(out):
    """Each id's decision, or its new label."""
    if not (out / "decisions.csv").exists():
        return {}
    lines = pd.read_csv(out / "decisions.csv", dtype=str, keep_default_na=False)
    lines = lines[~lines.decision.isin(["", "clear"])]
    labels = lines.label.str.replace('","', '", "')  # The page writes a list of tags tightly.
    return dict(zip(lines.id, labels.where(labels != "", lines.decision), strict=True))


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_title(name, exact=True))


def open_tab(page, name):
    page.bring_to_front()  # Behind another page, a click waits seconds for its frames.
    page.wait_for_selector(f"#views [value={name}]")
    page.evaluate("document.getElementById('gallery').append(document.createElement('hr'))")
    page.click(f"#views [value={name}]")
    page.wait_for_selector("#gallery > hr", state="detached")  # The cards are new.


def make_set(task, home):
    """Write a set with suspects, duplicates and leaks. Gives a function that scans it."""
    if task == "boxes":
        data = yolo(home / "data", _faulty_boxes())
        return lambda out, **options: scan(data, out, **options)
    features, truth = blobs([30, 30, 30])
    rng, number = np.random.default_rng(0), np.arange(96)
    # Rows 90 to 93 repeat rows 1, 1, 31 and 61, and the last two are off-topic.
    source = np.r_[np.arange(90), 1, 1, 31, 61, 94, 95]
    features = np.r_[features, features[source[90:94]], 2 * rng.normal(size=(2, 24))]
    truth = np.r_[truth, truth[source[90:94]], 0, 1]
    given = (truth + (number % 10 == 5) + (number == 92)) % 3
    sizes = {91: (192, 128)}
    files = {f"{n}.png": encoded(photo(source[n], sizes.get(n, (96, 64)))) for n in range(96)}
    data = write_tree(home / "data", files | {"89.png": b"not an image"})
    frame = pd.DataFrame({"image": [*files], "split": np.where(number % 30 == 3, "test", "train")})
    frame.loc[93, "split"], options = "test", {"embeddings": home / "f.parquet"}
    if task == "classes":
        frame["label"] = np.where(number == 88, None, NAMES[given])
    if task == "tags":
        frame["labels"] = NAMES[given]
        options |= {"task": "tags", "method": "ilfb", "keep": 0.88}
    if task == "votes":
        tied = number % 20 == 7
        frame["ann"] = NAMES[truth]
        frame["bo"], frame["cy"] = NAMES[(given + tied) % 3], NAMES[(given + 2 * tied) % 3]
        options["label_column"] = ["ann", "bo", "cy"]
    frame.to_csv(data / "set.csv", index=False)
    pd.DataFrame({"id": frame.image, "embedding": [*features]}).to_parquet(home / "f.parquet")
    if task == "corpus":
        options["keep"] = 0.85
    run = filter_corpus if task == "corpus" else scan
    return lambda out, **more: run(data / "set.csv", out, **options, **more)


def _faulty_boxes():
    """2.png has a box outside it, and 3.png one drawn twice. 90.png leaks, and 92.png repeats."""
    made = pictures(14) | pictures(2, "val", 30)
    for number in range(0, 14, 4):
        boxes = made[f"train/{number}.png"][1]
        boxes[1] = ((boxes[1][0] + 1) % 3, *boxes[1][1:])
    made["train/2.png"][1].append((0, 900, 10, 30, 30))
    made["train/3.png"][1].append(made["train/3.png"][1][0])
    content, boxes = made["train/5.png"]
    empty = pictures(1, start=35)["train/35.png"][0]
    more = {"90.png": made["val/30.png"], "91.png": (empty, []), "92.png": (content, boxes[:3])}
    return made | {f"train/{name}": each for name, each in more.items()}
