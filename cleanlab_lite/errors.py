"""The error that is raised for anything a user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Wrong usage or unusable input. The message names the thing, the cause and the way out."""


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Join names for a message, and count those past `limit`."""
    items = list(names)
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest
