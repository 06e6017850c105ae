"""The objects that have been listed, as a tree of paths. `s3://set/a.png` is `/s3:/set/a.png`.

No such file exists. Like the members of an archive, they are read through `files`.
"""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from threading import Lock

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources import remote
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.images.sources.remote import CONNECTIONS, Object
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import address_of
from cleanlab_lite.threads import in_threads

TEXT_SUFFIXES = (
    *(".txt", ".caption", ".md", ".xml", ".yaml", ".yml", ".names", ".data", ".cls", ".cls2"),
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv"),
)
"""Every command reads the labels again, so such files are kept in the cache."""

_SMALL_BYTES = 1 << 20  # A judgement: a larger text is fetched only if it is opened.

_folders: dict[Place, dict[str, Object]] = {}
_changing = Lock()


def path_of(address: str) -> Path:
    return Path("/", *_place(address, is_path=True))


def find(path: Path) -> Object | None:
    place = _place_of(path)
    return _folders.get(place[:-1], {}).get(place[-1]) if place else None


def names_in(folder: Path) -> list[str]:
    return sorted(_folders.get(_place_of(folder), ()))


def is_folder(path: Path) -> bool:
    return _place_of(path) in _folders


def objects_below(folder: Path) -> Iterator[tuple[Place, dict[str, Object]]]:
    """Each folder's place below `folder`, with its objects by name."""
    top = _place_of(folder)
    for place, objects in [*_folders.items()] if top else ():
        if place[: len(top)] == top:
            yield place[len(top) :], objects


def is_text(name: str) -> bool:
    return name.lower().endswith(TEXT_SUFFIXES)


def list_below(address: str, progress: Progress) -> Path:
    """List one object, or all those below a prefix. Returns its path."""
    remote.reconnect()
    given, address = address, _outermost(_normal(address))
    top = _place(address)
    with progress.task("Listing"):
        found = remote.below(address)
    if not found:
        raise InputError(f"There is nothing at {address}. Check the address.")
    _fetch_texts(found, progress)
    _record(found, [place for place in [*_folders] if place[: len(top)] == top], top)
    return path_of(given)


def list_matches(patterns: list[str], progress: Progress) -> list[Path]:
    """The patterns' folders are listed whole, since captions may lie beside the matches."""
    names = defaultdict(list)
    for pattern in patterns:
        folder, _, name = pattern.rpartition("/")
        names[pattern if name == "**" else folder].append(fnmatch.translate(name))
    remote.reconnect()
    with progress.task("Listing"):
        listings = [*in_threads(remote.in_folders, names, CONNECTIONS, CONNECTIONS)]
    found = []
    for own, listed in zip(names.values(), listings, strict=True):
        wanted = re.compile("|".join(own))
        found += [each for each in listed if wanted.match(each.address.rpartition("/")[2])]
    _fetch_texts(found, progress)
    _record([*chain.from_iterable(listings)], [_place(each.address)[:-1] for each in found])
    return [Path("/", *_place(each.address)) for each in found]


def list_folders_of(addresses: Iterable[str], progress: Progress) -> None:
    """One listing of a folder is quicker than a request for each of its objects."""
    spelled = {each.rpartition("/")[0] for each in addresses}
    packed = {_outermost(each + "/").rpartition("/")[0] for each in spelled}
    if folders := {*map(_normal, spelled | packed)}:
        remote.reconnect()
        with progress.task("Listing"):
            listed = in_threads(remote.in_folder, folders, CONNECTIONS, CONNECTIONS)
            _record([*chain.from_iterable(listed)], [*map(_place, folders)])


def _record(found: list[Object], outdated: list[Place], gone: Place = ()) -> None:
    """The `outdated` folders lose all that was not `found`, and so does the object at `gone`."""
    new = dict[Place, dict[str, Object]]()
    for each in found:
        place = _place(each.address)
        new.setdefault(place[:-1], {})[place[-1]] = each
    replaced = set(outdated)
    with _changing:
        above = {place[:depth] for place in new for depth in range(1, len(place) + 1)}
        for place in above:
            kept = {} if place in replaced else _folders.get(place, {})
            _folders[place] = kept | new.get(place, {})
        for place in replaced - above:
            _folders.pop(place, None)
        if gone and gone[:-1] not in new:
            _folders.get(gone[:-1], {}).pop(gone[-1], None)


def _fetch_texts(found: list[Object], progress: Progress) -> None:
    """Readers open them one by one, which would wait for the network each time."""
    if texts := [each for each in found if is_text(each.address) and each.size <= _SMALL_BYTES]:
        with progress.task("Fetching the text files", len(texts), "files") as advance:
            for _ in in_threads(Object.copy, texts, CONNECTIONS):
                advance(1)


def _place_of(path: Path) -> Place:
    """Empty if it is no path in a bucket."""
    address = address_of(path) if _folders else None
    return _place(address, is_path=True) if address else ()


def _place(address: str, is_path: bool = False) -> Place:
    """In a path, `..` leads up. In the name of an object, it is only a name."""
    scheme, _, rest = (_normal(address) if is_path else address).partition("://")
    return (f"{scheme}:", *safe_place(rest))


def _outermost(address: str) -> str:
    """That of the archive which the address leads into, or else the address itself."""
    return re.sub(r"(://.+?/.*?\.(zip|tgz|tar(\.\w+)?))/.*", r"\1", address, flags=re.I | re.S)


def _normal(address: str) -> str:
    scheme, _, rest = address.partition("://")
    return f"{scheme}:/{posixpath.normpath('/' + rest.lstrip('/'))}"
