"""What every reader is given, and what it must offer."""

from dataclasses import dataclass
from typing import Protocol

from cleanlab_lite.data.readers.listing import Listing
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.settings import Source


@dataclass(frozen=True)
class ReadRequest:
    """A source, the `files` below it if it is a folder, and the columns that the command needs."""

    source: Source
    files: Listing
    needs_labels: bool
    needs_images: bool


class Reader(Protocol):
    """A module that reads one source format."""

    def recognises(self, request: ReadRequest) -> bool: ...

    def read(self, request: ReadRequest) -> Samples: ...
