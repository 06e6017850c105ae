"""Follow the paths of a YOLO config and its lists, which are often those of another machine."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.reader import SetFiles, absolute, fetched
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.listing import list_files
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.files import file_names
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.settings import address_of
from cleanlab_lite.splits import split_kind


class Paths:
    """Every place here is an absolute path. `home` is DATA, or the folder of the config.

    If DATA is a folder, what lies in it comes first, so that a copy of a set is not read as its
    original. Nothing leads from an archive or a bucket to this machine's files.
    """

    def __init__(self, request: ReadRequest, config: Config | None) -> None:
        self._request, self._config, data = request, config, absolute(request.source.data)
        self.home = (data if request.is_folder else data.parent).parts
        self._is_remote = bool(address_of(data))
        self._is_sealed = self._is_remote or (request.is_folder and not data.is_dir())
        self._folders, self._names = cache(self._candidates), cache(self._file_names)
        if not request.is_folder:
            fetched(data.parent, request.progress)
        self.passed_over: list[Path] = []
        """Paths that exist, but outside DATA."""

    @cached_property
    def files(self) -> SetFiles:
        """Those below `home`."""
        request, root = self._request, Path(*self.home)
        return SetFiles(root, request.files if request.is_folder else list_files(root, None))

    def is_inside(self, place: Place) -> bool:
        return place[: len(self.home)] == self.home

    @cached_property
    def images_of_home(self) -> list[Place]:
        return [(*self.home, *place) for place in self.files.listing.images]

    def is_as_written(self, written: str, place: Place) -> bool:
        """Whether `written` leads to `place` with no part of it cut off."""
        return place in self._as_written(_slashed(written), None)

    def own_folders(self, image: Place) -> Place:
        """The folders whose names may give its split. Those above the set say nothing."""
        return image[len(self.home) : -1] if self.is_inside(image) else image[-3:-1]

    def folder(self, written: str) -> Place | None:
        return next(iter(self._folders(_slashed(written), None)), None)

    def file(self, written: str, near: Place | None = None) -> Place | None:
        """`near` is the folder of the list that has the line `written`."""
        above, slash, name = _slashed(written).rpartition("/")
        folders = self._folders(above + slash, near)
        return next(((*each, name) for each in folders if name in self._names(each)), None)

    def listed_image(self, line: str, near: Place) -> Place:
        """The image of a list's line, or else where it should have been."""
        if found := self.file(line, near):
            return found
        above, slash, name = _slashed(line).rpartition("/")
        folders = self._folders(above + slash, near)
        if not (above and folders) and self.is_inside(near):
            list_place = (*near[len(self.home) :], "")
            if len(alike := self.files.finder.nearest(line, list_place)) == 1:
                return (*self.home, *min(alike))
        return (*folders[0], name) if folders else (*self.home, *safe_place(line)[-3:])

    def images_below(self, folder: Place) -> list[Place]:
        if self._request.is_folder and self.is_inside(folder):
            return self._images_by_folder.get(folder, [])
        return [(*folder, *place) for place in list_files(Path(*folder), None).images]

    def texts_in(self, folder: Place) -> list[Place]:
        return [(*folder, name) for name in self._names(folder) if name.endswith(".txt")]

    def label_file(self, image: Place) -> Place | None:
        """Under `labels` in place of the last `images`, or else beside the image."""
        name, own = f"{stem(image)}.txt", image[:-1]
        folders = (swapped(own, "labels"), swapped(own, "Labels"), own)
        return next(((*each, name) for each in folders if name in self._names(each)), None)

    def _candidates(self, written: str, near: Place | None) -> list[Place]:
        """The existing folders that `written` may mean, likeliest first."""
        literal = [each for each in self._as_written(written, near) if self._is_folder(each)]
        found = literal + [each for each in self._by_ending(written) if self._is_folder(each)]
        if self._request.is_folder:
            found.sort(key=lambda each: not self.is_inside(each))
            is_named = Path(written).is_absolute() or Path(self._base).is_absolute()
            if literal and is_named and found[0] != literal[0]:
                other = Path(*literal[0])
                is_local = not (address_of(other) or self._is_remote)
                if not (is_local and other.samefile(Path(*found[0]))):
                    self.passed_over.append(other)
        return found

    def _as_written(self, written: str, near: Place | None) -> Iterator[Place]:
        """Ultralytics drops a leading `../` that leads nowhere, as Roboflow's sets need."""
        if address_of(written):
            yield self._fetch(absolute(Path(written))).parts
            return
        starts = [Path(*near)] if near else []
        for start in starts + self._bases:
            for each in dict.fromkeys((written, written.removeprefix("../"))):
                yield absolute(start / each).parts

    def _by_ending(self, written: str) -> Iterator[Place]:
        """The longest endings first. `valid/images` is never cut to `images`."""
        parts = safe_place(written if written.startswith("/") else f"{self._base}/{written}")
        last = len(parts) - (2 if len(parts) > 1 and split_kind(parts[-2]) else 1)
        own, root = self._config_folder.parts, self._request.source.image_root
        tops = [own[:end] for end in range(len(own), len(self.home) - 1, -1)]
        tops += [absolute(root).parts] if root else []
        # A file's folder, which ends in a slash, may be the top itself.
        for start in (*range(last + 1), *([len(parts)] if written.endswith("/") else [])):
            if start < len(parts) or not any(map(split_kind, parts[-2:])):
                yield from ((*top, *parts[start:]) for top in tops)

    @cached_property
    def _base(self) -> str:
        return _slashed(self._config.text("path")) if self._config else ""

    @cached_property
    def _config_folder(self) -> Path:
        return absolute(self._config.path).parent if self._config else Path(*self.home)

    @cached_property
    def _bases(self) -> list[Path]:
        """Where paths start. Ultralytics keeps sets in a folder called `datasets`."""
        own, base, root = self._config_folder, self._base, self._request.source.image_root
        if address_of(base):
            return [self._fetch(absolute(Path(base)))]
        found = [absolute(own / base), own]
        if base and self._is_remote and not self.is_inside(found[0].parts):
            self._fetch(found[0])
        if base.strip("./") and not self._is_sealed:
            found += [absolute(top / "datasets" / base) for top in (own, own.parent)]
            found += [absolute(Path(base))]
        # Darknet and YOLOv5 start above the folder of configs.
        if not self._request.is_folder and own.name in ("cfg", "data"):
            found.append(absolute(own.parent / base))
        return [fetched(absolute(root), self._request.progress), *found] if root else found

    def _fetch(self, folder: Path) -> Path:
        """An archive may not reach a bucket with the user's credentials."""
        is_allowed = self._is_remote or not self._is_sealed
        return fetched(folder, self._request.progress) if is_allowed else folder

    def _is_reachable(self, folder: Place) -> bool:
        return not self._is_sealed or (self._is_remote and bool(address_of(Path(*folder))))

    def _is_folder(self, folder: Place) -> bool:
        if self._request.is_folder and self.is_inside(folder):
            return folder in self._names_by_folder
        path = Path(*folder)
        return self._is_reachable(folder) and (buckets.is_folder(path) or os.path.isdir(path))  # noqa: PTH112

    def _file_names(self, folder: Place) -> set[str]:
        if self._request.is_folder and self.is_inside(folder):
            return self._names_by_folder.get(folder, set())
        return set(file_names(Path(*folder))) if self._is_folder(folder) else set()

    @cached_property
    def _names_by_folder(self) -> dict[Place, set[str]]:
        found = defaultdict[Place, set[str]](set)
        for place in self.files.listing.visible:
            found[(*self.home, *place[:-1])].add(place[-1])
        for folder in list(found):
            for end in range(len(self.home), len(folder)):
                found.setdefault(folder[:end], set())
        return dict(found)

    @cached_property
    def _images_by_folder(self) -> dict[Place, list[Place]]:
        found = defaultdict(list)
        for place in self.images_of_home:
            for end in range(len(self.home), len(place)):
                found[place[:end]].append(place)
        return dict(found)


def swapped(folder: Place, new: str) -> Place:
    """With `new` in place of its last `images`, or Darknet's `JPEGImages`."""
    old = ("images", "jpegimages")
    last = max((at for at, name in enumerate(folder) if name.lower() in old), default=None)
    return folder if last is None else (*folder[:last], new, *folder[last + 1 :])


def _slashed(written: str) -> str:
    return written.replace("\\", "/").replace("\0", "")
