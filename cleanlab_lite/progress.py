"""How the library tells its caller what it is doing, since it never prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Receives progress events and ignores them. The command line overrides every method."""

    @contextmanager
    def task(self, title: str, total: int | None = None, unit: str = "images") -> Iterator[Advance]:
        """Span a piece of work. Call the yielded function with each count of units done."""
        yield lambda count: None

    def note(self, text: str) -> None:
        """Report one finished step."""

    def detail(self, text: str) -> None:
        """Report a step within a fit, such as a round."""

    def warn(self, text: str) -> None:
        """Report something that the user may want to stop the run for."""


SILENT = Progress()
