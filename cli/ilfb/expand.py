"""Let a command take settings objects, and give typer one option for each of their fields."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_args

Command = Callable[..., None]


def expand(command: Command) -> Command:
    """Replace each parameter annotated as `Annotated[Settings, {field: option}]` by its options.

    An option's default is its field's, so it is written once. The command gets the object.
    """
    signature, flat, groups = inspect.signature(command), [], {}
    for name, parameter in signature.parameters.items():
        kind, options = get_args(parameter.annotation)[:2]
        if isinstance(options, dict):
            groups[name], fields = (kind, options), inspect.signature(kind).parameters
            flat += [fields[field].replace(annotation=options[field]) for field in options]
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        made = {
            n: kind(**{f: values.pop(f) for f in fields}) for n, (kind, fields) in groups.items()
        }
        command(**values, **made)

    # --help then begins with the options that most people need, which have no panel.
    flat.sort(key=lambda parameter: bool(get_args(parameter.annotation)[1].rich_help_panel))
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    expanded.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return expanded
