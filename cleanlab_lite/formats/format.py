"""What a format consists of, and what its reader is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cleanlab_lite.annotations import Annotation, ClassLabel, Tags, Unlabeled
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class ReadRequest:
    """A local source. An archive counts as a folder, and any other file has empty `files`."""

    source: Source
    files: Listing
    is_folder: bool
    needs_labels: bool
    needs_images: bool
    progress: Progress
    infers_splits: bool
    """False under `--split-column none`."""
    joins_rows: bool = True
    """If False, a table's rows stay apart even where they name one image."""
    _answers: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def allows(self, task: str) -> bool:
        """Whether the options leave it open that the source has annotation files for `task`."""
        source = self.source
        return self.needs_labels and not source.names_columns and source.task in (None, task)

    def once(self, find: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """Call `find`, or give its earlier answer. Several formats ask about the same files."""
        if (key := (find, *arguments)) not in self._answers:
            self._answers[key] = find(*arguments)
        return self._answers[key]


Writer = Callable[[CleanedSet, Target], None]


@dataclass(frozen=True)
class Format:
    """A format that has a `write` can be chosen by its `name` with --format."""

    name: str
    recognises: Callable[[ReadRequest], bool]
    read: Callable[[ReadRequest], Samples]
    write: Writer | None = None
    """Writes any set whose type of annotation it `holds`."""
    rewrite: Writer | None = None
    """Writes a set that it has read, in that set's own layout."""
    resplit: Writer | None = None
    """Writes a set that it has read with new splits, and with all that `write` would lose."""
    holds: tuple[type[Annotation], ...] = (Unlabeled, ClassLabel, Tags)
    suffix: str | None = None
    """Set for a table, which can be exported as one file. By default it becomes class folders."""
