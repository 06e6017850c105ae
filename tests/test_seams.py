"""The examples of docs/architecture.md: a task is a folder and a line, and a format an entry."""

import json
import re
import shutil
from pathlib import Path
from types import ModuleType
from typing import get_args

import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite.formats import reading, registry
from cleanlab_lite.settings import ExportFormat
from making import ROOT, SMALL, misplaced, report_of, summary_of, suspects_of, wardrobe, write_tree

TASK, CARD, LINE, FORMAT = re.findall(
    r"```(?:python|js)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S
)


@pytest.fixture
def with_grades(tmp_path, monkeypatch):
    """New processes import a copy of the package that has the example's folder and line."""
    tasks = shutil.copytree(ROOT / "cleanlab_lite", tmp_path / "code/cleanlab_lite") / "tasks"
    files = {"__init__.py": b"", "task.py": TASK.encode(), "card.js": CARD.encode()}
    write_tree(tasks / "grades", files)
    (tasks / "__init__.py").write_text((tasks / "__init__.py").read_text() + LINE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "code"))


def test_a_new_task_scans_reviews_and_exports(with_grades, installed, ilfb, review, page, tmp_path):
    grades = {"bag": "grade 1", "sneaker": "grade 2", "trouser": "grade 3"}
    files = {
        f"{grades[Path(name).parent.name]}/{Path(name).name}": content
        for name, content in wardrobe(wrong=3).items()
    }
    write_tree(tmp_path / "data", files)
    far_off = {f"grade 1/trouser-{n}.png" for n in range(3)}
    installed("scan data --text-model none", *SMALL)
    report, summary = report_of("ilfb-scan"), summary_of("ilfb-scan")
    assert (summary["task"], summary["suspects"], summary["issues"]["far_off"]) == ("grades", 9, 3)
    assert set(report.index[report.gap == 2]) == far_off
    assert "far_off: 3 images" in installed("gate ilfb-scan --max-issues far_off=2", code=3).out

    page.goto(review("ilfb-scan")[0])
    page.get_by_role("button", name="Far off 3").click()
    expect(page.locator(".card .gap")).to_have_text(["2 apart"] * 3)
    relabelled = page.locator(".card.current > .name").inner_text()
    page.keyboard.press("r")
    expect(page.locator("#tally")).to_have_text("1 decided")

    installed("export ilfb-scan cleaned")
    changes = pd.read_csv("cleaned/changes.csv").set_index("id").change.to_dict()
    assert changes == dict.fromkeys(far_off, "dropped") | {relabelled: "relabelled"}
    assert len(list(Path("cleaned").glob("*/*.png"))) == 88
    assert "of the task 'grades', which this ilfb lacks" in ilfb("gate ilfb-scan", code=2).err


def test_a_new_format_serves_scan_and_export(ilfb, tmp_path, monkeypatch):
    exec(FORMAT, vars(example := ModuleType("example")))
    for module in (reading, registry):
        monkeypatch.setattr(module, "FORMATS", [example.FORMAT, *registry.FORMATS])
    files = wardrobe(wrong=3)
    write_tree(tmp_path, files | {"set.lst": "\n".join(files).encode()})
    ilfb("scan set.lst", *SMALL)
    assert suspects_of("ilfb-scan") == misplaced(files)
    assert json.loads(ilfb("export ilfb-scan cleaned --json").out)["written"] == 81


def test_every_format_that_can_be_written_is_a_choice_of_export():
    written = {each.name for each in registry.FORMATS if each.write}
    assert written | {"source", "label-studio"} == set(get_args(ExportFormat))
