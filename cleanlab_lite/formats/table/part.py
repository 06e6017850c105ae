"""One file of a manifest: its columns' roles, and its rows' names, images and splits."""

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import pyarrow as pa

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.columns.image_paths import TRIED_ROWS, resolve_paths
from cleanlab_lite.formats.table.columns.per_class import as_numbers
from cleanlab_lite.formats.table.columns.roles import choose_columns
from cleanlab_lite.formats.table.columns.tags import Cell, read_cells
from cleanlab_lite.formats.table.columns.values import Header, as_names, holds_bytes
from cleanlab_lite.formats.table.files.csv_file import column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.files import find_member
from cleanlab_lite.samples import Location
from cleanlab_lite.settings import address_of
from cleanlab_lite.text import as_text

_WEB_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One file of a manifest. Its place may give its rows a `split`, and their ids a `prefix`."""

    path: Path
    split: str | None = None
    prefix: str = ""
    may_lack_labels: bool = False


class OpenPart:
    """`spelled` are the image paths as the file has them, and `paths` lead from `root`."""

    def __init__(self, part: Part, request: ReadRequest) -> None:
        self.part, self.file = part, TableFile(part.path)
        header = self.file.header()
        if not header.columns:
            raise InputError(f"{header.name} is empty. It needs one row for each image.")
        self.roles = choose_columns(self.file, header, request, part.split)
        image = self.roles.image
        spelled = self.file.paths(image, header.head[image].type) if image else None
        self.spelled: list[str | None] = [None] * self.file.count() if spelled is None else spelled
        has_bytes = image and not self.file.is_text and holds_bytes(header.head[image].type)
        self._embedded = image if has_bytes else None
        self.root, self.paths = request.source.image_root or part.path.parent, self.spelled
        # Embedded images often keep the paths that they once had, which are only names now.
        self.has_bytes = bool(self._embedded and next(self.file.embedded(self._embedded), None))
        if not self.has_bytes:
            self.root, self.paths = _find_images(self.spelled, self.root, part, request)
        self.numeric = [c for c in self.roles.free if _is_numeric(header.head[c])]
        # The head would keep its images in memory, for every shard.
        self.header = Header(header.name, header.head.schema.empty_table())

    def __len__(self) -> int:
        return len(self.paths)

    def names(self, column: str | None) -> list[str | None]:
        if column is None:
            return [None] * len(self)
        return as_names(self.file.read([column]), column, self.header.name)

    def cells(self, column: str | None) -> list[Cell]:
        if column is None:
            return [None] * len(self)
        return read_cells(self.file.read([column]), column, self.header.name)

    def texts(self) -> pa.Table:
        """The free columns that hold neither numbers nor bytes."""
        head, left = self.header.head, (c for c in self.roles.free if c not in self.numeric)
        return self.file.read([column for column in left if not holds_bytes(head[column].type)])

    def locations(self) -> Iterator[Location]:
        if self._embedded:
            return map(self._location, self.paths, self.file.embedded(self._embedded))
        return map(self._location, self.paths)

    def location(self, row: int) -> Location:
        data = self.file.embedded_at(self._embedded, row) if self._embedded else None
        return self._location(self.paths[row], data)

    def image_keys(self) -> list[Hashable]:
        """Equal for rows whose paths lead to one place, however they are spelled."""
        if self.has_bytes:
            return [*self.paths]
        root = os.path.abspath(self.root)  # noqa: PTH100 (Path keeps `..`, and is slower)
        return [
            path if not path or "://" in path else os.path.normpath(os.path.join(root, path))  # noqa: PTH118
            for path in self.paths
        ]

    @cached_property
    def starts_with_repeats(self) -> bool:
        """Whether the first few rows embed some image twice."""
        first = [*filter(None, islice(self.locations(), TRIED_ROWS))] if self.has_bytes else []
        return len(set(first)) < len(first)

    def other_columns(self, labels: list[str]) -> pa.Table | None:
        """Those beside the image, `split`, and the columns of `labels`."""
        split = [column for column in self.roles.splits.columns if column_key(column) == "split"]
        taken = {self.roles.image, *split, *labels}
        others = [column for column in self.header.columns if column not in taken]
        return self.file.read(others) if others else None

    def description(self, labels: list[str]) -> str:
        roles = {
            "images": self.roles.image,
            "labels": listing(labels, 4),
            "splits": listing(self.roles.splits.columns),
            "groups": self.roles.group,
        }
        used = ", ".join(f"{role} from '{column}'" for role, column in roles.items() if column)
        return f"the table {as_text(self.part.path.name)}, with {used or 'no columns used'}"

    def _location(self, path: str | None, data: bytes | None = None) -> Location:
        if data or not path:
            return data
        if address := address_of(path):
            return buckets.path_of(address)
        return path if _WEB_ADDRESS.match(path) else self.root / path


def _is_numeric(column: pa.ChunkedArray) -> bool:
    is_plain = not (pa.types.is_nested(column.type) or holds_bytes(column.type))
    return is_plain and as_numbers(column.to_pylist()) is not None


def _find_images(
    paths: list[str | None], root: Path, part: Part, request: ReadRequest
) -> tuple[Path, list[str | None]]:
    """The folder at which paths start, and the paths. Those in object storage are listed."""
    given, progress = [*filter(None, paths)], request.progress
    buckets.list_folders_of(filter(None, map(address_of, given)), progress)
    if not (address := address_of(root)):
        return root, resolve_paths(paths, root, part.path)
    root, relative = buckets.path_of(address), [each for each in given if "://" not in each]
    is_listed = request.is_folder and not request.source.image_root
    unlisted = (each for each in relative if not (is_listed and find_member(root / each)))
    buckets.list_folders_of((f"{address}/{each}" for each in unlisted), progress)
    if relative and not any(find_member(root / each) for each in relative[:TRIED_ROWS]):
        with suppress(InputError):  # The paths need repair, and their files may be anywhere below.
            buckets.list_below(address, progress)
    return root, resolve_paths(paths, root, part.path)
