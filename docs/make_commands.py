"""Print docs/commands.md from what each command's --help shows. `make docs` runs this."""

from typing import Any

from typer.main import get_group

from ilfb.main import app


def row(parameter: Any) -> str:
    names = parameter.opts + parameter.secondary_opts
    value = parameter.metavar or "\\|".join(getattr(parameter.type, "choices", ()))
    if parameter.param_type_name == "argument":
        names = []
    usage = f"{', '.join(names)} {value}".strip()
    default = "" if parameter.default is None or not value else f"`{parameter.default}`"
    return f"| `{usage}` | {parameter.help} | {default} |"


print("# Commands\n\n`make docs` writes this page from the commands' `--help`.")
for name, command in get_group(app).commands.items():
    print(f"\n## ilfb {name}\n\n{command.help}\n\n| Option | Meaning | Default |\n|---|---|---|")
    print(*map(row, command.params), sep="\n")
