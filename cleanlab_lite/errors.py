"""The errors that are raised for anything a user can put right."""

import re
from collections.abc import Iterable


class InputError(ValueError):
    """Wrong usage or unusable input. The message names the thing, the cause and the way out."""

    def __str__(self) -> str:
        """An address that was made a path has lost a slash."""
        return re.sub(r"(?<![\w/])/?(s3|gs|hf):/(?!/)", r"\1://", super().__str__())


class StoreError(Exception):
    """A bucket did not give what it listed. The command line and the API report it as bad input.

    It is no InputError, so that code which passes over a damaged file cannot pass over this.
    """


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Join names for a message, and count those past `limit`."""
    items = list(names)
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest
