"""A YOLO set, with what its export needs to write a config that leads to the export."""

from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.formats.detection.layout import DetectionLayout, ImageList
from cleanlab_lite.formats.detection.yolo.config import Config
from cleanlab_lite.images.sources.members import Place


@dataclass(frozen=True)
class Entry:
    """A folder or a list, which the config gives as `written`. `split` is that of its images."""

    written: str
    place: Place
    split: str
    images: list[Place]
    listed: ImageList | None = None


@dataclass(frozen=True)
class YoloLayout(DetectionLayout):
    names: dict[int, str] = field(default_factory=dict)
    config: Config | None = None
    names_files: list[Path] = field(default_factory=list)
    """Text files with a class on each line."""
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """By the config's keys, such as `val`."""
    other_lists: list[Entry] = field(default_factory=list)

    def place_of(self, path: Path) -> Place:
        """Where an export puts a file. One from outside the set's folder goes to the top."""
        return path.relative_to(self.root).parts if path.is_relative_to(self.root) else (path.name,)
