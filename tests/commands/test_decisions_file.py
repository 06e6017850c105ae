"""decisions.csv is the one record: all decisions reach it, last, and stay on their images."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cleanlab_lite.commands import scan_outputs
from cleanlab_lite.decisions.editor import Editor
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.storage import exclusive
from cleanlab_lite.tasks import open_report
from making import (
    annotated,
    blobs,
    clothes,
    contents,
    decide,
    fill_in,
    report_of,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)

SCAN = "scan data -o out --text-model none"
WRONG, OTHER, THIRD = (
    "train/sneaker/bag-0.png",
    "train/sneaker/bag-1.png",
    "train/sneaker/bag-2.png",
)
RIGHT = "train/bag/bag-9.png"


@pytest.fixture
def data(ilfb, scanned, tmp_path):
    """The usual set in `data`, which may be changed, and its scan in `out`."""
    shutil.copytree(scanned / "data", tmp_path / "data")
    ilfb(SCAN)
    return tmp_path / "data"


def exported(ilfb, *options):
    shutil.rmtree("clean", ignore_errors=True)
    ilfb("export out clean", *options)
    return set(contents(Path("clean")))


def saved():
    return pd.read_csv("out/decisions.csv", comment="#", dtype=str).set_index("id")


def in_the_page(name, decision="", label=""):
    store = DecisionStore.of(Path("out"), open_report(Path("out")))
    Editor(store).put([Line(name, "", decision, label)])


def test_decisions_in_suspects_csv_apply_and_outlast_a_rescan(ilfb, data):
    fill_in("out/suspects.csv", {WRONG: "bag", OTHER: "confirm"})
    sheet = pd.read_csv("out/suspects.csv", dtype=str).set_index("id")
    sheet.loc[THIRD, ["new_label", "note"]] = "Trouser", "asked the shop"
    sheet.to_csv("out/suspects.csv", sep=";")
    wanted = {"train/bag/bag-0.png", OTHER, "train/trouser/bag-2.png"}
    for _ in range(2):
        ilfb(SCAN)
        assert wanted <= (found := exported(ilfb)) and not {WRONG, THIRD} & found
    assert set(saved().source) == {"suspects.csv"} and saved().note[THIRD] == "asked the shop"


def test_a_cell_that_is_changed_or_emptied_changes_its_decision(ilfb, out):
    for choice, written in (("bag", {"bag"}), ("keep", {"sneaker"}), ("", set())):
        fill_in("out/suspects.csv", {WRONG: choice})
        assert {n.split("/")[1] for n in exported(ilfb) if n.endswith("/bag-0.png")} == written


def test_an_old_cell_does_not_undo_a_later_decision(ilfb, out):
    fill_in("out/suspects.csv", {WRONG: "keep", OTHER: "keep"})
    in_the_page(WRONG, "drop")
    saved().drop(OTHER).to_csv("out/decisions.csv")
    fill_in("out/suspects.csv", {THIRD: "keep"})
    assert {WRONG, OTHER, THIRD} & exported(ilfb) == {THIRD}


@pytest.mark.parametrize("new_label", ["sneaker", ""])
def test_a_relabel_to_the_same_label_is_refused_and_not_erased(ilfb, data, new_label):
    sheet = pd.read_csv("out/suspects.csv", dtype=str).set_index("id")
    sheet.loc[WRONG, ["decision", "new_label"]] = "relabel", new_label
    sheet.to_csv("out/suspects.csv")
    typed = Path("out/suspects.csv").read_bytes()
    for command in ("export out clean", SCAN):
        assert "the label that the image has" in ilfb(command, code=2).err
    assert Path("out/suspects.csv").read_bytes() == typed


@pytest.mark.parametrize(
    "command", [SCAN, "export out first", "audit out", "gate out --threshold 0"]
)
def test_a_given_file_is_merged_and_need_not_be_given_again(ilfb, data, command):
    Path("vendor.json").write_text(json.dumps([annotated(report_of("out"), RIGHT, "trouser")]))
    ilfb(command, "--decisions vendor.json")
    Path("vendor.json").unlink()
    ilfb(SCAN)
    assert "train/trouser/bag-9.png" in exported(ilfb)
    assert saved().source.to_dict() == {RIGHT: "vendor.json"}


def test_a_file_given_again_keeps_its_last_batch_and_a_later_correction(ilfb, out):
    decide("vendor.csv", out, {RIGHT: "drop", WRONG: "keep"})
    exported(ilfb, "--decisions vendor.csv")
    in_the_page(RIGHT, "confirm")
    decide("vendor.csv", out, {RIGHT: "drop", OTHER: "keep"})
    assert {RIGHT, WRONG, OTHER} <= exported(ilfb, "--decisions vendor.csv")


@pytest.mark.parametrize("choice", ["drop", "trouser"])
@pytest.mark.parametrize("others", [{}, {WRONG: "keep"}])
def test_a_decision_whose_line_is_deleted_after_a_rescan_is_gone(ilfb, data, choice, others):
    write_tree(data, {"train/bag/copy.png": clothes()["bag"][9]})
    ilfb(SCAN)
    decide("out/decisions.csv", "out", {RIGHT: choice, OTHER: "confirm"} | others)
    ilfb(SCAN)
    saved().drop([RIGHT, OTHER]).to_csv("out/decisions.csv")
    found = exported(ilfb, "--on-suspect relabel --keep-issue duplicate")
    assert {RIGHT, "train/bag/copy.png", "train/bag/bag-1.png", *others} <= found
    checks = json.loads(ilfb("gate out --json", code=3).out)["checks"]
    assert checks[0]["count"] == 9 - len(others)


def test_what_is_cleared_or_typed_while_a_scan_runs_counts(ilfb, data, monkeypatch):
    in_the_page(RIGHT, "drop")
    render = scan_outputs.render_offline

    def meanwhile(*arguments):
        in_the_page(RIGHT)
        fill_in("out/suspects.csv", {WRONG: "keep"})
        return render(*arguments)

    monkeypatch.setattr(scan_outputs, "render_offline", meanwhile)
    ilfb(SCAN)
    assert report_of("out").decision.dropna().to_dict() == {RIGHT: "drop"}
    assert {RIGHT, WRONG} <= exported(ilfb)


def test_notes_and_comments_stay_in_the_file(ilfb, data):
    Path("out/decisions.csv").write_text(
        "# Reviewed in May; ask first\nNote;id;decision;\n"
        f"too dark;{RIGHT};drop;x\n# id, decision; and, more; of; it\n=1+1;{WRONG};keep;\n"
        f"#;{OTHER};keep;\n# The end"
    )
    in_the_page(RIGHT, "confirm")
    in_the_page(WRONG)
    in_the_page(THIRD, "keep")
    ilfb(SCAN)
    lines = Path("out/decisions.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(";")[:4] for line in lines] == [
        ["# Reviewed in May", " ask first"],
        ["Note", "id", "decision", ""],
        ["too dark", RIGHT, "confirm", "x"],
        ["# id, decision", " and, more", " of", " it"],
        ["=1+1", WRONG, "", ""],
        ["#", OTHER, "keep", ""],
        ["# The end"],
        ["", THIRD, "keep", ""],
    ]
    assert report_of("out").decision.dropna().to_dict() == {RIGHT: "confirm", THIRD: "keep"}


@pytest.mark.parametrize(
    ("names", "fresh_folder"),
    [
        ({"bag": "purse"}, False),
        ({"bag": "purse"}, True),
        ({"bag": "sneaker", "sneaker": "bag"}, False),
    ],
)
def test_decisions_follow_a_renamed_class(ilfb, data, names, fresh_folder):
    decide("out/decisions.csv", "out", {RIGHT: "drop", WRONG: "bag", OTHER: "keep"})
    for split in data.iterdir():
        for old in names:
            (split / old).rename(split / f"{old}~")
        for old, new in names.items():
            (split / f"{old}~").rename(split / new)
    if fresh_folder:
        (Path("out") / "report.parquet").unlink()
    for _ in range(2):
        assert "stale" not in ilfb(SCAN).err
    bag, sneaker = (names.get(name, name) for name in ("bag", "sneaker"))
    found = {name for name in exported(ilfb) if name.endswith(("g-0.png", "g-1.png", "g-9.png"))}
    assert found == {f"train/{bag}/bag-0.png", f"train/{sneaker}/bag-1.png"}


def test_a_decision_never_passes_to_a_duplicate_or_to_a_new_image_of_its_name(ilfb, data):
    copy = write_tree(data, {"train/bag/copy.png": clothes()["bag"][8]}) / "train/bag/copy.png"
    ilfb(SCAN)
    Path("out/decisions.csv").write_text(f"id,decision\ntrain/bag/copy.png,drop\n{RIGHT},drop\n")
    copy.unlink()
    write_tree(data, {RIGHT: clothes()["bag"][60]})
    for _ in range(2):
        ilfb(SCAN)
        assert {RIGHT, "train/bag/bag-8.png"} <= exported(ilfb)


@pytest.mark.parametrize("where", ["audit.csv", "suspects.csv", "Label Studio", "decisions.csv"])
def test_a_verdict_on_a_label_brings_back_no_leak(ilfb, data, where):
    write_tree(data, {f"test/bag/{n}.png": clothes()["bag"][n] for n in (0, 1)})
    ilfb(SCAN)
    given = ()
    if where == "audit.csv":
        ilfb("audit out --size 200")
        fill_in("out/audit.csv", {WRONG: "keep", OTHER: "bag", RIGHT: "drop"})
    elif where == "suspects.csv":
        fill_in("out/suspects.csv", {WRONG: "confirm", OTHER: "bag"})
    elif where == "Label Studio":
        tasks = [
            annotated(report_of("out"), *each) for each in ((WRONG, "sneaker"), (OTHER, "bag"))
        ]
        Path("back.json").write_text(json.dumps(tasks))
        given = ("--decisions back.json",)
    else:
        decide("out/decisions.csv", "out", {WRONG: "confirm", OTHER: "confirm"})
    found = exported(ilfb, *given)
    assert not {WRONG, OTHER, "train/bag/bag-1.png"} & found
    assert (RIGHT in found) == (where != "audit.csv")
    assert saved().decision[WRONG] == "confirm"
    in_the_page(WRONG, "keep")
    assert WRONG in exported(ilfb)


def test_audit_verdicts_outlast_the_next_sample(ilfb, out):
    ilfb("audit out --size 200")
    fill_in("out/audit.csv", {RIGHT: "trouser", WRONG: "keep"})
    ilfb("audit out --size 20")
    assert {"train/trouser/bag-9.png", WRONG} <= exported(ilfb)


@pytest.mark.parametrize("form", ["JSON", "CSV"])
def test_label_studios_majority_wins_and_a_tie_decides_nothing(ilfb, out, form):
    votes = {WRONG: ("bag", "bag", "trouser"), OTHER: ("bag", "trouser"), THIRD: ("drop",) * 2}
    tasks = [annotated(report_of(out), name, *each) for name, each in votes.items()]
    Path("back.json").write_text(json.dumps(tasks))
    flat = [t["data"] | {"choice": c} for t in tasks for c in votes[t["data"]["sample_id"]]]
    pd.DataFrame(flat).to_csv("back.csv", index=False)
    said = ilfb("export out clean --decisions", f"back.{form.lower()}").err
    assert f"stay undecided: {OTHER}." in said
    assert saved().label.fillna(saved().decision).to_dict() == {WRONG: "bag", THIRD: "drop"}


@pytest.mark.parametrize("file", ["decisions.csv", "suspects.csv"])
def test_other_data_is_refused_by_a_folder_that_holds_decisions(ilfb, tmp_path, file):
    def scan(seed, code=0):
        features, truth = blobs([40, 40], seed)
        truth[:4] = 1
        return ilfb("scan", *with_embeddings(tmp_path, features, truth), "-o out", code=code)

    scan(0)
    scan(1)
    Path("out", file).write_text("id,decision\n0,drop\n")
    before = contents(Path("out"))
    assert "holds decisions on other data" in scan(2, code=2).err
    assert contents(Path("out")) == before


def test_decisions_stay_on_a_tables_rows_when_the_users_model_changes(ilfb, tmp_path):
    features, truth = blobs([40, 40])
    data = with_embeddings(tmp_path, features, truth)
    ilfb("scan", *data, "-o out")
    decide("out/decisions.csv", "out", {"3": "drop"})
    np.save(data[2], features[:, :12])
    ilfb("scan", *data, "-o out")
    assert report_of("out").decision.dropna().to_dict() == {"3": "drop"}


def test_a_folder_that_cannot_be_written_still_takes_a_given_file(ilfb, out):
    (out / ".ilfb-lock").mkdir()  # Permissions would not stop root.
    decide("d.csv", out, {RIGHT: "drop"})
    assert "this command alone" in ilfb("export out clean --decisions d.csv").err
    assert RIGHT not in contents(Path("clean"))


def test_train_says_that_it_ignores_a_scans_decisions(ilfb, data):
    train = "train data --text-model none"
    assert "--report" not in ilfb(train).err
    fill_in("out/suspects.csv", {WRONG: "keep"})
    assert "--report out" in ilfb(train).err
    assert "--report out" in "".join(summary_of("ilfb-train")["warnings"])


def test_other_data_never_replaces_a_model(ilfb, tmp_path):
    options = "--text-model none --on-suspect keep"
    ilfb("train", write_tree(tmp_path / "data", wardrobe(stop=10)), options)
    ilfb("train", write_tree(tmp_path / "data", wardrobe(stop=12)), options)
    ilfb("train", (tmp_path / "data").rename("moved"), options)
    model = contents(Path("ilfb-train"))
    other = write_tree(tmp_path / "other", wardrobe(5, 15))
    assert "holds a model of other data" in ilfb("train", other, options, code=2).err
    shutil.rmtree("moved")
    ilfb("train", write_tree(tmp_path / "moved", wardrobe(20, 30)), options, code=2)
    assert contents(Path("ilfb-train")) == model


@pytest.mark.parametrize("command", ["scan", "filter", "train"])
def test_a_second_run_into_a_busy_folder_is_refused(ilfb, scanned, command):
    with exclusive(Path("busy")):
        assert "Another run" in ilfb(command, scanned / "data", "-o busy", code=2).err
    assert not Path("busy").exists()


def test_decisions_follow_a_renamed_tag(ilfb, tmp_path):
    features, truth = blobs([30, 30, 30])

    def scan(*tags):
        lists = [[tags[number], tags[3]][: 1 + number % 2] for number in truth]
        pd.DataFrame({"tags": lists}).to_parquet("m.parquet")
        np.save("m.npy", features)
        ilfb("scan m.parquet --embeddings m.npy -o out")

    scan("a", "b", "c", "d")
    decide("out/decisions.csv", "out", {"0": "d; a", "30": "drop"})
    scan("a", "b", "c", "z")
    assert report_of("out").decision.dropna().to_dict() == {"0": "relabel", "30": "drop"}
    assert list(report_of("out").suggested_labels["0"]) == ["a", "z"]


def test_a_label_that_was_not_scored_has_no_probability(ilfb, tmp_path):
    files = wardrobe(stop=15) | {f"boot/{n}.png": clothes()["trouser"][40 + n] for n in (0, 1)}
    ilfb("scan", write_tree(tmp_path / "data", files), "-o out --text-model none")
    report = report_of("out")
    assert set(report.index[report.inlier_prob.isna()]) == {"boot/0.png", "boot/1.png"}
    assert "boot/0.png" in exported(ilfb)
    assert json.loads(ilfb("audit out --json").out)["size"] == 47
    ilfb("train data --report out --on-suspect weight")
    assert summary_of("ilfb-train")["classes"]["boot"] == 2


def test_a_late_file_is_read_as_of_the_scan_that_it_was_made_on(ilfb, data):
    copy = write_tree(data, {"train/bag/x.png": clothes()["bag"][30]}) / "train/bag/x.png"
    ilfb(SCAN)
    decide("late.csv", "out", {"train/bag/x.png": "drop", WRONG: "bag"})
    copy.unlink()
    for old, new in (("bag", "purse"), ("purse", "tote")):
        for split in data.iterdir():
            (split / old).rename(split / new)
        ilfb(SCAN)
    assert {"test/tote/bag-30.png", "train/tote/bag-0.png"} <= exported(
        ilfb, "--decisions late.csv"
    )


def test_a_class_that_is_cut_in_two_is_not_taken_for_renamed(ilfb, data):
    decide("out/decisions.csv", "out", {WRONG: "bag", RIGHT: "confirm"})
    for number, path in enumerate(sorted(data.glob("*/bag/*"))):
        (folder := path.parent.with_name("tote" if number % 3 else "purse")).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    ilfb(SCAN)
    assert [n for n in exported(ilfb) if n.endswith("/bag-0.png")] == ["train/bag/bag-0.png"]


def test_a_relabel_between_classes_that_are_then_merged_confirms_the_label(ilfb, data):
    fill_in("out/suspects.csv", {WRONG: "bag"})
    for path in list(data.glob("*/bag/*")):
        path.rename(path.parent.with_name("sneaker") / path.name)
    ilfb(SCAN)
    assert report_of("out").decision.dropna().to_dict() == {WRONG: "confirm"}


def test_a_file_given_again_does_not_bring_back_what_was_cleared(ilfb, out):
    decide("vendor.csv", out, {RIGHT: "drop", WRONG: "keep"})
    exported(ilfb, "--decisions vendor.csv")
    in_the_page(RIGHT)
    assert RIGHT in exported(ilfb, "--decisions vendor.csv")
    (out / "decisions.csv").unlink()
    assert RIGHT not in exported(ilfb, "--decisions vendor.csv")


def test_nothing_else_that_is_typed_into_suspects_csv_is_erased(ilfb, data):
    sheet = pd.read_csv("out/suspects.csv", dtype=str).set_index("id")
    sheet.loc[OTHER, "note"], sheet.loc[WRONG, "label"] = "ask the shop", "bag"
    sheet.to_csv("out/suspects.csv")
    assert "write relabel under decision" in ilfb(SCAN, code=2).err
    sheet.loc[WRONG, "decision"] = "relabel"
    sheet.to_csv("out/suspects.csv")
    ilfb(SCAN)
    assert saved().note.dropna().to_dict() == {OTHER: "ask the shop"}
    assert saved().label.dropna().to_dict() == {WRONG: "bag"}


def test_a_relabelled_leak_is_not_trained_on(ilfb, data):
    write_tree(data, {"test/bag/leak.png": clothes()["bag"][0]})
    ilfb(SCAN)
    decide("out/decisions.csv", "out", {WRONG: "bag"})
    assert "inflated" not in ilfb("train data --report out").err
    assert summary_of("ilfb-train")["leaked"] == 1


def test_names_with_outer_spaces_survive_the_file(ilfb, tmp_path):
    files = {name.replace("trouser/", "bag /"): data for name, data in wardrobe(wrong=2).items()}
    files |= {f"bag/{name}": clothes()["bag"][50] for name in ("a.png", "b.png")}
    (write_tree(tmp_path / "data", files) / "bag").rename("data/ bag")
    ilfb(SCAN)
    in_the_page(" bag/a.png", "drop")
    assert {name for name in exported(ilfb) if name[-6:] in ("/a.png", "/b.png")} == {" bag/b.png"}
