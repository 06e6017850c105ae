"""Print docs/commands.md from each command's --help. `make docs` runs this."""

import os

os.environ["TYPER_USE_RICH"] = "0"

from typer.main import get_group
from typer.testing import CliRunner

from ilfb.main import app

print("# Commands\n\n`make docs` writes this page from `--help`.")
for name in get_group(app).commands:
    text = CliRunner().invoke(app, [name, "--help"], prog_name="ilfb", terminal_width=100).output
    print(f"\n## ilfb {name}\n\n```text\n{text.strip()}\n```")
