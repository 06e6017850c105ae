"""The slips that newcomers make get a way out, and nothing that they did goes unused in silence."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from making import SMALL, clothes, contents, decide, suspects_of, wardrobe, write_tree


@pytest.fixture
def scan(ilfb, scanned):
    shutil.copytree(scanned / "out", "ilfb-scan")
    return scanned / "data"


def test_giving_the_data_for_the_scan_names_the_scan(ilfb, scan):
    assert "wrote, such as ilfb-scan." in ilfb("gate", scan, code=2).err
    shutil.rmtree("ilfb-scan")
    assert "Run `ilfb scan DATA` first" in ilfb("gate", scan, code=2).err


def test_a_baseline_made_after_a_review_holds_without_the_decisions(ilfb, scan):
    first, second, third = sorted(suspects_of("ilfb-scan"))[:3]
    decide(
        "ilfb-scan/decisions.csv", "ilfb-scan", {first: "keep", second: "drop", third: "sneaker"}
    )
    ilfb("scan", scan, *SMALL)
    assert first not in suspects_of("ilfb-scan")
    ilfb("gate ilfb-scan --baseline b.json --update-baseline")
    ilfb("scan", scan, *SMALL, "-o in-ci")
    assert {first, second, third} <= suspects_of("in-ci")
    ilfb("gate in-ci --baseline b.json")


def test_a_changed_set_says_what_went_and_what_to_do(ilfb, scan, tmp_path):
    ilfb("gate ilfb-scan --baseline b.json --update-baseline")
    files = wardrobe(stop=10, names=("bag", "sneaker", "boot"))
    files |= {"bag/bag-1 (1).png": clothes()["bag"][1]}
    run = ilfb("scan", write_tree(tmp_path / "other", files), *SMALL)
    assert f"will replace the results for {scan} in ilfb-scan" in run.err
    assert run.out.partition("Other issues")[2].split()[3:6] == ["2", "Duplicates", "duplicate"]
    assert "will replace" not in ilfb("scan other", *SMALL).err
    run = ilfb("gate ilfb-scan --baseline b.json", code=3)
    assert "trouser: has no image now" in run.out
    assert "ilfb gate ilfb-scan --baseline b.json --update-baseline" in run.out
    ilfb("export ilfb-scan cleaned --on-suspect keep")
    assert set(files) - set(contents(Path("cleaned"))) == {"bag/bag-1 (1).png"}


def test_verdicts_typed_into_the_audit_are_not_lost_in_silence(ilfb, scan):
    ilfb("audit ilfb-scan --size 10")
    sample = pd.read_csv("ilfb-scan/audit.csv")
    sample.assign(decision=["Drop"] * 2 + ["keep"] * 8).to_csv("ilfb-scan/audit.csv", index=False)
    ilfb("export ilfb-scan one")
    assert set(pd.read_csv("one/changes.csv").query("reason == 'decision'").id) == {*sample.id[:2]}
    ilfb("export ilfb-scan two --decisions ilfb-scan/audit.csv")
    assert contents(Path("two")) == contents(Path("one"))
