import re
import shlex
import subprocess
import sys

import pytest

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
    for command, rest in re.findall(rf"\bilfb ({'|'.join(helps)}) ([^`#|\n]*)", text):
        for word in shlex.split(rest.replace("'", "").rstrip("\\")):
            assert not word.startswith("--") or f"{word} " in helps[command], word
