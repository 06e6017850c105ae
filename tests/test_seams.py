"""The examples of docs/architecture.md: a new issue kind or reader is one module and one entry."""

import json
import re
from pathlib import Path
from types import ModuleType

import pandas as pd

from cleanlab_lite import issues
from cleanlab_lite.formats import registry as readers
from making import (
    ROOT,
    SMALL,
    encoded,
    misplaced,
    photo,
    report_of,
    summary_of,
    suspects_of,
    wardrobe,
    write_tree,
)


def example(number):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    module = ModuleType("example")
    exec(blocks[number], vars(module))
    return module


def test_a_new_issue_kind_reaches_the_report_the_page_the_gate_and_export(ilfb, tmp_path):
    files = {f"{n % 2}/{n}.png": encoded(photo(n)) for n in range(20)}
    write_tree(tmp_path / "data", files | {"0/grey.png": encoded(photo(20).convert("L"))})
    issues.KINDS.append(example(0).KIND)
    try:
        ilfb("scan data --keep 1", *SMALL)
        checks = json.loads(ilfb("gate ilfb-scan --json", code=3).out)["checks"]
        ilfb("export ilfb-scan cleaned")
    finally:
        issues.KINDS.pop()
    row = report_of("ilfb-scan").loc["0/grey.png"]
    assert row.issues[-1] == "greyscale" and row.detail.endswith("has no colour")
    assert summary_of("ilfb-scan")["issues"]["greyscale"] == 1
    assert '"title": "Greyscale"' in Path("ilfb-scan/report.html").read_text()
    assert (checks[-1]["message"], checks[-1]["passed"]) == ("1 image in grey, limit 0", False)
    assert pd.read_csv("cleaned/changes.csv").set_index("id").reason["0/grey.png"] == "greyscale"


def test_a_new_reader_serves_scan_and_export(ilfb, tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "READERS", [example(1), *readers.READERS])
    files = wardrobe(wrong=3)
    write_tree(tmp_path, files | {"set.lst": "\n".join(files).encode()})
    ilfb("scan set.lst", *SMALL)
    assert suspects_of("ilfb-scan") == misplaced(files)
    assert json.loads(ilfb("export ilfb-scan cleaned --json").out)["written"] == 81
