"""The one pass over images' bytes: locations in; hashes, statistics and a network's outputs out.

It runs on this process's threads, or in batches on a cluster's workers.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from PIL import Image

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.executor import Cluster
from cleanlab_lite.images.decode import ImageFault, decode, pillow_settings
from cleanlab_lite.images.known_files import FileFacts
from cleanlab_lite.images.stats import ImageStats, measure
from cleanlab_lite.images.stream import Content, fetched_ahead, portable, read_bytes
from cleanlab_lite.threads import in_threads

Cut = tuple[int, Callable[[Image.Image], Pixels]]
"""A row, and what makes its square of pixels from the decoded image. It can be pickled."""

Outputs = Iterator[tuple[Ints, Floats]]
"""Batches of rows, with a network's outputs."""

Forward = Callable[[Iterable[tuple[int, Pixels]]], Outputs]


class Network(NamedTuple):
    forward: Forward | None
    """Runs it in this process. None if the cluster's workers round differently."""
    loader: Callable[[], Callable[[], Forward]] | None = None
    """Sends the weights to the cluster, and returns what loads them on a worker."""


class Need(NamedTuple):
    """What to take from an image once it is decoded."""

    stats: bool
    cuts: Sequence[Cut]


class Read(NamedTuple):
    """Without `facts` the row has no bytes. With them, a `fault` is one of decoding."""

    row: int
    facts: FileFacts | None = None
    fault: ImageFault | None = None
    stats: ImageStats | None = None


@dataclass(frozen=True)
class ImagePass:
    """`need` takes a row and its hash, and gives None to decode nothing. Threads call it.

    `keep` is offered each decoded image, and `note` is told of each row on the caller's thread.
    """

    side: int
    need: Callable[[int, str], Need | None]
    note: Callable[[Read], object]
    keep: Callable[[str, Image.Image], object] = lambda digest, image: None

    def run(self, items: Iterable[tuple[int, Content]], forward: Forward | None) -> Outputs:
        def squares() -> Iterator[tuple[int, Pixels]]:
            for read, own in in_threads(self._read, fetched_ahead(items)):
                self.note(read)
                yield from own

        if forward:
            yield from forward(squares())
        else:
            deque(squares(), maxlen=0)

    def run_on(
        self,
        cluster: Cluster,
        items: Iterable[tuple[int, Content]],
        count: int,
        network: Network | None,
    ) -> Outputs:
        """A worker knows nothing of the cache, so `need` is asked beforehand, with no hash."""
        orders = in_threads(
            lambda item: (item[0], portable(item[1]), self.need(item[0], "")), items
        )
        job = _Batches(self.side, network.loader() if network and network.loader else None)
        for reads, outputs in cluster.map(job, orders, count):
            for read in reads:
                self.note(read)
            yield from outputs

    def _read(self, item: tuple[int, Content]) -> tuple[Read, list[tuple[int, Pixels]]]:
        (row, content), facts = item, None
        try:
            facts = FileFacts.of(data := read_bytes(content))
            if (need := self.need(row, facts.digest)) is None:
                return Read(row, facts), []
            decoded = decode(data, self.side)
            self.keep(facts.digest, image := decoded.reduced(self.side))
            read = Read(row, facts, None, measure(decoded) if need.stats else None)
            return read, [(own, cut(image)) for own, cut in need.cuts]
        except ImageFault as fault:
            return Read(row, facts, fault.detached()), []


@dataclass
class _Batches:
    """What a worker does with each batch."""

    side: int
    load: Callable[[], Forward] | None

    @cached_property
    def _forward(self) -> Forward | None:
        return self.load() if self.load else None

    def __call__(
        self, orders: list[tuple[int, Content, Need | None]]
    ) -> tuple[list[Read], list[tuple[Ints, Floats]]]:
        needs, reads = {row: need for row, _, need in orders}, list[Read]()
        own = ImagePass(self.side, lambda row, _: needs[row], reads.append)
        with pillow_settings():
            return reads, [*own.run((each[:2] for each in orders), self._forward)]
