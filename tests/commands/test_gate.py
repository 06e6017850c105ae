import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from making import (
    NO_NAMES,
    SMALL,
    clothes,
    decide,
    encoded,
    photo,
    summary_of,
    wardrobe,
    write_tree,
)

FIVE = tuple(sorted(clothes()))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ((), 3),
        (("--max-suspect-rate", "7.5%"), 0),
        (("--max-suspect-rate", 0.07), 3),
        (("--threshold", 0), 0),
    ],
)
def test_the_suspect_rate_is_held_to_its_limit(ilfb, scanned, options, code):
    result = ilfb("gate", scanned / "out", *options, code=code)
    assert result.out.count("      - train/") == (9 if code else 0)


def test_unreadable_files_and_leaks_each_have_a_rule(ilfb, tmp_path):
    extra = {"train/bag/empty.png": b"", "test/bag/leak.png": clothes()["bag"][0]}
    ilfb("scan", write_tree(tmp_path / "data", wardrobe(prefix="train/") | extra), *SMALL)
    ilfb("gate ilfb-scan --junit junit.xml", code=3)
    cases = {
        case.get("name"): case.findtext("failure")
        for case in ElementTree.parse("junit.xml").iter("testcase")
    }
    assert cases["suspects"] is None
    assert "empty.png" in cases["unreadable"] and "leak.png" in cases["leaks"]
    ilfb("gate ilfb-scan --max-leaks 1", code=3)
    ilfb("gate ilfb-scan --max-leaks 1 --max-unreadable 1")


def test_a_baseline_passes_clean_additions_and_names_wrong_ones(ilfb, tmp_path):
    data = write_tree(tmp_path / "data", wardrobe(stop=55, wrong=4, names=FIVE))
    gate = ("gate", "ilfb-scan", "--baseline", "baseline.json")
    ilfb("scan", data, NO_NAMES)
    ilfb(*gate, "--update-baseline")
    lines = [line for line in Path("baseline.json").read_text().splitlines() if '"kind"' in line]
    assert len(lines) >= 20 and lines == sorted(lines)

    for path in list(data.rglob("*.png")):
        path.rename(path.with_stem(f"renamed {path.stem}"))
    ilfb("scan", write_tree(data, wardrobe(55, 75, names=FIVE)), NO_NAMES)
    ilfb(*gate)

    wrong = {
        f"trouser/{name}-{n}.png": clothes()[name][n]
        for name, n in zip(("bag", "sneaker", "boot", "bag", "sneaker"), range(75, 80), strict=True)
    }
    ilfb("scan", write_tree(data, wrong), NO_NAMES)
    result = json.loads(ilfb(*gate, "--json", code=3).out)
    assert {case["id"] for case in result["checks"][0]["cases"]} == set(wrong)


def test_a_baseline_accepts_only_as_many_equal_files_as_it_saw(ilfb, tmp_path):
    gate = "gate ilfb-scan --baseline b.json"
    ilfb("scan", write_tree(tmp_path / "data", wardrobe() | {"bag/a.png": b""}), *SMALL)
    ilfb(gate, "--update-baseline")
    ilfb("scan", write_tree(tmp_path / "data", {"bag/b.png": b""}), *SMALL)
    assert "1 new file unreadable" in ilfb(gate, code=3).out


def test_rows_with_no_split_leak_into_the_test_split(ilfb, tmp_path):
    lines = [f"{name},{name.split('/')[0]}," for name in wardrobe()] + ["bag/bag-0.png,bag,test"]
    write_tree(tmp_path, wardrobe() | {"m.csv": "\n".join(["image,label,split", *lines]).encode()})
    ilfb("scan m.csv", *SMALL)
    assert "1 held-out image in training" in ilfb("gate ilfb-scan", code=3).out


def test_a_fixed_share_has_no_rate_limit_and_differs_from_the_baseline(ilfb, scanned):
    ilfb("gate", scanned / "out", "--baseline b.json --update-baseline")
    ilfb("scan", scanned / "data", *SMALL, "--keep 0.5")
    ilfb("gate ilfb-scan")
    assert "--keep" in ilfb("gate ilfb-scan --max-suspect-rate 2%", code=2).err
    assert (
        "made with method rlvi, and this scan with ilfb"
        in ilfb("gate ilfb-scan --baseline b.json").err
    )


def test_hostile_names_stay_text_in_the_terminal_and_in_ci(ilfb, tmp_path, monkeypatch):
    name = "::error::x\n::stop-commands::%0A\x1b[31m[red]`<script>##[error].png"
    files = {path.replace("bag/", "=1+1/"): data for path, data in wardrobe().items()}
    files[f"=1+1/{name}"] = clothes()["trouser"][50]
    scanned = ilfb("scan", write_tree(tmp_path / "data", files), *SMALL)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    gated = ilfb("gate ilfb-scan --max-suspect-rate 0 --junit junit.xml", code=3)
    for text in (scanned.out, gated.out):
        assert r"x\x0a::stop-commands::%0A\x1b[31m[red]`<script>" in text
        assert "\x1b" not in text and "##[" not in text
    commands = [
        line for line in (scanned.out + gated.out).splitlines() if line.strip().startswith("::")
    ]
    count = 1 + summary_of("ilfb-scan")["suspects"]
    assert [line.split("::")[1] for line in commands] == ["error title=ilfb gate suspects"] * count
    assert "%250A" in commands[1]
    assert "- `` =1+1/::error::x" in Path("step.md").read_text()
    assert "<script>" in ElementTree.parse("junit.xml").findtext(".//failure")
    assert ",'=1+1," in Path("ilfb-scan/suspects.csv").read_text()


def test_a_baseline_catches_new_copies_junk_and_classes_and_decisions_settle_them(ilfb, tmp_path):
    old = wardrobe() | {"bag/old-copy.png": clothes()["bag"][1]}
    ilfb("scan", write_tree(tmp_path / "data", old), *SMALL)
    ilfb("gate ilfb-scan --baseline b.json --update-baseline")
    copies = {f"bag/copy-{n}.png": clothes()["bag"][n] for n in (2, 3, 4)}
    black = {"bag/black.png": encoded(Image.new("L", (28, 28)))}
    new = copies | black | {"bags/new.png": clothes()["bag"][60]}
    ilfb("scan", write_tree(tmp_path / "data", new), *SMALL)

    def failures(*words, code=3):
        checks = json.loads(ilfb("gate ilfb-scan --json", *words, code=code).out)["checks"]
        return {c["rule"]: {case["id"] for case in c["cases"]} for c in checks if not c["passed"]}

    found = failures("--baseline b.json")
    assert found["duplicate"] == {*copies, "bag/bag-2.png", "bag/bag-3.png", "bag/bag-4.png"}
    assert (found["blank"], found["classes"]) == ({"bag/black.png"}, {"bags"})
    assert failures("--max-issues duplicate=3").keys() == {"duplicate"}
    assert not failures("--max-issues duplicate=4 --max-issues Blank=1.5%", code=0)
    assert failures("--max-issues blank=0.01").keys() == {"blank"}
    decide("d.csv", "ilfb-scan", dict.fromkeys(copies | black, "drop"))
    assert failures("--baseline b.json --decisions d.csv").keys() == {"classes"}


def test_an_old_picture_that_crosses_a_relative_cut_is_no_new_finding(ilfb, tmp_path):
    files = {f"{n % 2}/{n}.png": encoded(photo(n).point(lambda v: v // 5)) for n in range(6)}
    options = ("--image-size 28 --keep 1 --rounds 0",)
    ilfb("scan", write_tree(tmp_path / "data", files), *options)
    ilfb("gate ilfb-scan --baseline b.json --update-baseline", code=3)  # The labels are random.
    bright = {f"{n % 2}/{n}.png": encoded(photo(n)) for n in range(6, 40)}
    ilfb("scan", write_tree(tmp_path / "data", bright), *options)
    assert summary_of("ilfb-scan")["issues"]["dark"] == 6
    assert "pass  dark: 0 new" in ilfb("gate ilfb-scan --baseline b.json", code=3).out


def test_under_another_engine_only_a_changed_label_is_a_new_suspect(ilfb, scanned):
    ilfb("gate", scanned / "out", "--baseline b.json --update-baseline")
    stored = json.loads(Path("b.json").read_text()) | {"accepted": []}
    gate = ("gate", scanned / "out", "--baseline b.json")
    Path("b.json").write_text(json.dumps(stored))
    ilfb(*gate, code=3)
    stored["scan"]["engine"] = "another"
    Path("b.json").write_text(json.dumps(stored))
    ilfb(*gate)
    relabelled = [f"{each[:10]}0000" for each in " ".join(stored["images"]).split()]
    Path("b.json").write_text(json.dumps(stored | {"images": relabelled}))
    ilfb(*gate, code=3)
