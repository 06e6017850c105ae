"""Print docs/commands.md from the commands' own help. `make docs` runs this."""

from collections import defaultdict
from inspect import cleandoc
from typing import Any

from typer.main import get_group

from ilfb.main import app


def line(option: Any) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return f"| `{names}` | {option.help} |"
    default = "" if option.default is None else f" Default: `{option.default}`."
    return f"| `{names} {option.metavar}` | {option.help}{default} |"


print("# Commands\n\n`make docs` writes this page from `--help`.")
for name, command in get_group(app).commands.items():
    print(f"\n## ilfb {name}\n")
    if command.short_help:
        print(command.short_help)
        continue
    text, _, example = cleandoc(command.help).partition("\n\nExample: ")
    print(" ".join(text.split()) + (f" For example, `{example}`." if example else ""))
    panels = defaultdict(list)
    for each in sorted(command.params, key=lambda each: each.param_type_name):
        if each.param_type_name == "argument":
            panels["Usual"].append(f"| `{each.metavar}` | {each.help} |")
        else:
            panels[each.rich_help_panel or "Usual"].append(line(each))
    for title, lines in panels.items():
        print("", f"| {title} | |", "|---|---|", *lines, sep="\n")
