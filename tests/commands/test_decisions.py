"""Decisions feed back into scan, gan and gate, and hold only for what they were made on."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from making import (
    SMALL,
    blobs,
    contents,
    decide,
    misplaced,
    report_of,
    summary_of,
    suspects_of,
    with_embeddings,
)

WRONG = "train/sneaker/bag-0.png"


@pytest.fixture
def own(scanned, tmp_path):
    """A copy of the scanned data that may be changed."""
    return Path(shutil.copytree(scanned / "data", tmp_path / "data"))


def exported(ilfb, *words):
    shutil.rmtree("clean", ignore_errors=True)
    said = ilfb("export", *words, "clean").err
    return set(contents(Path("clean"))), said


def test_a_rescan_uses_the_folders_decisions_and_asks_no_more(ilfb, scanned):
    shutil.copytree(scanned / "out", "ilfb-scan")
    first, second, *rest = sorted(suspects_of("ilfb-scan"))
    fixes = {name: Path(name).name.split("-")[0] for name in rest}
    decide("ilfb-scan/decisions.csv", "ilfb-scan", {first: "keep", second: "drop"} | fixes)
    assert (
        "Using the decisions in ilfb-scan/decisions.csv"
        in ilfb("gate ilfb-scan --max-suspect-rate 0").err
    )
    result = ilfb("scan", scanned / "data", *SMALL)
    report = report_of("ilfb-scan")
    assert report.decision.value_counts().to_dict() == {"relabel": 7, "keep": 1, "drop": 1}
    assert (report.suspect[first], report.inlier_prob[first], report.selected[second]) == (0, 1, 0)
    assert report.suggested_label[rest].to_dict() == fixes
    assert pd.read_csv("ilfb-scan/suspects.csv").empty and "Suspects: 0" in result.out

    assert misplaced(exported(ilfb, "ilfb-scan")[0]) == {first}
    Path("ilfb-scan/decisions.csv").unlink()
    written, said = exported(ilfb, "ilfb-scan")
    assert len(written) == 111 + 1 and not misplaced(written) and "9 decisions as true" in said


def test_a_decided_class_carries_over_to_similar_rows(ilfb, tmp_path):
    features, truth = blobs([150, 150, 40], spread=0.7)
    data = with_embeddings(tmp_path, features, np.where(truth == 1, "b", "a"))
    ilfb("scan", *data)
    assert not report_of("ilfb-scan").suspect[:300].any()
    decide("d.csv", "ilfb-scan", dict.fromkeys(map(str, range(300, 325)), "c"), new_class="yes")
    ilfb("scan", *data, "--decisions d.csv")
    report = report_of("ilfb-scan")
    assert report.suspect[325:].all() and set(report.suggested_label[325:]) == {"c"}
    assert not report.suspect[:300].any()


@pytest.mark.parametrize("command", ["scan", "gan"])
def test_dropped_rows_are_examples_of_what_is_unwanted(ilfb, tmp_path, command):
    features, truth = blobs([150, 150, 150], spread=0.7)
    features[300:] += features[0]
    data = (*with_embeddings(tmp_path, features, truth == 1), "-o out")
    ilfb(command, *data)
    assert report_of("out").suspect[300:].mean() < 0.1
    decide("d.csv", "out", dict.fromkeys(map(str, range(300, 400)), "drop"))
    ilfb(command, *data, "--decisions d.csv")
    assert report_of("out").suspect[400:].mean() > 0.7
    assert report_of("out").suspect[:300].mean() < 0.02


@pytest.mark.parametrize("action", ["keep", "drop", "sneaker"])
def test_a_decision_is_stale_once_the_picture_has_another_label(ilfb, out, own, action):
    decide("d.csv", out, {"train/bag/bag-9.png": action})
    (own / "train/bag/bag-9.png").rename(own / "train/trouser/bag-9.png")
    assert "are stale" in ilfb("scan data --decisions d.csv", *SMALL).err
    assert "train/trouser/bag-9.png" in exported(ilfb, "ilfb-scan --on-suspect keep")[0]
    assert "train/trouser/bag-9.png" in suspects_of("ilfb-scan")
    assert summary_of("ilfb-scan")["decided"] == 0


def test_a_later_file_wins_with_a_warning(ilfb, out):
    decide("a.csv", out, {WRONG: "drop", "train/bag/bag-9.png": "drop"})
    decide("b.csv", out, {WRONG: "keep"})
    written, said = exported(ilfb, out, "--decisions a.csv --decisions b.csv")
    assert WRONG in written and "train/bag/bag-9.png" not in written
    assert f"b.csv overrides 1 decision made before: {WRONG}" in said


def test_a_new_class_must_be_meant(ilfb, out):
    decide("d.csv", out, {WRONG: "purse"})
    assert "column new_class" in ilfb("export", out, "x --decisions d.csv", code=2).err
    decide("d.csv", out, {WRONG: "purse"}, new_class="yes")
    assert "train/purse/bag-0.png" in exported(ilfb, out, "--decisions d.csv")[0]
    Path("d.csv").write_text(f"id,decision,label\n{WRONG},keep,bag\n")
    assert "Which is meant?" in ilfb("gate", out, "--decisions d.csv", code=2).err


def test_reordered_rows_that_have_only_numbers_are_matched_by_content(ilfb, tmp_path):
    features, truth = blobs([40, 40])
    truth[:6] = 1
    ilfb("scan", *with_embeddings(tmp_path, features, truth))
    ilfb("gate ilfb-scan --baseline b.json --update-baseline")
    Path("d.csv").write_text("id,decision\n0,keep\n")
    ilfb("scan", *with_embeddings(tmp_path, features[::-1], truth[::-1]), "--decisions d.csv")
    assert report_of("ilfb-scan").decision.dropna().to_dict() == {"79": "keep"}
    ilfb("gate ilfb-scan --baseline b.json")


@pytest.mark.parametrize("form", ["JSON", "JSON-MIN", "CSV"])
def test_label_studios_export_comes_back_as_decisions(ilfb, out, form):
    ilfb("export", out, "tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())[:3]
    choices = [tasks[0]["data"]["label"], tasks[1]["data"]["id"].split("/")[2].split("-")[0], None]
    flat = [
        t["data"] | {"id": n, "choice": choices[n], "annotator": 1} for n, t in enumerate(tasks)
    ]
    for task, choice in zip(tasks, choices, strict=True):
        result = [{"type": "choices", "value": {"choices": [choice]}}] if choice else []
        task["annotations"] = [{"result": result, "was_cancelled": not choice}]
    flat[0]["image"] += "A" * 200_000
    name = "back.csv" if form == "CSV" else "back.json"
    if form == "CSV":
        pd.DataFrame(flat).to_csv(name, index=False, quoting=csv.QUOTE_NONNUMERIC)
    else:
        Path(name).write_text(json.dumps(tasks if form == "JSON" else flat))
    written = exported(ilfb, out, "--decisions", name)[0]
    assert misplaced(written) == {tasks[0]["data"]["id"]}
    assert len(written) == 111 + 2 + 1
