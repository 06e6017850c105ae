import re
import shlex
import subprocess
import sys
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from making import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_command_reference_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "docs/make_commands.py"], text=True)
    assert fresh == (ROOT / "docs/commands.md").read_text(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_options_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    sections = (ROOT / "docs/commands.md").read_text().split("\n## ilfb ")[1:]
    helps = {section.split()[0]: section for section in sections}
    helps["gan"] = helps["filter"]
    for command, rest in re.findall(rf"\bilfb ({'|'.join(helps)}) ([^`#|\n]*)", text):
        for word in shlex.split(rest.replace("'", "").rstrip("\\")):
            assert not word.startswith("--") or re.search(f"{word}[ ,`]", helps[command]), word


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_sections_lead_to_their_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("scan", "out label-column group-column predictions backbone image-size"),
        ("filter", "out about like keep"),
        ("gan", "out about like keep"),
        ("export", "format on-suspect split select"),
        ("gate", "baseline update-baseline max-suspect-rate"),
        ("train", "out report label-column eval compare on-suspect"),
        ("predict", "out"),
    ],
)
def test_help_begins_with_the_options_that_most_people_need(ilfb, command, wanted):
    first_panel = ilfb(command, "--help").out.partition("--help")[0]
    assert re.findall(r"(?m)^. --([a-z-]+)", first_panel) == wanted.split()


def test_the_wheel_holds_the_page_and_the_demo(tmp_path):
    name = next(iter(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])))
    folders = [ROOT / "cleanlab_lite", ROOT / "cli/ilfb", ROOT / "sample_data/ilfb_samples"]
    files = ((f, path) for f in folders for path in f.rglob("*.*") if path.suffix != ".pyc")
    wanted = {path.relative_to(folder.parent).as_posix() for folder, path in files}
    assert "cleanlab_lite/page/assets/page.html" in wanted
    assert wanted <= set(ZipFile(name).namelist())
