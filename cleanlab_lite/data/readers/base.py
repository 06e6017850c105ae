"""What every reader is given, and what it must offer."""

from dataclasses import dataclass
from typing import Protocol

from cleanlab_lite.data.readers.listing import Listing
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import Source


@dataclass(frozen=True)
class ReadRequest:
    """A local source, its `listing` if it is a folder or an archive, and the columns needed."""

    source: Source
    listing: Listing | None
    needs_labels: bool
    needs_images: bool
    progress: Progress
    infers_splits: bool = True
    """False under `--split-column none`."""

    @property
    def is_folder(self) -> bool:
        return self.listing is not None

    @property
    def files(self) -> Listing:
        return self.listing or Listing()


class Reader(Protocol):
    """A module that reads one source format."""

    def recognises(self, request: ReadRequest) -> bool: ...

    def read(self, request: ReadRequest) -> Samples: ...
