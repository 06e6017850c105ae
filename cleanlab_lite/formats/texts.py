"""Text from a set's files, in a form that any output can hold."""

from collections.abc import Iterable
from pathlib import Path

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.text import as_text


def place_text(place: Place) -> str:
    """The path of a place, as ids and messages spell it."""
    return as_text("/".join(place))


def encodable(text: str) -> str:
    """JSON and YAML can spell half of a character. It stays an escape."""
    return text.encode(errors="backslashreplace").decode()


def require_characters(texts: Iterable[str], owner: str | Path) -> None:
    """Refuse half of a character. `owner` is what the message blames."""
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise InputError(f"{owner} has a \\u escape that is no character. Remove it.") from None
