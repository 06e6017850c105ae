"""Find a set's captions: in a column, in shards, beside the images, or in a file of metadata."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.sidecars import find_sidecars
from cleanlab_lite.formats.table.columns.values import is_prose
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout, with_rows
from cleanlab_lite.formats.texts import encodable, place_text
from cleanlab_lite.formats.webdataset import ShardLayout
from cleanlab_lite.images.sources.files import embeds_images, read_file
from cleanlab_lite.samples import Captions, Samples
from cleanlab_lite.settings import NO_CAPTIONS
from cleanlab_lite.splits import name_words
from cleanlab_lite.text import as_text

_KEYS = ("caption", "captions", "text", "txt", "prompt", "alttext", "alt", "sentence", "sentences")
"""In order of preference. After them comes any other name that has the word caption."""

_ABOUT = {"id", "index", "length", "count", "score", "prob", "source", "model", "lang", "language"}
"""Words of a column that tells something about the captions, and does not hold them."""

_EXTENSIONS = ("caption", "txt")  # Where an image has both, the .txt usually holds its tags.
_LISTS = re.compile(r"(.*caption|meta).*\.(json|txt)", re.IGNORECASE)
_YOLO_LINE = re.compile(r"\d+( [\d.e-]+){4}")
_UNREADABLE = (AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError)

Texts = list[str | None]


def find_captions(samples: Samples, request: ReadRequest) -> Captions:
    """From the first place that has them for most images, or else the one that has the most.

    --caption-column names a column, a key or an extension.
    """
    wanted, finder = request.source.caption_column, _Finder(samples, request)
    if samples.whole or wanted == NO_CAPTIONS:
        return Captions([None] * len(samples))
    best = Captions([])
    for look in (finder.in_columns, finder.in_own_files, finder.in_lists):
        if 2 * best.count <= len(samples):
            best = max(best, look(), key=lambda each: each.count)
    if best.count:
        return replace(best, warnings=finder.warnings)
    if wanted:
        raise InputError(
            f"{request.source.data} has no captions under '{wanted}'. --caption-column takes a "
            f"column, a JSON key or an extension. There are: {listing(finder.seen, 30) or 'none'}."
        )
    hint = (
        f"No captions were found, but these columns hold sentences: {listing(finder.prose)}. To "
        "check one, give it as --caption-column."
    )
    return Captions(
        [None] * len(samples), warnings=finder.warnings or ([hint] if finder.prose else [])
    )


class _Finder:
    def __init__(self, samples: Samples, request: ReadRequest) -> None:
        self._samples, self._request = samples, request
        self._wanted = request.source.caption_column
        self.seen: dict[str, None] = {}
        """The names of the columns and keys that were met."""
        self.prose: dict[str, None] = {}
        self.warnings: list[str] = []

    def in_columns(self) -> Captions:
        layout, found = self._samples.layout, defaultdict[int, list[Any]](list)
        if not isinstance(layout, TableLayout):
            return Captions([])
        used = dict[str, None]()
        for part, rows in with_rows(layout.parts):
            file = TableFile(part.path)
            head = file.head()
            free = [c for c in head.column_names if c not in (part.image_column, part.label_column)]
            prose = (c for c in free if is_prose([*map(_text, head[c].to_pylist())]))
            self.prose |= dict.fromkeys(prose)
            if column := self._choose(free):
                used[column] = None
                for row, cell in enumerate(file.read([column])[column].to_pylist(), rows.start):
                    found[layout.sample_of[row] if layout.sample_of else row].append(cell)
        captions = [_text(found.get(row)) for row in range(len(self._samples))]
        origin = f"the column {listing(map(repr, used))}"
        return Captions(captions, origin, next(iter(used)) if len(used) == 1 else None)

    def in_own_files(self) -> Captions:
        """`a.txt`, `a.caption`, or a key of `a.json`, beside `a.jpg` or in its shard."""
        wanted = [self._wanted.lower().lstrip(".")] if self._wanted else _EXTENSIONS
        texts, origins, damaged = Texts(), dict[str, None](), list[str]()
        suffixes = list[str]()
        for files in self._own_files():
            text = None
            for ending in (each for each in (*wanted, "json") if each in files):
                try:
                    text, origin = self._read(files[ending], ending)
                except (OSError, RecursionError, ValueError):
                    damaged.append(as_text(files[ending].name))
                if text:
                    origins[origin] = None
                    suffixes.append(f".{ending}")
                    break
            texts.append(text)
        if damaged:
            self.warnings.append(
                "No caption is read from these files, which are damaged or not UTF-8: "
                f"{listing(damaged, 3)}. Save them again as UTF-8."
            )
        return Captions(texts, listing(origins), suffixes=suffixes)

    def in_lists(self) -> Captions:
        """A table, COCO's captions, kohya's metadata, or a folder `captions` of text files."""
        files, root = self._request.files, self._request.source.data
        if isinstance(self._samples.layout, TableLayout | ShardLayout):
            return Captions([])
        places = files.tables + [place for place in files.others if _LISTS.fullmatch(place[-1])]
        images, origins = {PurePosixPath(place[-1]).stem for place in files.images}, list[str]()
        found = defaultdict[str, list[Any]](list)
        for place in (place for place in places if Path(place[-1]).stem not in images):
            origins.append(as_text(place[-1]))
            with suppress(*_UNREADABLE):
                for name, caption in self._listed(root.joinpath(*place)):
                    for spelling in _spellings(name):
                        found[spelling].append(caption)
        for place in files.with_suffix(*(f".{each}" for each in _EXTENSIONS)):
            if folders := [at for at, x in enumerate(place[:-1]) if column_key(x) in _KEYS[:2]]:
                origins.append(f"the folder {as_text(place[folders[0]])}")
                with suppress(*_UNREADABLE):
                    name = place_text(place[folders[0] + 1 :]).rpartition(".")[0]
                    found[name].append(self._read(root.joinpath(*place), "txt")[0])
        origins = [*dict.fromkeys(origins)]
        texts = _by_name(self._samples.ids, found) if found else []
        if not any(texts) and (named := [name for name in origins if "caption" in name.lower()]):
            self.warnings.append(
                f"No caption of these images could be read from {listing(named, 3)}. Save a table "
                "as UTF-8, with the columns image and caption."
            )
        return Captions(texts, listing(origins, 3), are_listed=True)

    def _choose(self, names: Iterable[str]) -> str | None:
        names = list(names)
        self.seen |= dict.fromkeys(names)
        by_key = {column_key(name): name for name in reversed(names)}
        if self._wanted:
            return self._wanted if self._wanted in names else by_key.get(column_key(self._wanted))
        usual = (by_key[key] for key in _KEYS if key in by_key)
        alike = (
            n for n in names if "caption" in column_key(n) and _ABOUT.isdisjoint(name_words(n))
        )
        return next(chain(usual, alike), None)

    def _own_files(self) -> Iterator[Mapping[str, Path]]:
        """Each row's, by their extensions."""
        layout = self._samples.layout
        if isinstance(layout, ShardLayout):
            own = [[each.shard.joinpath(*p) for p in each.places] for each in layout.samples]
        elif embeds_images(self._samples):
            own = []
        else:
            images = [
                each if isinstance(each, Path) else None for each in self._samples.locations()
            ]
            sidecars = find_sidecars(filter(None, images), set(self._samples.tables))
            own = [sidecars.get(image, []) if image else [] for image in images]
        for paths in own:
            longest_first = sorted(paths, key=lambda path: -len(path.name))
            yield {path.suffix[1:].lower(): path for path in longest_first}

    def _read(self, path: Path, ending: str) -> tuple[str | None, str]:
        """The caption, and where it was."""
        content = read_file(path).decode("utf-8-sig")
        if ending != "json":
            return None if _YOLO_LINE.match(content) else _text(content), f".{ending} files"
        record = json.loads(content)
        key = self._choose(record) if isinstance(record, dict) else None
        return key and _text(record[key]), f"the key '{key}' of .json files"

    def _listed(self, path: Path) -> Iterator[tuple[str, Any]]:
        """The image names and the captions in a file that may hold some."""
        document = json.loads(read_file(path)) if path.suffix.lower() == ".json" else None
        if isinstance(document, dict) and "annotations" in document:
            names = {image["id"]: image["file_name"] for image in document["images"]}
            yield from ((names[x["image_id"]], x["caption"]) for x in document["annotations"])
        elif isinstance(document, dict):
            for name, own in document.items():
                key = self._choose(own) if isinstance(own, dict) else None
                yield name, own[key] if key else own
        else:
            file = TableFile(path)
            header = file.header()
            image = (header.image_candidates() or header.id_candidates())[0]
            if column := self._choose(c for c in header.columns if c != image):
                spelled = file.paths(image, header.head[image].type) or []
                cells = zip(spelled, file.read([column])[column].to_pylist(), strict=False)
                yield from ((name, cell) for name, cell in cells if name)


def _spellings(name: str) -> list[str]:
    """An absolute path may be from another machine, so any end of it counts."""
    path = name.replace("\\", "/").removeprefix("./")
    first = path.partition("/")[0]
    return _endings(path) if not first or first.endswith(":") else [path]


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]


def _by_name(ids: list[str], found: Mapping[str, list[Any]]) -> Texts:
    """A list may name an image by the end of its path, and may leave out the extension.

    A name that fits several images belongs to none.
    """
    endings = [_endings(name) + _endings(name.rpartition(".")[0]) for name in ids]
    owners = Counter(each for own in endings for each in own if each in found)
    return [_text(next((found[x] for x in own if owners[x] == 1), None)) for own in endings]


def _text(value: Any) -> str | None:
    """Several captions of one image become one, with a line for each."""
    if isinstance(value, list):
        return "\n".join(dict.fromkeys(filter(None, map(_text, value)))) or None
    if isinstance(value, dict):
        return _text(next((value[key] for key in ("raw", *_KEYS) if key in value), None))
    if not isinstance(value, str | int) or isinstance(value, bool):
        return None
    return encodable(str(value).replace("\r\n", "\n")).strip() or None
