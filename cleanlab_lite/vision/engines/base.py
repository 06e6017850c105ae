"""What every engine offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.patch_tokens import split_views


@dataclass
class Engine(ABC):
    backbone: Backbone

    @property
    @abstractmethod
    def identity(self) -> str:
        """Names the engine and its precision, in the cache's keys and in reports."""

    @abstractmethod
    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        """Yield rows with their outputs, a batch at a time."""

    def views(self, outputs: Floats) -> tuple[Floats, ...]:
        """Part outputs into the features, and the patch tokens if the backbone has them."""
        return split_views(outputs) if self.backbone.has_patch_view else (outputs,)
