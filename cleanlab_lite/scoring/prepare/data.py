"""A set that is ready for fitting."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images.images import Images
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.pixel_memmap import PixelMemmap
from cleanlab_lite.run import Run
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.runtime import Runtime


@dataclass(frozen=True)
class PreparedData:
    """The arrays follow `index.readable`."""

    index: DatasetIndex
    runtime: Runtime
    model: ModelConfig
    """With `image_size`, `tune`, `pretrained` and `device` as they were resolved."""
    warnings: list[str] = field(default_factory=list)
    extractor: FeatureExtractor | None = None
    """None if no backbone is used."""
    features: Floats | None = None
    """(n, d), from the pretrained backbone or from the user."""
    pixels: PixelMemmap | None = None
    """Set if a whole network is to be trained."""
    classes: list[str] = field(default_factory=list)
    """Set if `features` are the user's log-probabilities of these, less each row's mean."""
    class_names: Mapping[str, str] = field(default_factory=dict)
    """The words that --class-names gives for labels."""

    @property
    def images(self) -> Images:
        assert self.index.images
        return self.index.images

    @property
    def image_size(self) -> int:
        assert self.model.image_size
        return self.model.image_size

    @property
    def backbone(self) -> Backbone:
        assert self.extractor
        return self.extractor.backbone

    def embed(self, images: Images, rows: Ints, patches: bool = False) -> Floats:
        assert self.extractor
        return self.extractor.extract(images, rows, self.image_size, patches)

    @property
    def all_warnings(self) -> list[str]:
        return [*filter(None, [self.runtime.warning]), *self.warnings]

    def record(self, run: Run) -> dict[str, Any]:
        """The run's settings as they were resolved, for a report."""
        model = asdict(self.model) | {"device": str(self.runtime.device)}
        model |= {} if self.extractor else {"backbone": None, "pretrained": False}
        del model["embeddings"], model["pred_probs"], model["class_names"]
        engine = self.extractor.engine if self.extractor else None
        model["engine"] = engine.identity if engine else None
        source = run.source.read_as(self.index.samples.annotation_type)
        return source.record() | model | asdict(run.selection)
