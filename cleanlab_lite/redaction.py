"""Keep passwords, signatures and a machine's folders out of the files that people share."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite.text import unique_ids

_LOGIN = re.compile(r"(?<=://)(?:[^\s/?]*|[^\s/?:]*:(?!\d+[/?])[^\s@]*)@")
"""The `user@` or `user:password@` of an address. The password may hold an unescaped slash."""

_QUERY = re.compile(
    r"(://[^?\n]*?)(?:\?|[#;](?=\w+=))((?:\S| (?=\S*&\w+=))*?)(?=#\d+(?!\S)|\s(?!\S*&\w+=)|$)"
)
"""An address (group 1) and its query (group 2), which may hold spaces."""

_NAMING_KEYS = {"id", "name", "file", "filename", "path", "image", "img"}
"""The parameters of a query that say which image is meant. Any other may be a signature."""

_ABSOLUTE = re.compile(r"(?:file://)?(?:[A-Za-z]:)?[\\/]+(?:[^\\/]+[\\/]){0,2}")
"""The start of an absolute path, with up to two folders."""


def without_secrets(text: str) -> str:
    """`text` without the logins and signatures of any web addresses in it."""

    def shorten(found: re.Match[str]) -> str:
        kept = [p for p in found[2].split("&") if p.partition("=")[0].lower() in _NAMING_KEYS]
        return f"{found[1]}?{'&'.join(kept)}" if kept else found[1]

    return _QUERY.sub(shorten, _LOGIN.sub("", text)) if "://" in text else text


def without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with only the last part of each absolute path, such as a model's folder."""
    texts = {name: value for name, value in settings.items() if isinstance(value, str)}
    paths = {name: Path(text.removeprefix("local-dir:")) for name, text in texts.items()}
    return {**settings, **{name: path.name for name, path in paths.items() if path.is_absolute()}}


class Redactor:
    """Removes secrets from text, and also `folders` and the folders that absolute `ids` share.

    What is left of a path is its part within the data set, such as `cat/1.jpg`.
    """

    def __init__(self, ids: Sequence[str], folders: Iterable[str] = ()) -> None:
        self._ids = ids
        by_start = defaultdict(list)
        for name in ids:
            if start := _ABSOLUTE.match(name):
                by_start[start[0]].append(name)
        common = (os.path.commonprefix(names) for names in by_start.values())  # noqa: RUF071
        self._of_ids = [re.sub(r"[^\\/]*\Z", "", each) for each in common]
        known = [*self._of_ids, *(folder.rstrip(os.sep) + os.sep for folder in folders)]
        self._folders = _any_of(folder for folder in known if len(folder) > 1)

    def ids(self) -> list[str]:
        folders = _any_of(self._of_ids)
        return unique_ids([without_secrets(folders.sub("", name, count=1)) for name in self._ids])

    def text(self, text: str) -> str:
        return without_secrets(self._folders.sub("", text))


def _any_of(folders: Iterable[str]) -> re.Pattern[str]:
    """A pattern for the longest of `folders` at the start of a path. `(?!)` matches nothing."""
    longest_first = sorted(set(folders), key=len, reverse=True)
    return re.compile(rf"(?<![^\s('\"])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})")
