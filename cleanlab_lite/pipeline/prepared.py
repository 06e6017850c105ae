"""The kinds of set that are ready for fitting."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.boxes.crops import Boxes
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.data.index import DatasetIndex
from cleanlab_lite.data.pixel_memmap import PixelMemmap
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.runtime import Runtime


@dataclass(frozen=True)
class PreparedData:
    """A set that is ready for fitting. The subclasses' arrays follow `index.readable`."""

    index: DatasetIndex
    runtime: Runtime
    model: ModelConfig
    """With `image_size`, `tune`, `pretrained` and `device` as they were resolved."""
    warnings: list[str]

    @property
    def all_warnings(self) -> list[str]:
        return [*filter(None, [self.runtime.warning]), *self.warnings]

    def record(self, run: Run) -> dict[str, Any]:
        """The run's settings as they were resolved, for a report."""
        model = asdict(self.model) | {"device": str(self.runtime.device)}
        model |= {} if isinstance(self, BackboneData) else {"backbone": None, "pretrained": False}
        del model["embeddings"], model["pred_probs"], model["class_names"]
        engine = self.extractor.engine if isinstance(self, BackboneData) else None
        model["engine"] = engine and engine.identity
        source = run.source.record() | {"multi_label": self.index.samples.multi_label}
        return source | model | asdict(run.selection)


@dataclass(frozen=True)
class FeatureData(PreparedData):
    """Fixed `features` (n, d): the user's own, unless this is also `BackboneData`."""

    features: Floats


@dataclass(frozen=True)
class ProbabilityData(FeatureData):
    """The `features` are the user's own log-probabilities of `classes`, less each row's mean."""

    classes: list[str]


@dataclass(frozen=True)
class BackboneData(PreparedData):
    """A set whose `images` go through the backbone of `extractor`, at `image_size`."""

    images: PictureSet
    extractor: FeatureExtractor
    image_size: int


@dataclass(frozen=True)
class FrozenBackboneData(FeatureData, BackboneData):
    """A pretrained backbone's features, for linear probes."""

    class_names: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The words that --class-names gives for labels."""


@dataclass(frozen=True)
class BoxData(FrozenBackboneData):
    """A detection set. An example of background was drawn beside each of `background_rows`.

    `layouts` has the readable rows, and then those examples. It holds patch tokens if the backbone
    has them, since they show whether an object is centred in its crop.
    """

    images: Boxes
    picture_features: Floats
    layouts: Floats
    background_rows: Ints


@dataclass(frozen=True)
class FineTuneData(BackboneData):
    """The `pixels` for training a whole network, and its `features` if it is pretrained."""

    pixels: PixelMemmap
    features: Floats | None
