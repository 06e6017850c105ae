"""Run the commands and the Python examples of the README and the manual, each page in order."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from cleanlab_lite import export, scan
from ilfb.main import main
from making import ILFB, ROOT, clothes, wardrobe, write_tree
from making_boxes import as_results, detected, pictures, yolo
from making_masks import folders

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_HERE = ("make test", "docker ", "torchrun ")
"""The first runs this test. The others need a GPU."""

CHECKED_ELSEWHERE = {"architecture.md": "test_seams.py", "commands.md": "test_docs.py"}
CHECKED_ELSEWHERE |= {"large.md": "test_buckets.py and test_ray.py"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each file that the manual names, and a scan of photos/."""
    home = tmp_path_factory.mktemp("examples")
    files = wardrobe(stop=12, wrong=1)
    for name in ("photos", "scraped"):
        write_tree(home / name, files)
    for name in ("new-photos", "test-photos", "examples"):
        write_tree(home / name, wardrobe(30, 34))
    write_tree(home / "pile", {Path(name).name: content for name, content in files.items()})
    write_tree(
        home, {"photo.jpg": clothes()["bag"][0], "names.csv": b"name\nbag\nsneaker\ntrouser"}
    )
    shutil.make_archive(home / "photos", "zip", home / "photos")
    yolo(home / "boxes", pictures(8))
    as_results(home / "results.json", detected(pictures(8)))
    write_tree(home / "frames", folders(6))
    paths, labels = [f"photos/{name}" for name in files], [name.split("/")[0] for name in files]
    frame = pd.DataFrame({"image": paths, "species": labels})
    frame.to_parquet(home / "data.parquet")
    tags = [str([name, *["shoe"] * (name == "sneaker")]) for name in labels]
    frame[["image"]].assign(tags=tags).to_csv(home / "tagged.csv", index=False)
    (wide := frame[["image"]].assign(first=labels, second=labels)).to_csv(
        home / "wide.csv", index=False
    )
    wide.melt("image", var_name="worker", value_name="label").to_csv(
        home / "votes.csv", index=False
    )
    export(scan(home / "photos", home / "ilfb-scan"), home / "shards", format="webdataset")
    return home


@pytest.mark.parametrize(
    "path", [p for p in PAGES if p.name not in CHECKED_ELSEWHERE], ids=lambda p: p.name
)
def test_examples_run(path, inputs, tmp_path, monkeypatch, review, page):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cleanlab_lite.vision.training.dcgan.STEPS", 3)
    text, names = path.read_text(encoding="utf-8"), {}
    for block in re.finditer(r"^```(sh|python|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if block[1] == "python":
            # Padded, so that a traceback shows the page's own line.
            source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
            exec(compile(source, path, "exec"), names)
            continue
        is_job = block[1] == "yaml"
        lines = (
            re.findall(r"(?m)(?:- |run: )(ilfb .*)", block[2]) if is_job else block[2].splitlines()
        )
        assert lines
        for line in (each for each in lines if not each.startswith(NOT_HERE)):
            words = shlex.split(line.replace("make demo", "ilfb demo"), comments=True)
            assert words[0] == ILFB.name, line
            if words[1] == "review":
                page.goto(review(Path(words[2]))[0])
                page.locator(".card").first.wait_for()
                page.goto("about:blank")  # It would reload itself after a later example's scan.
                continue
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit) as stop:
                main()
            assert stop.value.code in (0, 3 * ("exits 3" in line)), line
