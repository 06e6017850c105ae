"""Unsure tags, counts, ties and a manifest's own ids, from the scan to the export."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cleanlab_lite import scan
from cleanlab_lite.annotations import Tags
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import blobs, decide, report_of, summary_of


def scanned(ilfb, frame, features, *options):
    frame.to_csv("m.csv", index=False)
    np.save("m.npy", features)
    return ilfb("scan m.csv --embeddings m.npy", *options)


def tagged(count=300):
    rng = np.random.default_rng(0)
    truth = rng.random((count, 3)) < 0.5
    return truth, truth @ rng.normal(size=(3, 24)) + rng.normal(size=(count, 24)) * 0.3 + 2


def test_an_unsure_tag_is_not_learnt_scored_or_lost(ilfb):
    truth, features = tagged()
    cells, unsure = truth.astype(float), truth[:, 0] & (np.arange(300) % 3 > 0)
    cells[unsure, 0] = -1  # Two in three of its images: taken for "no", they would be the rule.
    wrong, decided = np.flatnonzero(unsure)[:2]
    cells[wrong, 1] = 1 - cells[wrong, 1]
    frame = pd.DataFrame(cells, columns=[*"xzw"]).assign(id=[f"r{n}" for n in range(300)], age=40)
    scanned(ilfb, frame, features)
    report = report_of("ilfb-scan")
    assert np.flatnonzero(report.suspect).tolist() == [wrong]
    assert not any("x" in each for each in report.suggested_labels[unsure])
    x = summary_of("ilfb-scan")["tags"][1]
    assert x["unsure"] == unsure.sum() and x["missed"] < 0.03

    decide("mine.csv", "ilfb-scan", {f"r{decided}": '["x"]'})
    cells[wrong, 1], cells[decided] = truth[wrong, 1], [1, 0, 0]
    for dest in ("clean.csv", "clean.parquet"):
        ilfb(
            "export ilfb-scan",
            dest.replace("clean", dest[-3:]),
            "--on-suspect relabel --decisions mine.csv",
        )
    frame[[*"xzw"]] = cells
    assert Path("csv.csv").read_text() == frame.to_csv(index=False)
    again = read_samples(Source(Path("uet.parquet")), images=False)
    assert ["x" in each.unsure for each in again.annotations] == list(cells[:, 0] == -1)


def test_a_prediction_is_not_wrong_about_an_unsure_tag():
    tags = Tags(frozenset("y"), frozenset("x"))
    assert tags.is_met('["y"]', '["x", "y"]') and tags.is_met('["y"]', '["y"]')
    assert not tags.is_met('["y"]', '["x"]') and not tags.is_met('["x", "y"]', '["y"]')


def test_open_images_rows_are_written_back_with_their_confidence(ilfb):
    truth, features = tagged(40)
    rows = [
        (f"r{n}", tag, int(own[at])) for n, own in enumerate(truth) for at, tag in enumerate("xy")
    ]
    rows[:2], rows[2:4] = [("r0", "x", 1), ("r0", "y", 0)], [("r1", "x", 0), ("r1", "z", 1)]
    frame = pd.DataFrame(rows, columns=["ImageID", "LabelName", "Confidence"])
    scanned(ilfb, frame, features)
    decide("mine.csv", "ilfb-scan", {"r0": '["y", "z"]', "r1": "drop"})
    ilfb("export ilfb-scan clean.csv --decisions mine.csv --on-suspect keep")
    new = [("r0", "x", 0), ("r0", "y", 1), ("r0", "z", 1), *rows[4:]]
    assert [*pd.read_csv("clean.csv").itertuples(index=False)] == new


@pytest.mark.parametrize("spell", [str, list])
def test_lists_of_flags_are_written_back_as_flags(ilfb, spell):
    truth, features = tagged(40)
    flags = [[1, -1, 0], *truth[1:].astype(int).tolist()]
    pd.DataFrame({"label": [*map(spell, flags)]}).to_parquet("m.parquet")
    np.save("m.npy", features)
    ilfb("scan m.parquet --embeddings m.npy")
    decide("mine.csv", "ilfb-scan", {"0": '["2"]'})
    ilfb("export ilfb-scan clean.parquet --decisions mine.csv --on-suspect keep")
    assert pq.read_table("clean.parquet")["label"].to_pylist() == [
        *map(spell, [[0, -1, 1], *flags[1:]])
    ]


def test_a_scan_that_scores_few_tags_or_few_rows_is_weak(tmp_path):
    truth, features = tagged()
    lists = [["common"] * int(own[0]) + [f"rare{n}"] * (n < 99) for n, own in enumerate(truth)]
    summary = scan(pa.table({"labels": lists}), tmp_path / "a", embeddings=features).summary
    assert summary["reliability"] == "weak"
    assert "99 of the 100 tags are not scored" in summary["warnings"][0]
    features, truth = blobs([100, 100])
    labels = pa.array(truth, mask=np.arange(200) % 4 > 0)
    summary = scan(pa.table({"label": labels}), tmp_path / "b", embeddings=features).summary
    assert summary["reliability"] == "weak" and "150 of 200 rows" in summary["warnings"][0]
    table = pa.table({"label": labels, "split": np.where(labels.is_null(), "test", "train")})
    assert scan(table, tmp_path / "c", embeddings=features).summary["reliability"] == "good"


def test_counts_are_scanned_with_no_annotators_and_exported_as_they_are(ilfb):
    features, truth = blobs([24] * 3)
    counts = np.where(np.eye(3)[truth], 8, 1)
    frame = pd.DataFrame(counts, columns=[*"abc"])
    said = scanned(ilfb, frame, features)
    summary = summary_of("ilfb-scan")
    assert (summary["task"], summary["classes"]) == ("votes", dict.fromkeys("abc", 24))
    assert summary["annotators"] == [] and "nnotator" not in said.out + said.err
    decide("mine.csv", "ilfb-scan", {"0": "drop"})
    ilfb("export ilfb-scan clean.csv --format source --decisions mine.csv")
    assert Path("clean.csv").read_text() == frame[1:].to_csv(index=False)
    decide("mine.csv", "ilfb-scan", {"1": "b"})
    said = ilfb("export ilfb-scan other.csv --format source --decisions mine.csv", code=2)
    assert "no place for the new label of 1" in " ".join(said.err.split())


def test_ties_have_no_label_and_get_one_only_where_it_is_sure(ilfb):
    features, truth = blobs([80, 80])
    names, tied = np.array(["cat", "dog"])[truth], np.arange(160) % 8 == 0
    frame = pd.DataFrame({"id": [f"r{n}" for n in range(160)], "one": names, "two": names})
    frame.loc[tied, ["one", "two"]] = ["cat", "dog"]
    frame["split"] = np.where(np.arange(160) < 10, "test", "train")
    options = "--label-column one --label-column two"
    scanned(ilfb, frame[::-1], features[::-1], options)
    backwards = report_of("ilfb-scan")[::-1]
    assert "Tied votes" in scanned(ilfb, frame, features, options).out
    report = report_of("ilfb-scan")
    assert report.suggested_prob.equals(backwards.suggested_prob)
    assert (report.label.isna() == tied).all() and not report.suspect.any()
    assert report.detail["r16"] == "the votes are tied: cat, dog"
    assert "Tied votes" in Path("ilfb-scan/report.html").read_text()
    ilfb("export ilfb-scan best.csv")
    best = pd.read_csv("best.csv").set_index("id").label.to_dict()
    assert best == {f"r{n}": name for n, name in enumerate(names) if n not in (0, 8)}
    ilfb("export ilfb-scan given.csv --on-suspect keep")
    assert len(pd.read_csv("given.csv")) == 140
    assert set(pd.read_csv("given-changes.csv").reason) == {"tie: no class has the most votes"}
    decide("mine.csv", "ilfb-scan", {"r0": "keep"}, given_label="dog")
    ilfb("export ilfb-scan decided.csv --decisions mine.csv")
    assert pd.read_csv("decided.csv").label[0] == "dog"


@pytest.fixture
def own_ids(ilfb):
    """The ids are row numbers too, but of other rows."""
    features, truth = blobs([30, 30])
    frame = pd.DataFrame({"id": np.arange(60)[::-1], "Class": truth, "note": "n"})
    frame.loc[3, "Class"] = 1
    scanned(ilfb, frame, features)
    return frame


def test_a_manifest_with_no_images_keeps_its_ids_and_is_exported(ilfb, own_ids):
    assert report_of("ilfb-scan").query("suspect").index.tolist() == ["56"]
    for dest in ("clean.csv", "folder", "other.parquet"):
        ilfb("export ilfb-scan", dest)
    wanted = own_ids.drop(3).to_csv(index=False)
    assert Path("clean.csv").read_text() == Path("folder/m.csv").read_text() == wanted
    assert pd.read_parquet("other.parquet").id.tolist() == [*map(str, own_ids.id.drop(3))]
    assert "only a manifest" in ilfb("export ilfb-scan x --format folder", code=2).err


def test_a_report_and_decisions_by_row_number_still_mean_those_rows(ilfb, own_ids):
    table = pq.read_table("ilfb-scan/report.parquet")
    header = json.loads(table.schema.metadata[b"ilfb"])
    del header["source"]["own_ids"], header["source"]["annotations"]
    table = table.set_column(0, "id", pa.array(map(str, range(60))))
    pq.write_table(
        table.replace_schema_metadata({"ilfb": json.dumps(header)}), "ilfb-scan/report.parquet"
    )
    Path("ilfb-scan/decisions.csv").write_text("id,decision\n10,drop\n")
    ilfb("export ilfb-scan before.csv")
    np.save("m.npy", np.load("m.npy") * 2)
    ilfb("scan m.csv --embeddings m.npy")
    ilfb("export ilfb-scan after.csv")
    wanted = own_ids.drop([3, 10]).to_csv(index=False)
    assert Path("before.csv").read_text() == Path("after.csv").read_text() == wanted


def test_votes_that_the_images_do_not_predict_ask_for_no_more_votes(ilfb):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 3, (60, 2)), columns=["one", "two"])
    scanned(ilfb, frame, rng.normal(size=(60, 8)), "--label-column one --label-column two")
    summary = summary_of("ilfb-scan")
    assert (summary["reliability"], summary["issues"]["needs_vote"]) == ("none", 0)
